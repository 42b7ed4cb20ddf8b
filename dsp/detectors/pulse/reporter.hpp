#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dsp/core/findings.hpp"
#include "dsp/detectors/pulse/sighting.hpp"

namespace chirpd::dsp::pulse {

/// Makes tracks of sightings: joins the pieces of a long pulse, reports it every report-interval,
/// and applies the limits on duration.
class Reporter {
 public:
  /// Keeps the references. `next_track` numbers the tracks.
  Reporter(const PulseDesign& design, const Search& search, std::uint64_t& next_track)
      : design_(design), search_(search), next_track_(next_track) {}

  /// One block's sightings. Unless `patient`, an open track that none of them continues has ended.
  /// Only `searched` is reported, and `origin` is the index of position 0.
  void add(std::span<const Sighting> sightings, bool patient, Span searched, std::int64_t origin,
           std::vector<Detection>& out);

 private:
  struct Track {
    std::uint64_t id = 0;  ///< 0 until its first report.
    std::int64_t start = 0;
    Sighting unreported;  ///< The strongest piece since the last report, with the span of them all.
  };
  void report(Track& track, bool final, Span searched, std::int64_t origin,
              std::vector<Detection>& out);

  const PulseDesign& design_;
  const Search& search_;
  std::uint64_t& next_track_;
  std::array<std::optional<Track>, kLanes> open_;
};

}  // namespace chirpd::dsp::pulse
