#pragma once

#include <span>
#include <vector>

#include "dsp/detectors/chirp/drift/strip.hpp"

namespace chirpd::dsp::drift {

/// A transmitter's clicks and harmonics are blips that may lie anywhere in the band. So a fleeting
/// one of the `signals` is dropped if one of `all` lines is far stronger in most of its frames. A
/// steady tone makes none.
void drop_splatter(int frames, std::span<const Line> all, std::vector<Line>& signals);

}  // namespace chirpd::dsp::drift
