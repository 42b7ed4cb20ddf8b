#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/thresholds.hpp"

namespace chirpd::dsp::pulse {

/// How much of their noise the channels share, from the eigenvalues of their covariance. That
/// changes slowly and costs the square of the channels, so it is taken from a few tiles now and
/// then.
class SharedNoise {
 public:
  /// Keeps the references. `look` has look_bytes().
  SharedNoise(const PulseDesign& design, Engine& engine, const SampleMemory& look)
      : channels_(design.input.channels), engine_(engine), look_(look) {}

  /// Once for each slice. `tiles` are whitened but not scaled, and `floors` are their channels'
  /// powers. With `anew` it forgets what it has seen.
  void advance(Range tiles, std::span<const float> floors, bool anew);

  [[nodiscard]] const Sharing& sharing() const { return sharing_; }

  [[nodiscard]] static std::size_t look_bytes(std::size_t channels) {
    return sizeof(float) * Chunk::floats(static_cast<std::int64_t>(channels));
  }
  /// The most that it keeps, with those.
  [[nodiscard]] static std::size_t bytes(std::size_t channels) {
    return sizeof(std::complex<float>) * channels * (channels + kLookSamples) +
           look_bytes(channels);
  }

 private:
  static constexpr int kLookSamples = Chunk::kSize;

  void add(std::span<const float> floors);
  void solve();

  std::size_t channels_;
  Engine& engine_;
  const SampleMemory& look_;
  std::int64_t age_ = 0;  ///< In slices, as is the next.
  std::int64_t due_ = 0;
  std::vector<std::complex<float>> values_;  ///< [channel][sample]
  // Sums that forget, over samples in units of their floors.
  std::vector<std::complex<float>> products_;  ///< [channel][channel]
  double samples_ = 0;
  /// Squared deviations of each channel's power, and of their sum.
  struct Spread {
    double own = 0;
    double total = 0;
    [[nodiscard]] double ratio() const { return own > 0 ? std::max(total / own, 1.0) : 1; }
  };
  Spread samples_spread_;
  Spread segments_spread_;
  Sharing sharing_;
};

}  // namespace chirpd::dsp::pulse
