#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "dsp/core/search.hpp"
#include "tools/synth/dispersion.hpp"
#include "tools/synth/radar_scene.hpp"
#include "tools/synth/transmissions.hpp"

namespace chirpd::synth {

/// A linear sweep of constant amplitude.
struct Chirp {
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  double offset_hz = 0;  ///< In the middle of the sweep.
  double rate_hz_s = 0;
  double snr_db = 0;  ///< Over the noise of the whole band, in one sample.
};

/// A copy of the scene's waveform.
struct Echo {
  std::int64_t sample = 0;
  double offset_hz = 0;
  double snr_db = 0;  ///< In one sample, on average.
};

/// Signals in white Gaussian noise. Every channel has the same signals and noise of its own.
struct Scene {
  dsp::Input input;
  std::int64_t samples = 0;
  double noise_dbfs = -20;
  std::uint64_t seed = 1;
  std::vector<Chirp> chirps{};
  std::vector<DispersedPulse> dispersed{};
  std::vector<Transmission> transmissions{};  ///< In order of time.
  std::vector<Echo> echoes{};
  std::vector<std::complex<float>> waveform{};  ///< Of the echoes, with a mean power of 1.
  std::optional<RadarScene> radar{};            ///< In place of all other signals.

  /// Of this many samples. A radar's are spread over its frames' periods.
  [[nodiscard]] double seconds(std::int64_t count) const;
};

/// Five signals within a million samples, which frames of 4096 find. At 1 MS/s their rates lie
/// within 3 MHz/s of 0. At another sample rate they are the same samples.
[[nodiscard]] Scene built_in_scene(const dsp::Input& input);

/// Turns a scene into bytes. They depend on the scene alone, not on the sizes of the blocks.
class SceneRenderer {
 public:
  /// Throws dsp::SettingError as RadarEchoes does.
  explicit SceneRenderer(Scene scene);

  /// The next whole samples, valid until the next call; empty at the end.
  [[nodiscard]] std::span<const std::byte> next(std::size_t max_samples);

  /// Rendered so far.
  [[nodiscard]] std::int64_t samples() const { return sample_; }

  /// Components that were beyond an integer format's range.
  [[nodiscard]] std::uint64_t clipped() const { return clipped_; }

 private:
  [[nodiscard]] std::vector<std::complex<double>> signals(std::size_t count);
  void add_ahead(std::int64_t at, std::span<const std::complex<float>> samples);
  void put_with_noise(std::complex<double> clean);
  void put(double value);

  Scene scene_;
  std::optional<RadarEchoes> radar_;
  std::size_t dispersed_done_ = 0;
  std::size_t transmissions_done_ = 0;
  std::deque<std::complex<float>> ahead_;  ///< The sum of those two kinds, from `sample_` on.
  double level_;
  std::mt19937_64 random_;
  std::int64_t sample_ = 0;
  std::uint64_t clipped_ = 0;
  std::vector<std::byte> bytes_;
};

}  // namespace chirpd::synth
