#pragma once

#include <deque>
#include <vector>

#include "dsp/stages/groups/grouper.hpp"
#include "dsp/stages/groups/interval_search.hpp"

namespace chirpd::dsp {

/// Sorts pulses into emitters. Each train takes the pulses that it expects. The others wait in a
/// pool, where those of like width and frequency are searched for a pattern.
class TrainGrouper final : public Grouper {
 public:
  TrainGrouper(const Search& search, const Plan& plan);

 private:
  /// Times are in samples since `origin_`.
  struct Pulse {
    double time = 0;
    double width = 0;
    double offset_hz = 0;
    double snr_db = 0;
    std::uint64_t track = 0;
  };

  struct Emitter {
    Pulse first;
    Pulse mean;  ///< With the time of its last pulse.
    std::uint64_t count = 1;
    std::vector<double> intervals;
    std::vector<double> weights;  ///< The measurements behind each.
    std::size_t next = 0;         ///< The interval that follows its last pulse.
    double tolerance = 0;
    double squares = 0;  ///< Of the errors of single intervals,
    double errors = 0;   ///< and their number.
    double reported_to = 0;

    [[nodiscard]] double period() const;
    /// When it has missed so many pulses that it has stopped.
    [[nodiscard]] double deadline() const;
  };

  struct Match {
    double cost = 0;
    int steps = 0;  ///< Intervals since the emitter's last pulse. 0 for no match.
    double error = 0;
  };

  void add(const Detection& detection) override;
  void report(bool at_break, Findings& out) override;

  [[nodiscard]] bool are_alike(const Pulse& a, const Pulse& b) const;
  [[nodiscard]] Match match(const Emitter& emitter, const Pulse& pulse) const;
  void take(Emitter& emitter, const Pulse& pulse, const Match& match) const;
  bool search_from(std::size_t last, bool at_break);
  [[nodiscard]] Group group_of(const Emitter& emitter, bool final) const;

  double sample_rate_hz_;
  double center_freq_hz_ = 0;
  double bin_hz_;
  double least_error_;  ///< Of a time.
  std::optional<std::int64_t> origin_;
  std::vector<Emitter> emitters_;
  std::deque<Pulse> pool_;  ///< In order of time.
  std::uint64_t pooled_ = 0;
  std::vector<std::size_t> alike_;
  std::vector<double> times_;
};

}  // namespace chirpd::dsp
