#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "dsp/core/groups.hpp"
#include "dsp/core/input.hpp"
#include "dsp/detectors/registry.hpp"

namespace chirpd::dsp {

inline constexpr std::size_t kMaxIgnoredBands = 1024;

struct Threshold {
  enum class Kind : std::uint8_t {
    false_alarm_rate,  ///< False detections per second of signal, over the whole search.
    pfa,               ///< Probability per cell.
    sigma,
    snr_db,
  };
  Kind kind = Kind::false_alarm_rate;
  double value = 1.0 / 3600;
  friend bool operator==(const Threshold&, const Threshold&) = default;
};

/// Which tracks become detections, and how often.
struct Reporting {
  double interval_s = 1;
  double max_events_per_s = 10000;
  std::optional<double> min_duration_s;
  std::optional<double> max_duration_s;
  std::optional<double> min_chirp_rate_hz_s;  ///< Compared with the rate's magnitude.
  std::optional<double> min_bandwidth_hz{};
  std::optional<double> max_bandwidth_hz{};
  Grouping groups{};
  double object_gap_m = 1;
  friend bool operator==(const Reporting&, const Reporting&) = default;
};

/// Everything that decides which detections a stream of samples gives.
struct Search {
  Input input;
  Threshold threshold;
  Reporting reporting;
  std::vector<Band> ignore;
  DetectorSearch detector;
  friend bool operator==(const Search&, const Search&) = default;
};

}  // namespace chirpd::dsp
