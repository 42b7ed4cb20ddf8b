#include "dsp/detectors/pulse/incoherent/sub_bands.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <numbers>
#include <numeric>

#include "dsp/detectors/pulse/design.hpp"
#include "dsp/front/decode.hpp"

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

SubBands choose_sub_bands(const Input& input, double width, double dm, int shortest, int longest) {
  constexpr double kMostPixels = (4LL << 30) / 12.0;  // One is held in about 12 bytes.
  const auto loss_of = [&](const SubBands& bands) {
    return bands.loss_db(width / static_cast<double>(bands.hop), dm);
  };
  const auto with = [&](int length, int spectra) {
    return SubBands::made_of(input, length,
                             std::max<std::int64_t>(std::llround(2 * width / length) / spectra, 1));
  };
  SubBands best = with(shortest, 1);
  for (int length = shortest; length <= longest; length *= 2) {
    for (const int spectra : {1, 2, 4, 6, 8}) {
      const SubBands bands = with(length, spectra);
      if (!(bands.channels * bands.sweep() * dm <= kMostPixels)) continue;
      if (loss_of(bands) <= 0.5) return bands;
      if (loss_of(bands) < loss_of(best)) best = bands;
    }
  }
  return best;
}

double farthest_of(const Bank& dms) {
  double dm = 0;
  for (const BankRange& range : ranges_of(dms)) dm = std::max({dm, -range.min, range.max});
  return dm;
}

float sine_tap(int index, int length) {
  return static_cast<float>(std::sin(std::numbers::pi * (index + 0.5) / length));
}

std::vector<float> balance(const Input& input, std::span<const std::byte> samples) {
  std::vector<double> powers(input.channels);
  const std::size_t count = samples.size() / input.sample_bytes();
  for (int channel = 0; channel < input.channels; ++channel) {
    std::complex<double> sum;
    for (std::size_t at = channel * input.format.bytes(); at < samples.size();
         at += input.sample_bytes()) {
      const Sample sample = decode(&samples[at], input.format).or_zero();
      const std::complex<double> value(sample.re, sample.im);
      sum += value;
      powers[channel] += std::norm(value);
    }
    powers[channel] -= std::norm(sum) / static_cast<double>(count);
  }
  std::vector<float> gains(input.channels);
  const double mean = std::accumulate(powers.begin(), powers.end(), 0.0) / input.channels;
  std::ranges::transform(powers, gains.begin(),
                         [&](double power) { return power > 1e-8 * mean ? mean / power : 1; });
  return gains;
}

}  // namespace chirpd::dsp::incoherent
