#pragma once

#include <utility>
#include <vector>

#include "dsp/detectors/burst/fitter.hpp"

namespace chirpd::dsp::burst {

/// A hop is known so many frames after it.
inline constexpr int kHopFrames = 3;

using Hops = std::vector<std::pair<Track*, Track*>>;

/// The pairs of open tracks between which a sender has hopped before `horizon`. It is on one tone
/// at a time and never silent, so each time that a tone starts or stops is evidence, for or
/// against.
[[nodiscard]] Hops hops_among(Tracks& tracks, const Spectrogram& map, std::int64_t horizon);

}  // namespace chirpd::dsp::burst
