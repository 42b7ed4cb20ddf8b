#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "dsp/core/arena.hpp"
#include "dsp/cuda/cufft_plan.hpp"
#include "dsp/cuda/runtime.hpp"
#include "dsp/detectors/chirp/cuda/bank_view.hpp"
#include "dsp/detectors/chirp/cuda/candidate_sink.hpp"

namespace chirpd::dsp::cuda {

/// The search of a length that is not fused: dechirp, cuFFT and threshold, a chunk of rows at a
/// time. Chunks take turns on two streams, where each kernel fills the gaps between the other's.
class Chain {
 public:
  /// Rows in a chunk, for rows of so many `values` in all channels. Two chunks fill any GPU, and
  /// stay in a large one's cache.
  [[nodiscard]] static int chunk_rows(std::int64_t values, std::int64_t batch_rows);

  /// Takes its memory from the arena. `work_bytes` is for cuFFT.
  Chain(int bins, int channels, int chunk_rows, std::size_t work_bytes, Arena& arena);

  /// Makes the plans, once the arena's memory is real.
  void attach();

  /// Searches the first `rows` of the bank, or of its list, as if on `stream`.
  void search(const BankView& bank, std::int64_t rows, const CandidateSink& sink,
              cudaStream_t stream) const;

 private:
  struct Lane {
    float2* spectra = nullptr;
    std::byte* work_area = nullptr;
    Stream stream;
    std::optional<CufftPlan> plan;
  };

  int bins_;
  int channels_;
  int chunk_rows_;
  int lane_count_;  ///< 1 where a row fills the GPU alone.
  std::array<Lane, 2> lanes_;
  Event link_;
};

}  // namespace chirpd::dsp::cuda
