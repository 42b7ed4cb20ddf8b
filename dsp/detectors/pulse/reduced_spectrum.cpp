#include "dsp/detectors/pulse/reduced_spectrum.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/core/window.hpp"
#include "dsp/cpu/host_transform.hpp"

namespace chirpd::dsp::pulse {

Spectrum reduce_spectrum(const PulseDesign& design, Engine& engine, std::int64_t position,
                         float floor, const TileNoise& noise, std::size_t points) {
  constexpr int kBins = Engine::kReadSamples;
  std::vector<std::complex<float>> samples(static_cast<std::size_t>(kBins) * design.input.channels);
  engine.read_samples(position, samples);
  const std::vector<float> window = window_taps(Window::hann, kBins);
  cpu::HostTransform values(kBins);
  std::vector<float> power(kBins);
  for (std::size_t row = 0; row < samples.size(); row += kBins) {
    values.fill([&](std::int64_t n) { return samples[row + n] * window[n]; });
    values.forward();
    for (int bin = 0; bin < kBins; ++bin) power[bin] += std::norm(values[bin]) * floor;
  }

  const bool complex = design.input.format.complex;
  const int lowest = complex ? -kBins / 2 : 0;
  const std::size_t bins = complex ? kBins : kBins / 2;
  const double bin_hz = design.input.sample_rate_hz / kBins;
  points = std::min(points, bins);
  Spectrum spectrum{.sample = position,
                    .low_hz = (lowest - 0.5) * bin_hz,
                    .high_hz = (kBins - 1) * bin_hz / 2,
                    .power_dbfs = std::vector<float>(points),
                    .floor_dbfs = std::vector<float>(points)};
  constexpr float kWindowBins = 1.5F;  // Hann's noise bandwidth.
  constexpr int kBandBins = kBins / kNoiseBands;
  for (std::size_t i = 0; i < bins; ++i) {
    const int bin = wrap_once(lowest + static_cast<int>(i), kBins);
    const float under = noise.spectrum[(bin + kBandBins / 2) / kBandBins % kNoiseBands] *
                        noise.power * kWindowBins / kBins;
    const std::size_t point = i * points / bins;
    spectrum.power_dbfs[point] = std::max(spectrum.power_dbfs[point], power[bin]);
    spectrum.floor_dbfs[point] = std::max(spectrum.floor_dbfs[point], under);
  }
  for (auto* row : {&spectrum.power_dbfs, &spectrum.floor_dbfs}) {
    for (float& value : *row)
      value = 10 * std::log10(std::max(value * (complex ? 1.0F : 4.0F), 1e-37F));
  }
  return spectrum;
}

}  // namespace chirpd::dsp::pulse
