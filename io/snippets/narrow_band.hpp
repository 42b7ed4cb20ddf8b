#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "dsp/core/input.hpp"

namespace chirpd::io {

/// How samples are mixed down and decimated.
struct NarrowBand {
  double offset_hz = 0;  ///< This goes to 0 Hz.
  int decimation = 1;
};

/// For a signal that reaches `reach_hz` to either side of `offset_hz`. The filter passes that
/// unchanged, and the rate leaves a decoder room for the signal's edges.
[[nodiscard]] NarrowBand narrow_band_for(double offset_hz, double reach_hz, double sample_rate_hz);

/// What the result is: cf32, with the same channels.
[[nodiscard]] dsp::Input narrowed(const dsp::Input& input, NarrowBand band);

/// Output n is at the time of input n · decimation. A signal keeps its level in dBFS.
[[nodiscard]] std::vector<std::byte> narrowed(std::span<const std::byte> samples,
                                              const dsp::Input& input, NarrowBand band);

}  // namespace chirpd::io
