#pragma once

#include <cmath>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/tile.hpp"

// A TileNoise describes any amount of noise: tiles pool into slices, and slices into a history.
namespace chirpd::dsp::pulse {

/// The band of a frequency in cycles a sample.
[[nodiscard]] inline std::size_t band_of(double frequency) {
  return std::llround(frequency * kNoiseBands) & (kNoiseBands - 1);
}

/// Adds `part`, whose power is taken times `gain`.
void pool(TileNoise& total, const TileNoise& part, float gain = 1);

/// Gaussian noise with this spectrum; white with none.
[[nodiscard]] TileNoise gaussian_noise(float power, float samples,
                                       std::span<const float> spectrum = {});

/// As it would be without `notches`, which are a share of each band. Noise that is flat fills the
/// share of all bands that is `passed`.
[[nodiscard]] TileNoise without_notches(TileNoise noise, std::span<const float> notches,
                                        float passed);

/// Weighs the summary as no more than `samples`, so that what is pooled later outweighs it.
void limit_weight(TileNoise& total, float samples);

/// Tells tiles with a pulse too weak for their segments to show it. Frequent ones would otherwise
/// pass for scatter of the noise, and raise the thresholds over themselves.
class HotTest {
 public:
  HotTest() = default;
  /// For noise with this spectrum.
  explicit HotTest(const TileNoise& noise);

  [[nodiscard]] bool operator()(const TileNoise& tile, float floor) const {
    return tile.hottest[0] * tile.power > limits_[0] * floor ||
           tile.hottest[1] * tile.power > limits_[1] * floor;
  }

 private:
  float limits_[2] = {INFINITY, INFINITY};
};

/// What the quietest parts have in common.
struct QuietNoise {
  TileNoise noise{};
  float cluster = 1;  ///< A part's relative variance, times its samples.
};

/// Pools the parts that agree with their lower quartile, so pulses may fill most of them.
/// `scratch` only saves allocations.
[[nodiscard]] QuietNoise quiet_noise(std::span<const TileNoise> parts, std::vector<float>& scratch);

/// Whether two summaries differ in no more than power, as the two sides of a gain step do.
[[nodiscard]] bool alike(const TileNoise& a, const TileNoise& b);

}  // namespace chirpd::dsp::pulse
