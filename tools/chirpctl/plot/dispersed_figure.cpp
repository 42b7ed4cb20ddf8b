// A burst in sub-bands: its profile, its dedispersed spectrum, and DM against time.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

#include "dsp/core/band_mask.hpp"
#include "dsp/detectors/pulse/incoherent/cpu/spectrometer.hpp"
#include "dsp/detectors/pulse/incoherent/noise.hpp"
#include "dsp/sideband.hpp"
#include "tools/chirpctl/plot/captions.hpp"
#include "tools/chirpctl/plot/chart.hpp"
#include "tools/chirpctl/plot/figures.hpp"

namespace chirpd::chirpctl::plot {
namespace {

using dsp::incoherent::scatter_of;
using dsp::incoherent::SubBands;

/// Those of the search, if it had any.
SubBands sub_bands_for(const dsp::Input& input, const dsp::Plan& plan, std::int64_t width,
                       double dm) {
  if (input.holds_spectra()) return SubBands::given_by(input);
  const auto& sizes = plan.pulses.value().sub_bands;
  if (!sizes) {
    return dsp::incoherent::choose_sub_bands(input, static_cast<double>(width), std::abs(dm),
                                             dsp::incoherent::kMinLength,
                                             dsp::incoherent::kMaxLength);
  }
  const int length = sizes->channels * (input.format.complex ? 1 : 2);
  return SubBands::made_of(input, length, 2 * sizes->hop_samples / length);
}

/// Each channel round the burst's sweep, in bins of an eighth to a quarter of its width, and in
/// deviations of its own noise.
class SweepCutout {
 public:
  static constexpr int kShown = 96;          ///< Bins.
  static constexpr int kHeld = 11 * kShown;  ///< The rest show the noise.
  static constexpr int kFirstShown = (kHeld - kShown) / 2;

  SweepCutout(const Survey& survey, const dsp::Detection& event, double dm)
      : search_(survey.search), dm_(dm) {
    search_.input.center_freq_hz = survey.run_at(event.sample).center_freq_hz;
    search_ = dsp::as_upper_sideband(search_);
    bands = sub_bands_for(search_.input, survey.plan, event.samples, dm);
    const auto spectra = dsp::divide_up(event.samples, bands.hop);
    bin_spectra = std::max<std::int64_t>(spectra / 4, 1);
    width = static_cast<int>(
        std::lround(static_cast<double>(spectra) / static_cast<double>(bin_spectra)));
    read(survey, event.sample - bands.overlap() / 2);
    for (int channel = 0; channel < bands.channels; ++channel) normalise(channel);
    align();
  }

  /// The middle `bins` of the sum of some channels, as it is at another DM. Its noise is the same
  /// where a channel has no samples.
  [[nodiscard]] std::vector<float> profile(double dm, int bins, int first, int end) const {
    std::vector<float> sums(bins);
    std::vector<float> counts(bins);
    for (int channel = first; channel < end; ++channel) {
      const double later = (dm * bands.delay(channel) - std::round(dm_ * bands.delay(channel))) /
                           static_cast<double>(bin_spectra);
      const int start = (kHeld - bins) / 2 + static_cast<int>(std::lround(later + phase_));
      for (int bin = std::max(-start, 0); bin < std::min(bins, kHeld - start); ++bin) {
        const float value = bins_[std::int64_t{channel} * kHeld + start + bin];
        sums[bin] += value;
        counts[bin] += value != 0 ? 1.0F : 0.0F;
      }
    }
    for (int bin = 0; bin < bins; ++bin) sums[bin] /= std::sqrt(std::max(counts[bin], 1.0F));
    return sums;
  }

  [[nodiscard]] std::vector<float> profile(double dm, int bins) const {
    return profile(dm, bins, 0, bands.channels);
  }

  /// Each bin becomes the sum of the `width` round it.
  [[nodiscard]] std::vector<float> boxcars(std::vector<float> bins) const {
    std::vector<float> totals(bins.size() + 1);
    std::inclusive_scan(bins.begin(), bins.end(), totals.begin() + 1);
    for (int bin = 0; bin < std::ssize(bins); ++bin) {
      const int first = std::clamp<int>(bin - width / 2, 0, static_cast<int>(bins.size()) - width);
      bins[bin] = totals[first + width] - totals[first];
    }
    return bins;
  }

