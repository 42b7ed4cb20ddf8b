#pragma once

#include <cstdint>
#include <vector>

#include "dsp/detectors/pulse/incoherent/interference.hpp"
#include "dsp/detectors/pulse/incoherent/sifter.hpp"

namespace chirpd::dsp::incoherent {

/// From a back end's powers to pulses, a block at a time. It holds all that a retune forgets.
class BlockSearch {
 public:
  /// Keeps the references.
  BlockSearch(const Design& design, Engine& engine);

  /// Block 0 starts a run, which has `slices` so far. Appends the pulses that are now settled: all,
  /// after the `last` block. Returns the count of candidates that it had no room for.
  std::uint64_t search(std::int64_t block, std::int64_t slices, bool last, std::vector<Pulse>& out);

  /// Of a channel; 0 before it is known.
  [[nodiscard]] double mean_power() const { return bad_channels_.mean_power(); }

 private:
  void start_run();
  void judge_channels(std::int64_t first_slice, std::int64_t slices);
  void condition(std::int64_t block, std::int64_t slices);
  /// Into `hits_`, in order. Returns whether the parts were trimmed well.
  bool take_hits();
  void find_blips(std::int64_t block);
  void gate_whole_band(const Tier& tier, int chunk, const Groups& in);
  void search_chunk(const Tier& tier, int chunk, std::int64_t block);
  void add_peaks(const Tier& tier, int chunk, std::int64_t block);

  const Design& design_;
  Engine& engine_;
  const Arrays& arrays_;
  Noise noise_;
  BadChannels bad_channels_;
  ZeroDm zero_dm_;
  Residuals residuals_;
  Sifter sifter_;
  std::int64_t measured_ = 0;  ///< Slices.
  std::int64_t written_;       ///< Blocks since the rings were cleared.
  std::vector<Grade> grades_;
  std::vector<Suspect> suspects_;
  std::vector<Common> commons_;
  std::vector<Gate> gates_;
  std::vector<Probe> probes_;
  std::vector<Hit> hits_;
  std::vector<Candidate> candidates_;
};

}  // namespace chirpd::dsp::incoherent
