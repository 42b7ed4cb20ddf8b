#pragma once

#include <cstdint>
#include <unordered_set>
#include <vector>

#include "dsp/detector.hpp"
#include "dsp/stages/stage.hpp"

namespace chirpd::dsp {

/// A stage that adds groups to the detections, which it passes on as they are.
class Grouper : public Stage {
 public:
  void pass(Findings& findings, const Progress& progress) final;

 protected:
  Grouper(const Search& search, const Plan& plan);

  /// Gets each track that has only one report. Those that fall due together come in order of time.
  virtual void add(const Detection& detection) = 0;
  /// Appends the reports that are due, and at a break the last of every group.
  virtual void report(bool at_break, Findings& out) = 0;

  /// Whether every detection that ends by this sample has come.
  [[nodiscard]] bool is_past(double sample) const {
    return sample + latency_ < static_cast<double>(now_);
  }
  /// Whether a group that has grown by so many samples since its last report has another.
  [[nodiscard]] bool is_due(double samples) const { return samples >= interval_; }

 private:
  double latency_;   ///< In samples,
  double interval_;  ///< as is this.
  /// The detector has searched at least up to here.
  std::int64_t now_ = 0;
  std::unordered_set<std::uint64_t> long_tracks_;
  std::vector<const Detection*> whole_;
};

}  // namespace chirpd::dsp