  SubBands bands;
  std::int64_t bin_spectra = 1;
  int width = 1;  ///< Of the burst, in bins. It starts in the middle of those shown.

 private:
  /// Spectrum 0 starts at position `zero`.
  void read(const Survey& survey, std::int64_t zero) {
    std::vector<std::int64_t> firsts(bands.channels);
    for (int channel = 0; channel < bands.channels; ++channel)
      firsts[channel] = std::llround(dm_ * bands.delay(channel)) - kHeld / 2 * bin_spectra;
    const auto [first, last] = std::ranges::minmax(firsts);
    bins_.assign(static_cast<std::size_t>(bands.channels) * kHeld, 0);
    counts_.assign(bins_.size(), 0);

    const dsp::Input& input = search_.input;
    const auto sample_bytes = static_cast<std::int64_t>(input.sample_bytes());
    const std::int64_t needed = (bands.hop + bands.overlap()) * sample_bytes;
    dsp::cpu::Spectrometer spectrometer(input, bands);
    std::vector<float> gains;
    std::vector<float> powers(bands.channels);
    std::vector<std::byte> held;
    std::int64_t held_from = 0;
    const Span part{std::max<std::int64_t>(zero + first * bands.hop, 0),
                    zero + (last + kHeld * bin_spectra) * bands.hop + bands.overlap()};
    survey.read(part, [&](std::int64_t position, std::span<const std::byte> bytes) {
      if (position != held_from + std::ssize(held) / sample_bytes) held.clear();
      if (held.empty()) held_from = position;
      held.insert(held.end(), bytes.begin(), bytes.end());
      std::int64_t spectrum =
          first + dsp::divide_up(held_from - zero - first * bands.hop, bands.hop);
      std::int64_t at = (zero + spectrum * bands.hop - held_from) * sample_bytes;
      for (; at + needed <= std::ssize(held); at += bands.hop * sample_bytes, ++spectrum) {
        if (gains.empty()) gains = dsp::incoherent::balance(input, held);
        spectrometer(std::span(held).subspan(at, needed), 0, gains.data(), powers.data());
        for (int channel = 0; channel < bands.channels; ++channel) {
          const std::int64_t index = spectrum - firsts[channel];
          if (index < 0 || index >= kHeld * bin_spectra || std::isnan(powers[channel])) continue;
          const std::int64_t bin = std::int64_t{channel} * kHeld + index / bin_spectra;
          bins_[bin] += (powers[channel] - bins_[bin]) / ++counts_[bin];
        }
      }
      at = std::min(at, std::ssize(held));
      held.erase(held.begin(), held.begin() + at);
      held_from += at / sample_bytes;
    });
  }

  void normalise(int channel) {
    const std::size_t first = static_cast<std::size_t>(channel) * kHeld;
    const auto own = std::span(bins_).subspan(first, kHeld);
    for (int bin = 0; bin < kHeld; ++bin) own[bin] = counts_[first + bin] > 0 ? own[bin] : NAN;
    const auto [level, noise] = scatter_of(own);
    const bool ignored = dsp::is_ignored(search_, bands.freq_hz(channel) - bands.center_hz, 0);
    for (float& bin : own)
      bin =
          ignored || noise == 0 || std::isnan(bin) ? 0 : static_cast<float>((bin - level) / noise);
  }

  /// An event's start is rounded, and a narrow burst is fitted to a part of a spectrum.
  void align() {
    double best = 0;
    float highest = -INFINITY;
    for (int sixths = -3; sixths < 3; ++sixths) {
      phase_ = sixths / 6.0;
      const float peak = std::ranges::max(boxcars(profile(dm_, 4 * width + 2)));
      if (peak > highest) std::tie(highest, best) = std::pair(peak, phase_);
    }
    phase_ = best;
  }

