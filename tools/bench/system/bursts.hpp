#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dsp/core/search.hpp"
#include "tools/bench/timing.hpp"
#include "tools/synth/ci16_recording.hpp"

namespace chirpd::bench {

/// ci16 noise with a burst of tones at regular times, to be played over and over. Each tone is
/// one detection.
class Bursts {
 public:
  static constexpr int kBins = 4096;

  struct Shape {
    std::int64_t frames = 0;  ///< A multiple of `period_frames`.
    int period_frames = 0;    ///< At least 8, so that a burst's tracks have closed by the next.
    int tones = 1;            ///< Up to 64.
  };

  /// Pinned, for a GPU.
  Bursts(Shape shape, dsp::BackendKind kind);

  /// As the `chirp` workload's: a Hann window, no overlap and a bank about 0.
  [[nodiscard]] static dsp::Search search(int trials, double sample_rate_hz);

  [[nodiscard]] std::span<const std::byte> bytes() const { return recording_.bytes(); }
  [[nodiscard]] std::int64_t samples() const { return shape_.frames * kBins; }
  [[nodiscard]] std::int64_t tones() const {
    return shape_.frames / shape_.period_frames * shape_.tones;
  }

  /// The first sample of each detection, from playing the recording `plays` times.
  struct Found {
    std::int64_t plays = 1;
    std::vector<std::int64_t> samples{};
  };
  [[nodiscard]] Score score(const Found& found) const;

  /// Counted on through later plays.
  [[nodiscard]] std::int64_t burst_at(std::int64_t sample) const {
    return sample / kBins / shape_.period_frames;
  }

 private:
  Shape shape_;
  synth::Ci16Recording recording_;
};

}  // namespace chirpd::bench
