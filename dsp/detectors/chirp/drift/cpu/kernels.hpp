#pragma once

#include <cstdint>

#include "dsp/detectors/chirp/drift/spectra.hpp"
#include "dsp/detectors/chirp/drift/tree.hpp"

namespace chirpd::dsp::cpu {

[[nodiscard]] std::int64_t tree_scratch_floats(const drift::Layout& layout);

/// One tree's paths from the cells of one tile. All of its passes stay in the cache.
void sum_tile(const drift::TreeSearch& search, int tree, int shear, int tile, float* scratch);

// Each makes a row of a plane: from the powers on and between the bins, or from a spectrum.
void interleave_cells(const float* on, const float* between, drift::RowScale scale, float* cells,
                      int bins);
void smear_cells(const float* channels, drift::Smear smear, float* cells, int count);

}  // namespace chirpd::dsp::cpu