  dsp::Search search_;
  double dm_;
  double phase_ = 0;         ///< In bins.
  std::vector<float> bins_;  ///< [channel][kHeld]
  std::vector<float> counts_;
};

/// Turns the cells into deviations of the noise in `like`. Returns the highest.
float in_deviations(std::span<float> cells, std::vector<float> like) {
  // Those are the bins before and after the recording.
  std::erase(like, 0.0F);
  const auto [level, noise] = scatter_of(like);
  for (float& cell : cells) cell = noise > 0 ? static_cast<float>((cell - level) / noise) : 0;
  return std::max(std::ranges::max(cells), 3.0F);
}

}  // namespace

void draw_dispersed(const Survey& survey, const dsp::Detection& event, Canvas& canvas) {
  constexpr int kBins = SweepCutout::kShown;
  constexpr int kDms = 97;
  const double dm = std::get<dsp::PulseEstimate>(event.estimate).dm.value();
  const SweepCutout cutout(survey, event, dm);
  const SubBands& bands = cutout.bands;
  const auto bin_spectra = static_cast<double>(cutout.bin_spectra);
  const double half_s = kBins / 2.0 * bin_spectra / bands.rate_hz;
  const Scale times{"Time from the burst", "s", {-half_s, half_s}};
  const auto cells = lay_out(canvas, title_of(survey, event), summary_of(survey, event), 2, 2);
  const auto row_of = [](Grid& grid, std::size_t row) {
    return std::span(grid.dbfs).subspan(row * kBins, kBins);
  };

  // As many rows as leave the burst at about 3 deviations in each.
  const auto rows = static_cast<int>(
      std::min<double>(std::clamp(event.sigma * event.sigma / 9, 16.0, 256.0), bands.channels));
  const auto [low_hz, high_hz] =
      std::minmax({std::abs(bands.freq_hz(-0.5)), std::abs(bands.freq_hz(bands.channels - 0.5))});
  Grid spectrum{
      times.range, {low_hz, high_hz}, kBins, rows, std::vector<float>(std::size_t{kBins} * rows)};
  for (int row = 0; row < rows; ++row) {
    std::ranges::copy(
        cutout.profile(dm, kBins, row * bands.channels / rows, (row + 1) * bands.channels / rows),
        row_of(spectrum, bands.center_hz < 0 ? rows - 1 - row : row).begin());
  }
  const auto curve_of = [&](std::vector<float> held) {
    const auto shown = std::span(held).subspan(SweepCutout::kFirstShown, kBins);
    in_deviations(shown, held);
    std::vector<Point> curve(kBins);
    for (int bin = 0; bin < kBins; ++bin)
      curve[bin] = {times.range.at((bin + 0.5) / kBins), shown[bin]};
    return curve;
  };
  const std::vector<float> profile = cutout.profile(dm, SweepCutout::kHeld);
  const std::vector<float> boxcars = cutout.boxcars(profile);
  std::vector<Point> curve = curve_of(boxcars);
  const double snr = std::get<dsp::PulseEstimate>(event.estimate).boxcar_snr.value();
  const double peak = std::max({std::ranges::max(curve, {}, &Point::y).y, snr, 3.0});
  Chart profiles(canvas, cells[0], "Profile", times, {"S/N", "σ", {-4, peak * 1.1}});
  profiles.curve(curve_of(profile), kBefore, "each bin");
  profiles.curve(curve, kAfter, "its boxcar");
  profiles.guide_at_y(snr, kFound, "detection");
  const float brightest = in_deviations(spectrum.dbfs, spectrum.dbfs);
  Chart(canvas, cells[2], "Dedispersed", times, {"Frequency", "Hz", spectrum.y})
      .picture(spectrum, {-1, brightest}, "S/N", "σ");

  const double reach = kBins * bin_spectra / bands.sweep() / 2;
  const Scale dms{"DM", "pc/cm³", {dm - reach, dm + reach}};
  Grid plane{times.range, dms.range, kBins, kDms, std::vector<float>(std::size_t{kBins} * kDms)};
  for (int row = 0; row < kDms; ++row) {
    std::ranges::copy(cutout.boxcars(cutout.profile(dms.range.at((row + 0.5) / kDms), kBins)),
                      row_of(plane, row).begin());
  }
  const float best = in_deviations(plane.dbfs, boxcars);
  Chart(canvas, cells[3], "DM against time", times, dms).picture(plane, {-1, best}, "S/N", "σ");
  curve.resize(kDms);
  for (int row = 0; row < kDms; ++row)
    curve[row] = {dms.range.at((row + 0.5) / kDms), std::ranges::max(row_of(plane, row))};
  Chart chart(canvas, cells[1], "S/N against DM", dms, {"S/N", "σ", {0, best * 1.1}});
  chart.curve(curve, kAfter, "");
  chart.guide_at_x(dm, kFound, "detection");
}

}  // namespace chirpd::chirpctl::plot
