#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "dsp/detector.hpp"
#include "io/stream/timestamp.hpp"
#include "tools/chirpctl/plot/occupancy_figure.hpp"
#include "tools/chirpctl/plot/request.hpp"

namespace chirpd::chirpctl::plot {

/// A position counts samples from the recording's first, with those that were lost. Where the index
/// starts again the position runs on, to the next frame of a radar.
struct Span {
  std::int64_t first = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t size() const { return end - first; }
};

/// Samples with no break among them.
struct Run : Span {
  double center_freq_hz = 0;
};

/// What a first reading of the recording finds. Its size does not grow with the recording's.
struct Survey {
  static constexpr std::size_t kMaxDetections = 20'000;
  static constexpr std::size_t kMaxGroups = 100'000;

  /// Searches as chirpctl scan does. Throws config::Error if what is asked for is not there.
  Survey(const Request& asked, const config::StreamSettings& settings, const dsp::Backend& chosen);

  /// Reads the recording again, and passes on the whole samples within `part`.
  void read(
      Span part,
      const std::function<void(std::int64_t position, std::span<const std::byte>)>& take) const;

  [[nodiscard]] const dsp::Input& input() const { return search.input; }
  [[nodiscard]] const dsp::RangeDopplerSearch* radar() const {
    return std::get_if<dsp::RangeDopplerSearch>(&search.detector);
  }
  /// A radar's time is that of whole frames.
  [[nodiscard]] double seconds(std::int64_t position) const;
  [[nodiscard]] const Run& run_at(std::int64_t position) const;

  const Request& request;
  const config::StreamSettings& stream;
  dsp::Backend backend;
  dsp::Search search;
  dsp::Plan plan;
  std::optional<io::Timestamp> start_time;
  Span span;              ///< What was asked for, as far as the recording has it.
  std::vector<Run> runs;  ///< Those that reach into it; one at least.
  /// In order of time, with positions for `sample`. Of too many, the strongest.
  std::vector<dsp::Detection> detections;
  /// Their last reports, likewise, or for a view from above all. Of too many, the first.
  std::vector<dsp::Group> groups;
  OccupancyLog occupancy;  ///< If that is what is drawn.
  std::uint64_t detection_count = 0;
  std::uint64_t suppressed = 0;         ///< By max-events.
  std::optional<dsp::Detection> event;  ///< The one asked for.
};

}  // namespace chirpd::chirpctl::plot
