#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "dsp/search.hpp"

namespace chirpd::chirpctl {

/// A linear sweep of constant amplitude.
struct Chirp {
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  double offset_hz = 0;  ///< In the middle of the sweep.
  double rate_hz_s = 0;
  double snr_db = 0;  ///< Over the noise of the whole band, in one sample.
};

/// Signals in white Gaussian noise. Every channel has the same signals and noise of its own.
struct Scene {
  dsp::Input input;
  std::int64_t samples = 0;
  double noise_dbfs = -20;
  std::uint64_t seed = 1;
  std::vector<Chirp> chirps{};
};

/// Five signals within a million samples, which frames of 4096 find. At 1 MS/s their rates lie
/// within 3 MHz/s of 0. At another sample rate they are the same samples.
[[nodiscard]] Scene built_in_scene(const dsp::Input& input);

/// Turns a scene into bytes. They depend on the scene alone, not on the sizes of the blocks.
class SceneRenderer {
 public:
  explicit SceneRenderer(Scene scene);

  /// The next whole samples, valid until the next call; empty at the end.
  [[nodiscard]] std::span<const std::byte> next(std::size_t max_samples);

  /// Rendered so far.
  [[nodiscard]] std::int64_t samples() const { return sample_; }

  /// Components that were beyond an integer format's range.
  [[nodiscard]] std::uint64_t clipped() const { return clipped_; }

 private:
  void put(double value);

  Scene scene_;
  std::mt19937_64 random_;
  std::int64_t sample_ = 0;
  std::uint64_t clipped_ = 0;
  std::vector<std::byte> bytes_;
};

}  // namespace chirpd::chirpctl
