#pragma once

#include <span>
#include <vector>

#include "dsp/detectors/pulse/cells.hpp"

namespace chirpd::dsp::pulse {

/// Puts a batch's triggers in order of block, level and start, and keeps one of each cluster. A
/// busy band fills nearly every group, so this takes a few operations for each and no comparison
/// sort.
class TriggerClusters {
 public:
  /// Keeps the reference.
  explicit TriggerClusters(const Cells& cells) : cells_(cells) {}

  /// The most samples that one cluster spans.
  static constexpr int kSpan = 256;

  /// The strongest of each cluster, until the next call.
  [[nodiscard]] std::span<const Trigger> operator()(std::span<const Trigger> triggers, int blocks);

 private:
  void add_block(std::span<const Trigger> triggers, std::span<const int> own);

  const Cells& cells_;
  std::vector<int> ends_;      ///< Of each block's part of the next.
  std::vector<int> by_block_;  ///< Indices of triggers.
  std::vector<const Trigger*> slots_;
  std::vector<Trigger> leaders_;
};

}  // namespace chirpd::dsp::pulse
