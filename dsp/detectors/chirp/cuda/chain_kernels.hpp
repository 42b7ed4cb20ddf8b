#pragma once

#include <cstdint>

#include "dsp/detectors/chirp/cuda/bank_view.hpp"
#include "dsp/detectors/chirp/cuda/candidate_sink.hpp"

// The kernels on either side of cuFFT. Row r of a batch is trial r % trials of frame r / trials,
// and `spectra` is [row - first_row][channel][bin]. With BankView::listed_rows, `first_row` and
// `rows` count places in that list.
namespace chirpd::dsp::cuda {

void launch_dechirp(const BankView& bank, std::int64_t first_row, std::int64_t rows,
                    float2* spectra, cudaStream_t stream);

/// Lists the marked ones of `count` rows, in any order, and counts them in `*listed`.
void launch_list_rows(const std::uint8_t* marks, std::int64_t count, std::uint32_t* rows,
                      std::uint32_t* listed, cudaStream_t stream);

/// One bounds-checked grid over any number of cells, none included.
void launch_threshold(const BankView& bank, std::int64_t first_row, std::int64_t rows,
                      const float2* spectra, const CandidateSink& sink, cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
