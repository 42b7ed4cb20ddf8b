#pragma once

#include <algorithm>
#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/series.hpp"
#include "dsp/detectors/pulse/thresholds.hpp"

namespace chirpd::dsp::pulse {

/// How much of their noise the channels share, from the eigenvalues of their covariance. That
/// changes slowly and costs the square of the channels, so it is taken from a few tiles now and
/// then.
class SharedNoise {
 public:
  explicit SharedNoise(const PulseDesign& design) : channels_(design.input.channels) {}

  /// Once for each slice. `tiles` are whitened but not scaled, and `floors` are their channels'
  /// powers. With `anew` it forgets what it has seen.
  void advance(Series& samples, Range tiles, std::span<const float> floors, bool anew);

  [[nodiscard]] const Sharing& sharing() const { return sharing_; }

  /// The most that it keeps.
  [[nodiscard]] static std::size_t bytes(std::size_t channels) {
    return sizeof(std::complex<float>) * channels * (channels + kLookSamples);
  }

 private:
  static constexpr int kLookSamples = 4 * kTile;

  void add(std::span<const float> floors);
  void solve();

  std::size_t channels_;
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
