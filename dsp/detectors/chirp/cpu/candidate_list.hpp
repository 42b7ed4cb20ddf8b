#pragma once

#include <cstdint>
#include <mutex>
#include <span>
#include <vector>

#include "dsp/detectors/chirp/engine.hpp"
#include "dsp/detectors/chirp/selection.hpp"

namespace chirpd::dsp::cpu {

/// One frame's candidates. Past Rules::max_candidates it keeps the strongest, by the same steps as
/// the GPU, whatever the order in which threads add them.
class CandidateList {
 public:
  /// `storage` holds twice Rules::max_candidates.
  void reset(std::span<chirp::Candidate> storage, float threshold);

  [[nodiscard]] float threshold() const { return threshold_; }

  /// Adds the candidates among one trial's powers, which are padded. Threads may call it at once.
  void search(const chirp::Rules& rules, int trial, const float* power);

  /// Writes up to Rules::max_peaks peaks, and uses the list up.
  [[nodiscard]] chirp::FrameResult select(const chirp::Rules& rules,
                                          const chirp::FrameSelection& selection,
                                          chirp::Peak* peaks);

 private:
  void add(std::span<const chirp::Candidate> found);
  void keep_strongest();

  std::mutex mutex_;
  std::span<chirp::Candidate> storage_;
  std::vector<chirp::Rank> ranks_;
  std::size_t size_ = 0;
  std::uint32_t lost_ = 0;
  float threshold_ = 0;
  float cutoff_ = 0;
};

}  // namespace chirpd::dsp::cpu
