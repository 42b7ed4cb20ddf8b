// A burst that was found in sub-bands: its profile, its dedispersed spectrum, and DM against time.
#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "dsp/core/band_mask.hpp"
#include "dsp/detectors/pulse/incoherent/cpu/spectrometer.hpp"
#include "dsp/front/ranked.hpp"
#include "dsp/sideband.hpp"
#include "tools/chirpctl/plot/captions.hpp"
#include "tools/chirpctl/plot/chart.hpp"
#include "tools/chirpctl/plot/figures.hpp"

namespace chirpd::chirpctl::plot {
namespace {

using dsp::incoherent::SubBands;

/// The median and the deviation of the values that are not NaN; 0 for both if there are none.
std::pair<float, float> level_and_noise(std::span<const float> values) {
  std::vector<float> known(values.begin(), values.end());
  std::erase_if(known, [](float value) { return std::isnan(value); });
  if (known.empty()) return {0, 0};
  const float level = dsp::noise::ranked(known, known.size() / 2);
  for (float& value : known) value = std::abs(value - level);
  // Unlike the median, this quantile is not 0 for values of one or two bits.
  return {level, dsp::noise::ranked(known, known.size() * 9 / 10) / 1.645F};
}

/// Each channel round the burst's sweep, in bins of about a third of its width, and in deviations
/// of its own noise.
class SweepCutout {
 public:
  static constexpr int kShown = 96;  ///< Bins.
  static constexpr int kHeld = 3 * kShown;

  SweepCutout(const Survey& survey, const dsp::Detection& event, double dm)
      : search_(survey.search), dm_(dm) {
    search_.input.center_freq_hz = survey.run_at(event.sample).center_freq_hz;
    search_ = dsp::as_upper_sideband(search_);
    const dsp::Input& input = search_.input;
    const dsp::Plan::SubBands& sizes = survey.plan.pulses.value().sub_bands.value();
    const int length = sizes.channels * (input.format.complex ? 1 : 2);
    bands = input.holds_spectra()
                ? SubBands::given_by(input)
                : SubBands::made_of(input, length, 2 * sizes.hop_samples / length);
    const auto spectra = dsp::divide_up(event.samples, bands.hop);
    bin_spectra = std::max<std::int64_t>(spectra / 3, 1);
    width = static_cast<int>(
        std::lround(static_cast<double>(spectra) / static_cast<double>(bin_spectra)));
    read(survey, event.sample - bands.overlap() / 2);
    for (int channel = 0; channel < bands.channels; ++channel) normalise(channel);
  }

  /// Adds a channel's shown bins, as they are at another DM.
  void add_to(std::span<float> sums, int channel, double dm) const {
    const auto later =
        std::lround((dm - dm_) * bands.delay(channel) / static_cast<double>(bin_spectra));
    for (int bin = 0; bin < kShown; ++bin) {
      const std::int64_t held = kShown + bin + later;
      if (held >= 0 && held < kHeld) sums[bin] += bins_[std::int64_t{channel} * kHeld + held];
    }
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
    const std::vector<float> gains(input.channels, 1);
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
    const auto [level, noise] = level_and_noise(own);
    const bool ignored = dsp::is_ignored(search_, bands.freq_hz(channel) - bands.center_hz, 0);
    for (float& bin : own)
      bin = ignored || noise == 0 || std::isnan(bin) ? 0 : (bin - level) / noise;
  }

  dsp::Search search_;
  double dm_;
  std::vector<float> bins_;  ///< [channel][kHeld]
  std::vector<float> counts_;
};

/// Turns the cells into deviations of their noise. Returns the highest.
float in_deviations(std::vector<float>& cells) {
  const auto [level, noise] = level_and_noise(cells);
  for (float& cell : cells) cell = noise > 0 ? (cell - level) / noise : 0;
  return std::max(std::ranges::max(cells), 3.0F);
}

/// Each bin becomes the sum of the `width` round it.
void smooth(std::span<float> bins, int width) {
  std::vector<float> totals(bins.size() + 1);
  std::inclusive_scan(bins.begin(), bins.end(), totals.begin() + 1);
  for (int bin = 0; bin < std::ssize(bins); ++bin) {
    const int first = std::clamp<int>(bin - width / 2, 0, static_cast<int>(bins.size()) - width);
    bins[bin] = totals[first + width] - totals[first];
  }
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
  std::vector<float> profile(kBins);
  for (int channel = 0; channel < bands.channels; ++channel) {
    const int row = channel * rows / bands.channels;
    cutout.add_to(row_of(spectrum, bands.center_hz < 0 ? rows - 1 - row : row), channel, dm);
    cutout.add_to(profile, channel, dm);
  }
  const float peak = in_deviations(profile);
  std::vector<Point> curve(kBins);
  for (int bin = 0; bin < kBins; ++bin)
    curve[bin] = {times.range.at((bin + 0.5) / kBins), profile[bin]};
  Chart(canvas, cells[0], "Profile", times, {"S/N", "σ", {-4, peak * 1.1}})
      .curve(curve, kAfter, "");
  const float brightest = in_deviations(spectrum.dbfs);
  Chart(canvas, cells[2], "Dedispersed", times, {"Frequency", "Hz", spectrum.y})
      .picture(spectrum, {-1, brightest}, "S/N", "σ");

  const double reach = kBins * bin_spectra / bands.sweep() / 2;
  const Scale dms{"DM", "pc/cm³", {dm - reach, dm + reach}};
  Grid plane{times.range, dms.range, kBins, kDms, std::vector<float>(std::size_t{kBins} * kDms)};
  for (int row = 0; row < kDms; ++row) {
    for (int channel = 0; channel < bands.channels; ++channel)
      cutout.add_to(row_of(plane, row), channel, dms.range.at((row + 0.5) / kDms));
    smooth(row_of(plane, row), std::min(cutout.width, kBins));
  }
  const float best = in_deviations(plane.dbfs);
  Chart(canvas, cells[3], "DM against time", times, dms).picture(plane, {-1, best}, "S/N", "σ");
  curve.resize(kDms);
  for (int row = 0; row < kDms; ++row)
    curve[row] = {dms.range.at((row + 0.5) / kDms), std::ranges::max(row_of(plane, row))};
  Chart chart(canvas, cells[1], "S/N against DM", dms, {"S/N", "σ", {0, best * 1.1}});
  chart.curve(curve, kAfter, "");
  chart.guide_at_x(dm, kFound, "detection");
}

}  // namespace chirpd::chirpctl::plot
