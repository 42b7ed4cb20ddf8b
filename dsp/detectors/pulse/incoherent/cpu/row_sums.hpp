#pragma once

#include "dsp/detectors/pulse/incoherent/arrays.hpp"

namespace chirpd::dsp::cpu {

inline constexpr int kMostTerms = 256;
/// Neighbouring rows read much the same, and so are made together.
inline constexpr int kRowsTogether = 8;

/// Up to kRowsTogether rows, from `first` on.
void add_rows(const incoherent::RowSums& sums, int first);

}  // namespace chirpd::dsp::cpu
