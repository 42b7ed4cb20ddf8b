#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dsp/core/backend.hpp"
#include "tools/bench/timing.hpp"

namespace chirpd::bench {

/// The detector's result beside the fastest baseline's.
class Report {
 public:
  /// The detector's result comes first. Keeps the reference to `benchmark`.
  Report(std::string_view workload, const Benchmark& benchmark, dsp::Backend backend,
         const std::vector<Result>& results);

  /// Whether both found every signal and nothing else.
  [[nodiscard]] bool correct() const;
  [[nodiscard]] std::string text() const;
  /// One line.
  [[nodiscard]] std::string json() const;

 private:
  std::string workload_;
  const Benchmark& benchmark_;
  dsp::Backend backend_;
  Result ours_;
  std::optional<Result> baseline_;
};

}  // namespace chirpd::bench
