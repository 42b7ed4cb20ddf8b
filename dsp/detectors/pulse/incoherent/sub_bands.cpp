#include "dsp/detectors/pulse/incoherent/sub_bands.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::incoherent {

SubBands SubBands::given_by(const Input& input) {
  return {.channels = input.channels,
          .channel_hz = input.channel_hz,
          .low_hz = input.center_freq_hz + input.channel_offset_hz(0),
          .center_hz = input.center_freq_hz,
          .rate_hz = input.sample_rate_hz};
}

SubBands SubBands::made_of(const Input& input, int length, std::int64_t frames) {
  const int channels = input.format.complex ? length : length / 2;
  const int lowest = input.format.complex ? -length / 2 : 0;
  const double channel_hz = input.sample_rate_hz / length;
  const std::int64_t hop = frames * length / 2;
  return {.length = length,
          .hop = hop,
          .channels = channels,
          .first_bin = lowest,
          .channel_hz = channel_hz,
          .low_hz = input.center_freq_hz + lowest * channel_hz,
          .center_hz = input.center_freq_hz,
          .rate_hz = input.sample_rate_hz / static_cast<double>(hop)};
}

double SubBands::delay(double channel) const {
  const double hz = freq_hz(channel);
  return pulse::kDispersion * rate_hz * (1 / (hz * hz) - 1 / (center_hz * center_hz));
}

double SubBands::smear(double channel) const {
  const double hz = freq_hz(channel);
  return 2 * pulse::kDispersion * rate_hz * channel_hz * (length > 0 ? kSineWindowBins : 1) /
         std::abs(hz * hz * hz);
}

double SubBands::loss_db(double width, double dm) const {
  constexpr int kPlaces = 16;
  // As the width of one boxcar: sampling, a rounded delay in each stage of the tree, and a frame.
  const double frame = 0.63 * length / static_cast<double>(hop);
  const double fixed = std::sqrt(3 + frame * frame);
  double kept = 0;
  for (int place = 0; place < kPlaces; ++place) {
    const double blur = std::hypot(fixed, dm * smear((place + 0.5) * channels / kPlaces - 0.5));
    const auto [shorter, longer] = std::minmax(blur, width);
    kept += std::sqrt(width / longer) * (1 - shorter / longer / 4) / kPlaces;
  }
  return -10 * std::log10(kept);
}

SubBands choose_sub_bands(const Input& input, double width, double dm, int longest_frame) {
  constexpr double kMostPixels = (4LL << 30) / 12.0;  // One is held in about 12 bytes.
  const auto loss_of = [&](const SubBands& bands) {
    return bands.loss_db(width / static_cast<double>(bands.hop), dm);
  };
  const auto with = [&](int length, int spectra) {
    return SubBands::made_of(input, length,
                             std::max<std::int64_t>(std::llround(2 * width / length) / spectra, 1));
  };
  SubBands best = with(kMinLength, 1);
  for (int length = kMinLength; length <= longest_frame; length *= 2) {
    for (const int spectra : {1, 2, 4, 6, 8}) {
      const SubBands bands = with(length, spectra);
      if (!(bands.channels * bands.sweep() * dm <= kMostPixels)) continue;
      if (loss_of(bands) <= 0.5) return bands;
      if (loss_of(bands) < loss_of(best)) best = bands;
    }
  }
  return best;
}

}  // namespace chirpd::dsp::incoherent
