#pragma once

#include <cstdint>
#include <vector>

#include "dsp/detectors/pulse/noise_record.hpp"
#include "dsp/detectors/pulse/sighting.hpp"
#include "dsp/detectors/pulse/tone_finder.hpp"

namespace chirpd::dsp::pulse {

/// A signal that outlasts the floor's look-ahead becomes the floor, so that pulses on top of it are
/// still found. This follows such signals from the floor's steps. A step after which the noise is
/// what it was, only stronger, is taken for one of gain, unless it is undone within
/// kLongestNoiseFrames. A floor that swells is held against the noise that it started from.
class LongPulses {
 public:
  static constexpr int kLongestNoiseFrames = 32;

  /// Keeps the references.
  LongPulses(const PulseDesign& design, Series& series, NoiseRecord& record)
      : design_(design), series_(series), record_(record), tone_finder_(design) {}

  /// Appends the pieces up to about `known`, the end of the outputs that can be read. With `last`
  /// that is the end of the stream.
  void advance(std::int64_t known, bool last, std::vector<Sighting>& out);

 private:
  struct Signal {
    Sighting piece;   ///< The next one, but for its end.
    TileNoise under;  ///< The noise before it.
    TileNoise peak;   ///< With it, at its strongest.
    bool noise_like;
    bool swells;
    /// Whitening comes to blank a signal, so behind it a fall of the floor is not yet its end. That
    /// is where the input's power is back under this.
    float least_input = 0;
  };

  [[nodiscard]] std::int64_t edge_of(const FloorStep& step, std::int64_t known);
  void rise(const FloorStep& step, std::int64_t known);
  void fall(const FloorStep& step, std::int64_t known, std::vector<Sighting>& out);
  void end_with_input(std::int64_t position, std::vector<Sighting>& out);
  static void report(Signal& signal, std::int64_t end, bool open, std::vector<Sighting>& out);

  const PulseDesign& design_;
  Series& series_;
  NoiseRecord& record_;
  ToneFinder tone_finder_;
  std::int64_t risen_ = -kMaxSampleIndex;  ///< Where the floor last rose.
  TileNoise bare_;                         ///< The noise under all signals.
  std::int64_t followed_ = 0;              ///< The input's power has been looked at up to here.
  std::vector<Signal> signals_;            ///< Each lies on top of the one before.
};

}  // namespace chirpd::dsp::pulse
