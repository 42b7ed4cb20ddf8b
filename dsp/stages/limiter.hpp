#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "dsp/core/findings.hpp"
#include "dsp/core/search.hpp"
#include "dsp/stages/stage.hpp"

namespace chirpd::dsp {

/// Holds detections to `max-events` with a token bucket, and announces whatever a limit kept back.
/// Of the reports that fall due together, the highest sigma goes first.
class Limiter final : public Stage {
 public:
  Limiter(const Reporting& reporting, double samples_per_s);

  /// Overflows of `candidates` are gathered with its own.
  void pass(Findings& findings, const Progress& progress) override;

 private:
  /// Far less to sort than the report itself.
  struct Rank {
    double sigma;
    const Detection* report;
  };

  void gather(const Overflow& lost);

  std::vector<Rank> ranks_;
  Findings passed_;
  Findings summaries_;  ///< Groups and occupancy, which say most when detections are held back.
  double tokens_per_sample_;
  double capacity_;
  double tokens_;
  double announce_after_;  ///< Samples over which losses are gathered into one Overflow.
  std::set<std::uint64_t> open_tracks_;
  std::int64_t gathering_for_ = 0;
  std::array<std::optional<Overflow>, 2> losses_;  ///< By cause.
};

}  // namespace chirpd::dsp
