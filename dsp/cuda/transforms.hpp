#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "dsp/arena.hpp"
#include "dsp/chirp/layout.hpp"
#include "dsp/cuda/bank_view.hpp"
#include "dsp/cuda/candidate_sink.hpp"
#include "dsp/cuda/cufft_plan.hpp"

namespace chirpd::dsp::cuda {

/// A search's transforms: the fused kernels where the length allows, and else cuFFT.
class Transforms {
 public:
  /// Takes its memory from the arena. Throws SettingError if cuFFT is needed and missing.
  Transforms(const chirp::Layout& layout, int device, Arena& arena);

  /// Rows to allocate for a batch's frames. A cuFFT plan always runs on all of its rows.
  [[nodiscard]] std::int64_t frame_rows() const;
  /// What cuFFT may allocate by itself.
  [[nodiscard]] std::size_t hidden_bytes() const;
  /// False if cuFFT has declined the length.
  [[nodiscard]] bool possible() const { return possible_; }

  /// Makes the plans, once the arena's memory is real.
  void attach(cudaStream_t stream);

  void transform(float2* frames, int count, bool inverse) const;
  void search(const BankView& bank, int frames, const CandidateSink& sink) const;

 private:
  const chirp::Layout& layout_;
  int multiprocessors_;
  bool fused_;
  bool possible_ = true;
  int plan_frames_ = 1;  ///< Frames in one call of frame_plan_.
  int plan_rows_ = 1;    ///< Trials of frames in one call of bank_plan_.
  float2* spectra_ = nullptr;
  std::byte* work_area_ = nullptr;
  cudaStream_t stream_ = nullptr;
  std::optional<CufftPlan> frame_plan_;
  std::optional<CufftPlan> bank_plan_;
};

}  // namespace chirpd::dsp::cuda
