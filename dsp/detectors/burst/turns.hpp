#pragma once

#include <vector>

#include "dsp/detectors/burst/fitter.hpp"

namespace chirpd::dsp::burst {

/// The other tones of frequency-shift keying: whatever `tone` lacks in a frame, they have between
/// them. Empty if no tracks do that, or if it is known of them all.
[[nodiscard]] std::vector<Track*> taking_turns_with(const Track& tone, const Spectrogram& map,
                                                    const Fitter& fitter, Tracks& tracks);

/// Whether a sender of several tones, which is still on, has come back to an `earlier` one.
[[nodiscard]] bool is_return_of(const Track& tone, const Track& earlier);

}  // namespace chirpd::dsp::burst
