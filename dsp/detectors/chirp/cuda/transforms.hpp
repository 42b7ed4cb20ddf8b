#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "dsp/core/arena.hpp"
#include "dsp/cuda/cufft_plan.hpp"
#include "dsp/detectors/chirp/cuda/bank_view.hpp"
#include "dsp/detectors/chirp/cuda/candidate_sink.hpp"
#include "dsp/detectors/chirp/cuda/chain.hpp"
#include "dsp/detectors/chirp/cuda/screen.hpp"
#include "dsp/detectors/chirp/design.hpp"

namespace chirpd::dsp::cuda {

/// The rows of a batch that the screen has left to search. A view, all null without a screen.
struct Shortlist {
  std::uint8_t* marks = nullptr;
  // For cuFFT, whose calls the host must count out.
  std::uint32_t* rows = nullptr;
  std::uint32_t* count = nullptr;
  std::uint32_t* pinned_count = nullptr;
};

/// A search's transforms: the fused kernels where the length allows, and else cuFFT. Where it pays,
/// a screen goes before either.
class Transforms {
 public:
  /// Takes its memory from the arena. Throws SettingError if cuFFT is needed and missing.
  Transforms(const chirp::ChirpDesign& design, int device, Arena& arena);

  /// Rows to allocate for a batch's frames. A cuFFT plan always runs on all of its rows.
  [[nodiscard]] std::int64_t frame_rows() const;
  /// What cuFFT may allocate by itself.
  [[nodiscard]] std::size_t hidden_bytes() const;
  /// False if cuFFT has declined the length.
  [[nodiscard]] bool possible() const { return possible_; }

  /// Makes the plans, once the arena's memory is real. With a `frame_stream`, transform() runs
  /// there, and may overlap the rest.
  void attach(cudaStream_t stream, cudaStream_t frame_stream = nullptr);

  void transform(float2* frames, int count, bool inverse) const;
  /// Turns spectra into whitened frames, unless screen() will do so on its way.
  void whiten(const Whitening& whitening) const;

  [[nodiscard]] Shortlist take_shortlist(Arena& device, Arena& pinned) const;
  /// Fills the list, if there is a screen.
  void screen(const Whitening& whitening, const BankView& bank, const FrameGate* gates,
              const Shortlist& list) const;
  /// Whether the screen must have ended before search() is called with its list.
  [[nodiscard]] bool waits_for_screen() const { return screen_ && !fused(); }
  void search(const BankView& bank, int frames, const CandidateSink& sink,
              const Shortlist& list = {}) const;

 private:
  [[nodiscard]] bool fused() const { return !chain_; }

  const chirp::ChirpDesign& design_;
  int multiprocessors_;
  bool possible_ = true;
  int plan_frames_ = 1;  ///< Frames in one call of frame_plan_.
  std::byte* frame_work_area_ = nullptr;
  cudaStream_t frame_stream_ = nullptr;
  cudaStream_t stream_ = nullptr;
  std::optional<Screen> screen_;
  std::optional<CufftPlan> frame_plan_;
  std::optional<Chain> chain_;
};

}  // namespace chirpd::dsp::cuda
