#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dsp/core/findings.hpp"
#include "dsp/detectors/pulse/sighting.hpp"
#include "dsp/stages/stages.hpp"

namespace chirpd::dsp::pulse {

/// Makes tracks of sightings: joins the pieces of a long pulse, and reports it when it is due.
class Reporter {
 public:
  /// Keeps the references.
  Reporter(const PulseDesign& design, const Search& search, Stages& stages)
      : design_(design), search_(search), stages_(stages) {}

  /// One block's sightings. Unless `patient`, an open track that none of them continues has ended.
  /// Only `searched` is reported, and `origin` is the index of position 0.
  void add(std::span<const Sighting> sightings, bool patient, Span searched, std::int64_t origin);

 private:
  struct Track {
    std::uint64_t id = 0;  ///< 0 until its first report.
    std::int64_t start = 0;
    Sighting unreported;  ///< The strongest piece since the last report, with the span of them all.
  };
  void report(Track& track, bool final, Span searched, std::int64_t origin);

  const PulseDesign& design_;
  const Search& search_;
  Stages& stages_;
  std::array<std::optional<Track>, kLanes + kMostCarriers> open_;
};

/// The limiter takes the strongest first, but a train is read in order of time.
void sort_by_time(std::span<Finding> findings);

}  // namespace chirpd::dsp::pulse
