#pragma once

#include <cstdint>
#include <optional>

#include "dsp/core/arena.hpp"
#include "dsp/cuda/cufft_plan.hpp"
#include "dsp/detectors/pulse/cuda/screen_kernels.hpp"
#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::cuda {

/// Takes blocks from the ring of scaled samples to their slots, by the fewest passes that their
/// length allows: one on chip, two up to kMaxRadix · kPartSize, and beyond that with cuFFT.
class PulseBlocks {
 public:
  /// Keeps the reference, and takes its memory from the arena. Throws SettingError if cuFFT is
  /// needed and missing.
  PulseBlocks(const pulse::PulseDesign& design, int device, Arena& arena);

  /// Makes the tables and plans, once the arena's memory is real. search() runs on `searching`, and
  /// the rest on `preparing`.
  void attach(cudaStream_t preparing, cudaStream_t searching);

  /// Stores the blocks' spectra.
  void prepare(const SampleRing& ring, pulse::Range blocks, std::int64_t end) const;
  void search(const SampleRing& ring, pulse::Range blocks, std::int64_t end,
              const pulse::Gate* gates, pulse::Trigger* out, unsigned* count) const;
  /// Makes the conjugated outputs of up to most_rows(), which last until the next call or
  /// prepare().
  void make_outputs(const PulseRow* rows, int count) const;
  [[nodiscard]] int most_rows() const { return forward_blocks_; }
  [[nodiscard]] SampleRing outputs(std::int64_t row) const {
    return {blocks_ + row * bank_.channels * bank_.size, bank_.size, bank_.channels};
  }

 private:
  enum class Way : std::uint8_t { envelope, fused, clustered, two_pass, cufft };

  [[nodiscard]] std::byte* take_work_area(std::initializer_list<int> rows, Arena& arena) const;
  void transform(const std::optional<CufftPlan>& plan, int blocks) const;
  void search_rows(const SampleRing& ring, PulseRows rows, std::int64_t end,
                   const CoAdds& adds) const;

  const pulse::PulseDesign& design_;
  int multiprocessors_;
  int clusters_ = 0;  ///< That run at once.
  Way way_ = Way::envelope;
  bool forward_by_cufft_ = false;
  int forward_blocks_ = 1;  ///< In one forward transform.
  int launch_rows_ = 1;
  PulseBank bank_;
  CoAdds adds_;
  PulseScreen screen_;  ///< All null if there is none.
  double* turns_ = nullptr;
  double* dms_ = nullptr;
  float2* response_ = nullptr;
  float2* blocks_ = nullptr;  ///< [forward_blocks_][channel][size]
  float2* work_ = nullptr;    ///< [launch_rows_][channel][size]
  std::byte* preparing_area_ = nullptr;
  std::byte* searching_area_ = nullptr;
  cudaStream_t preparing_ = nullptr;
  cudaStream_t searching_ = nullptr;
  std::optional<CufftPlan> forward_plan_;
  std::optional<CufftPlan> single_plan_;
  std::optional<CufftPlan> search_plan_;
};

}  // namespace chirpd::dsp::cuda
