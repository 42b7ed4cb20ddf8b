#pragma once

#include "dsp/cpu/planar.hpp"
#include "dsp/detectors/chirp/phase.hpp"

namespace chirpd::dsp::cpu {

/// The factors that undo a chirp in a frame of `size` samples.
void fill_dechirp(chirp::PhaseStep step, Planar out, int size);

/// The first index from `from` on whose value is at least `least`, or one past `size`. It passes
/// over most of those that a neighbour exceeds.
[[nodiscard]] int find_peak(const float* values, float least, int from, int size);

}  // namespace chirpd::dsp::cpu
