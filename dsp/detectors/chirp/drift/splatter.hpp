#pragma once

#include <span>
#include <vector>

#include "dsp/detectors/chirp/drift/strip.hpp"

namespace chirpd::dsp::drift {

/// Drops the `signals` that a far stronger one of `all` lines accounts for. Any line has skirts.
/// One that is no steady tone also has clicks and harmonics, which are fleeting and may lie
/// anywhere in its frames, and sidelobes, which have peers and fall at least with the square of the
/// distance.
void drop_splatter(const DriftDesign& design, std::span<const Line> all,
                   std::vector<Line>& signals);

}  // namespace chirpd::dsp::drift
