#include "dsp/core/band_mask.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "dsp/core/host_device.hpp"

namespace chirpd::dsp {

std::vector<float> band_mask(const Search& search, int bins) {
  std::vector<float> mask(bins, 1.0F);
  if (!search.input.format.complex) {
    std::fill(mask.begin() + bins / 2 + 1, mask.end(), 0.0F);
    // These bins are real numbers. At half power their tail is no heavier than the others'.
    mask[0] = 1 / std::numbers::sqrt2_v<float>;
    if (bins % 2 == 0) mask[bins / 2] = mask[0];
  }
  const double bin_hz = search.input.sample_rate_hz / bins;
  const auto bin_at = [&](double freq_hz) {
    return (freq_hz - search.input.center_freq_hz) / bin_hz;
  };
  const double edge = bins / 2.0;
  for (const Band& band : search.ignore) {
    const double low = std::ceil(std::max(bin_at(band.low_hz), -edge));
    const double high = std::floor(std::min(bin_at(band.high_hz), edge));
    if (low > high) continue;
    for (auto bin = static_cast<int>(low); bin <= static_cast<int>(high); ++bin) {
      mask[wrap_once(bin, bins)] = 0;
    }
  }
  return mask;
}

bool is_ignored(const Search& search, double offset_hz, double margin_hz) {
  const double freq_hz = search.input.center_freq_hz + offset_hz;
  return std::any_of(search.ignore.begin(), search.ignore.end(), [&](const Band& band) {
    return band.low_hz - margin_hz <= freq_hz && freq_hz <= band.high_hz + margin_hz;
  });
}

}  // namespace chirpd::dsp
