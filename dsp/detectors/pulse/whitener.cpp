#include "dsp/detectors/pulse/whitener.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numeric>

#include "dsp/core/band_mask.hpp"
#include "dsp/core/window.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr float kHistoryTiles = 256;
constexpr int kSmoothing = 8;  ///< Bins on either side.
/// A band this far under the typical one holds no signal worth raising.
constexpr float kLowestShape = 1e-4F;

int wrapped(int bin) { return bin & (kTile - 1); }

/// The median over some of the bins that are searched.
float typical_power(std::span<const float> power, std::span<const float> mask, int stride) {
  std::array<float, kTile> some;
  std::size_t count = 0;
  for (int bin = 0; bin < kTile; bin += stride) {
    if (mask[bin] > 0) some[count++] = power[bin];
  }
  if (count == 0) return stride > 1 ? typical_power(power, mask, 1) : 0;
  return noise::ranked(std::span(some).first(count), count / 2);
}

/// The lasting power, and next to a lasting line all of it: a modulated carrier reaches its flanks
/// only now and then, but strongly.
std::array<float, kTile> with_flanks(const TileSpectrum& spectrum, float typical,
                                     std::span<const float> mask, const Bins& notched) {
  constexpr float kRaised = 4;
  std::array<float, kTile> power = std::to_array(spectrum.lasting);
  if (std::ranges::count_if(power, [&](float value) { return value > kRaised * typical; }) == 0)
    return power;
  const float raised = kRaised * typical_power(spectrum.all, mask, 9);
  for (const int direction : {1, -1}) {
    bool on_flank = false;
    for (int i = 0; i < kTile + kTile / 4; ++i) {
      const int bin = wrapped(direction * i);
      on_flank = !notched[bin] && spectrum.all[bin] > raised &&
                 (on_flank || spectrum.lasting[bin] > kRaised * typical);
      if (on_flank) power[bin] = spectrum.all[bin];
    }
  }
  return power;
}

/// With R the autocorrelations of the noise and of its flattening filter, the products Rₓ(τ) Rₕ*(τ)
/// add up to the output's power. A break takes |τ| / 2 of each out of its energy.
float click_of(std::span<const float> floor, float lowest, cpu::HostTransform& bins) {
  std::array<std::complex<float>, kTile / 2> noise_lags;
  bins.fill([&](std::int64_t bin) { return floor[bin]; });
  bins.inverse();
  for (int lag = 0; lag < kTile / 2; ++lag) noise_lags[lag] = bins[lag];
  bins.fill([&](std::int64_t bin) { return 1 / std::max(floor[bin], lowest); });
  bins.inverse();
  double power = (noise_lags[0] * bins[0]).real();
  double energy = 0;
  for (int lag = 1; lag < kTile / 2; ++lag) {
    const double product = (noise_lags[lag] * std::conj(bins[lag])).real();
    power += 2 * product;
    energy -= lag * product;
  }
  return power > 0 ? static_cast<float>(energy / power) : 0;
}

}  // namespace

WhiteningTools::WhiteningTools(const Search& search, bool flatten_too)
    : flatten(flatten_too), keep_dc(!search.input.remove_dc) {
  // Widened by the skirt, so that an ignored band is gone up to its edges.
  Search widened = search;
  const double skirt_hz = (kSkirt + 1) * search.input.sample_rate_hz / kTile;
  for (Band& band : widened.ignore) band = {band.low_hz - skirt_hz, band.high_hz + skirt_hz};
  mask = band_mask(widened, kTile);
  widened.ignore.clear();
  present = band_mask(widened, kTile);
}

Whitener::Whitener(WhiteningTools& tools)
    : tools_(tools), history_(kTile, 1.0F), gains_(kWhiteningSize) {}

