#include "dsp/core/waveform.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numbers>

#include "dsp/core/errors.hpp"

namespace chirpd::dsp {
namespace {

using Samples = std::vector<std::complex<float>>;

void check_length(double samples) {
  if (samples >= 1 && samples <= kMaxWaveformSamples) return;
  throw SettingError("waveform", fmt::format("is {:.9g} samples long, and must be from 1 to {}",
                                             samples, kMaxWaveformSamples));
}

Samples samples_of(const Lfm& lfm, double sample_rate_hz) {
  const double length = std::round(lfm.duration_s * sample_rate_hz);
  check_length(length);
  if (!(std::abs(lfm.bandwidth_hz) <= sample_rate_hz)) {
    throw SettingError("waveform", fmt::format("sweeps {:g} Hz, more than the sample rate of {:g}",
                                               std::abs(lfm.bandwidth_hz), sample_rate_hz));
  }
  Samples samples(static_cast<std::size_t>(length));
  for (std::size_t n = 0; n < samples.size(); ++n) {
    const double time_s = (static_cast<double>(n) - length / 2) / sample_rate_hz;
    const double turns = lfm.bandwidth_hz / lfm.duration_s * time_s * time_s / 2;
    samples[n] = std::polar(1.0, 2 * std::numbers::pi * (turns - std::round(turns)));
  }
  return samples;
}

Samples samples_of(const RecordedWaveform& recorded, double sample_rate_hz) {
  check_length(static_cast<double>(recorded.samples.size()));
  // A difference that adds up to under a tenth of a sample loses nothing.
  const double stated_hz = recorded.sample_rate_hz.value_or(sample_rate_hz);
  const auto length = static_cast<double>(recorded.samples.size());
  if (!(std::abs(stated_hz / sample_rate_hz - 1) * length < 0.1)) {
    throw SettingError("waveform", fmt::format("was recorded at {:.9g} samples a second, and the "
                                               "stream has {:.9g}. Resample it",
                                               stated_hz, sample_rate_hz));
  }
  return recorded.samples;
}

}  // namespace

Samples waveform_samples(const Waveform& waveform, double sample_rate_hz) {
  Samples samples =
      std::visit([&](const auto& kind) { return samples_of(kind, sample_rate_hz); }, waveform);
  double energy = 0;
  for (const std::complex<double> sample : samples) energy += std::norm(sample);
  if (energy == 0) throw SettingError("waveform", "holds nothing but zeros");
  if (!std::isfinite(energy)) throw SettingError("waveform", "holds a NaN or an infinity");
  const double scale = 1 / std::sqrt(energy);
  for (auto& sample : samples) sample = std::complex<double>(sample) * scale;
  return samples;
}

}  // namespace chirpd::dsp
