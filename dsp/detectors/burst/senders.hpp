#pragma once

#include <span>
#include <vector>

#include "dsp/detectors/burst/fitter.hpp"

namespace chirpd::dsp::burst {

/// A hop is known so many frames after it.
inline constexpr int kHopFrames = 3;

using Sender = std::vector<Track*>;

/// The open tracks that are tones of one sender, by frequency-shift keying or by hopping, for each
/// sender that one of those which are `due` belongs to.
[[nodiscard]] std::vector<Sender> senders_of(std::span<Track* const> due, Tracks& tracks,
                                             const Spectrogram& map, const Fitter& fitter,
                                             std::int64_t horizon);

}  // namespace chirpd::dsp::burst
