#pragma once

#include <optional>

#include "dsp/detectors/burst/baseband.hpp"
#include "dsp/detectors/burst/track.hpp"

namespace chirpd::dsp::burst {

/// Finds the samples at which a transmission starts and ends, in the envelope of its own band's
/// samples. That is as sharp as its bandwidth allows.
class Edges {
 public:
  /// Keeps the references.
  Edges(const BurstDesign& design, const Spectrogram& map)
      : design_(design), map_(map), baseband_(design, map) {}

  /// The sample index of its start, for a `direction` of 1, or else of its end.
  [[nodiscard]] std::int64_t operator()(const Track& track, int direction);

 private:
  /// In hops from the start of `frames`.
  [[nodiscard]] std::optional<double> first_rise(const Track& track, Frames frames, int direction);

  const BurstDesign& design_;
  const Spectrogram& map_;
  Baseband baseband_;
  Baseband::Samples samples_;
};

}  // namespace chirpd::dsp::burst