void Whitener::add(const TileSpectrum& spectrum, int tiles, const Bins& notched) {
  const float typical = typical_power(spectrum.lasting, tools_.mask, 9);
  if (!(typical > 0)) return;
  std::array<float, kTile> power = with_flanks(spectrum, typical, tools_.mask, notched);
  for (float& value : power) value = std::min(value / typical, 1e12F);
  for (int bin = notched.any() ? 0 : kTile; bin < kTile; ++bin) {
    if (notched[bin]) power[bin] = history_[bin];
  }
  const auto added = static_cast<float>(tiles);
  const float total = std::min(tiles_ + added, kHistoryTiles);
  const float share = added / total;
  // A carrier that has come or gone is taken at once, and not as the history would.
  const float jump = 1 + 14 / std::sqrt(added);
  for (int bin = 0; bin < kTile; ++bin) {
    const float value = power[bin];
    const float old = history_[bin];
    // Chosen by a mask, since with a branch the loop would not run in vectors.
    const std::uint32_t jumps = -(static_cast<std::uint32_t>(value > jump * old) |
                                  static_cast<std::uint32_t>(10 * jump * value < old));
    history_[bin] =
        std::bit_cast<float>((std::bit_cast<std::uint32_t>(value) & jumps) |
                             (std::bit_cast<std::uint32_t>(old + share * (value - old)) & ~jumps));
  }
  tiles_ = total;
}

bool Whitener::outdated() const {
  if (designed_for_.empty() || (tiles_ > 0 && tiles_ >= 4 * designed_tiles_)) return true;
  if (tiles_ == 0) return false;
  if (new_bin_ && 10 * history_[*new_bin_] < designed_for_[*new_bin_]) return true;
  const float deviation = std::sqrt(1 / tiles_ + 1 / designed_tiles_);
  std::array<float, kTile> ratios;
  for (int bin = 0; bin < kTile; ++bin)
    ratios[bin] = (history_[bin] + kLowestShape) / (designed_for_[bin] + kLowestShape);
  constexpr int kBand = 32;
  std::array<float, kTile / kBand> bands{};
  int outliers = 0;
  for (int bin = 0; bin < kTile; ++bin) outliers += ratios[bin] > 1 + 8 * deviation ? 1 : 0;
  // Several bands at a time, so that no addition waits for the one before.
  constexpr std::size_t kTogether = 8;
  for (std::size_t first = 0; first < bands.size(); first += kTogether) {
    std::array<float, kTogether> sums{};
    for (int i = 0; i < kBand; ++i) {
      for (std::size_t n = 0; n < kTogether; ++n) sums[n] += ratios[(first + n) * kBand + i];
    }
    std::ranges::copy(sums, &bands[first]);
  }
  const float mean = std::accumulate(bands.begin(), bands.end(), 0.0F) / bands.size();
  const float tolerance = 4.5F * deviation * std::sqrt(kBinCluster / kBand);
  return outliers > 0 || std::ranges::any_of(bands, [&](float band) {
           return std::abs(band / mean - 1) > tolerance;
         });
}

bool Whitener::update() {
  if (!outdated()) return false;
  design();
  return true;
}

std::optional<double> Whitener::new_line() const {
  if (!new_bin_) return std::nullopt;
  return std::remainder(1.0 * *new_bin_ / kTile, 1.0);
}

/// The noise without its narrow lines; exactly flat where it cannot be told from that.
std::vector<float> Whitener::smooth_floor() const {
  const float deviation = 1 / std::sqrt(std::max(tiles_, 1.0F));
  std::vector<float> cleaned(kTile);
  for (int bin = 0; bin < kTile; ++bin) {
    const auto median =
        noise::median_of<float>(31, [&](int i) { return history_[wrapped(bin - 15 + i)]; });
    cleaned[bin] = history_[bin] > median * (1 + 5 * deviation) ? median : history_[bin];
  }
  std::vector<float> floor(kTile);
  double sum = 0;
  double squares = 0;
  double count = 0;
  for (int bin = 0; bin < kTile; ++bin) {
    for (int i = -kSmoothing; i <= kSmoothing; ++i)
      floor[bin] += cleaned[wrapped(bin + i)] / (2 * kSmoothing + 1);
    if (tools_.mask[bin] == 0) continue;
    sum += floor[bin];
    squares += double{floor[bin]} * floor[bin];
    count += 1;
  }
  const double chance = deviation * deviation * kBinCluster / (2 * kSmoothing + 1);
  if (count > 0 && squares * count / (sum * sum) - 1 < 2 * chance)
    std::ranges::fill(floor, sum / count);
  return floor;
}

