#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tools/bench/race.hpp"

namespace chirpd::bench {

/// The detector's result beside the fastest baseline's.
class Report {
 public:
  /// The detector's result comes first.
  Report(const ChirpWorkload& workload, dsp::Backend backend, const std::vector<Result>& results);

  /// Whether both found every signal and nothing else.
  [[nodiscard]] bool correct() const;
  [[nodiscard]] std::string text() const;
  /// One line.
  [[nodiscard]] std::string json() const;

 private:
  int bins_;
  int trials_;
  dsp::Backend backend_;
  Result ours_;
  std::optional<Result> baseline_;
};

}  // namespace chirpd::bench