void Whitener::design() {
  const std::vector<float>& mask = tools_.mask;
  const std::vector<float> floor = smooth_floor();
  const float typical = std::max(typical_power(floor, mask, 1), 1e-30F);
  const float line = 1 + 6 / std::sqrt(std::max(tiles_, 1.0F));
  std::vector<float> gains = blanking_ = mask;
  for (int bin = 0; bin < kTile && tools_.flatten; ++bin) {
    float highest = 0;  // Of the lines and steep edges nearby.
    for (int i = -kSkirt; i <= kSkirt; ++i) {
      const int near = wrapped(bin + i);
      if (tools_.keep_dc && wrapped(near + kSkirt) <= 2 * kSkirt) continue;
      if (history_[near] > line * std::min(floor[near], floor[bin]))
        highest = std::max(highest, history_[near]);
    }
    // A line is turned down by the square of its height, which blanks a carrier.
    const float shape = std::max(floor[bin], kLowestShape * typical);
    blanking_[bin] *= std::min(1.0F, shape / std::max(highest, 1e-30F));
    gains[bin] = std::sqrt(typical / shape) * blanking_[bin];
  }

  // In these terms a line of 100 would just be detected. A new one has grown from under that.
  const auto height = [&](int bin) { return mask[bin] * history_[bin] / floor[bin]; };
  if (new_bin_ && height(*new_bin_) < 10) new_bin_.reset();
  for (int bin = 0; bin < kTile && designed_tiles_ > 0 && tools_.flatten; ++bin) {
    if (height(bin) > (new_bin_ ? height(*new_bin_) : 10) &&
        designed_for_[bin] < 100 * floor[bin] && history_[bin] > 1.5F * designed_for_[bin] &&
        history_[bin] >= std::max(history_[wrapped(bin - 1)], history_[wrapped(bin + 1)]))
      new_bin_ = bin;
  }

  // A small change of the filter keeps the noise power, and so the floor's long history.
  const auto passed = [&](std::span<const float> through) {
    double power = 0;
    for (int bin = 0; bin < kTile; ++bin)
      power += double{through[bin]} * through[bin] * history_[bin];
    return power;
  };
  if (!bin_gains_.empty() && passed(gains) > 0) {
    const double ratio = passed(bin_gains_) / passed(gains);
    for (float& gain : gains)
      gain *= std::abs(ratio - 1) < 0.1 ? static_cast<float>(std::sqrt(ratio)) : 1.0F;
  }

  double stopped = 0;
  passed_share_ = 0;
  for (int bin = 0; bin < kTile; ++bin) {
    if (gains[bin] < 0.3F) stopped += std::max(history_[bin] / typical - 3, 0.0F);
    passed_share_ += mask[bin] * mask[bin] / kTile;
  }
  stopped_power_ = static_cast<float>(stopped / kTile);
  if (tools_.flatten) click_energy_ = click_of(floor, kLowestShape * typical, tools_.bins);
  bin_gains_ = std::move(gains);
  designed_for_ = history_;
  designed_tiles_ = tiles_;
}

std::span<const float> Whitener::filter(const Bins& notches) {
  static const auto taper = [] {
    std::array<float, kTile / 2> weights{};
    for (int tap = 0; tap < kTile / 2; ++tap) {
      weights[tap] =
          static_cast<float>(window_at(Window::blackman_harris, 1.0 * tap / kTile) /
                             window_at(Window::blackman_harris, 0) / kTile / kWhiteningSize);
    }
    return weights;
  }();
  tools_.bins.fill([&](std::int64_t bin) { return notches[bin] ? 0 : bin_gains_[bin]; });
  tools_.bins.inverse();
  tools_.padded.fill([](std::int64_t) { return 0.0F; });
  for (int tap = 1 - kTile / 2; tap < kTile / 2; ++tap)
    tools_.padded.set(tap, tools_.bins[tap] * taper[std::abs(tap)]);
  tools_.padded.forward();
  for (int bin = 0; bin < kWhiteningSize; ++bin) gains_[bin] = tools_.padded[bin].real();
  return gains_;
}

}  // namespace chirpd::dsp::pulse
