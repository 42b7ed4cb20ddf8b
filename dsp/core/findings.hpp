#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

#include "dsp/core/groups.hpp"
#include "dsp/detectors/registry.hpp"

namespace chirpd::dsp {

/// One report of a track. It spans only the samples since the track's previous report.
struct Detection {
  std::uint64_t track = 0;
  bool final = false;
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  double snr_db = 0;
  double sigma = 0;
  double power_dbfs = 0;
  Estimate estimate;
  friend bool operator==(const Detection&, const Detection&) = default;
};

/// What a limit kept back within a span of samples.
struct Overflow {
  enum class Cause : std::uint8_t {
    max_events,    ///< `suppressed` counts reports.
    candidates,    ///< A frame had more peaks than its list holds; `suppressed` counts the weakest.
    broken_frame,  ///< Part of a radar's frame, which was not searched; `suppressed` counts its
                   ///< samples.
  };
  Cause cause = Cause::max_events;
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  std::uint64_t suppressed = 0;
  friend bool operator==(const Overflow&, const Overflow&) = default;
};

/// How busy equal parts of the band were within a span of samples, from the lowest frequency up.
struct Occupancy {
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  double low_hz = 0;
  double high_hz = 0;
  std::vector<float> duty{};        ///< The share of a part that transmissions covered.
  std::vector<float> power_dbfs{};  ///< All that it held, on average.
  std::vector<float> floor_dbfs{};  ///< Its noise alone.
  friend bool operator==(const Occupancy&, const Occupancy&) = default;
};

using Finding = std::variant<Detection, Overflow, Group, Occupancy>;
using Findings = std::vector<Finding>;

/// One frame's spectrum in a few points, from the lowest frequency up. Each keeps its bins' peak.
struct Spectrum {
  std::int64_t sample = 0;
  double low_hz = 0;
  double high_hz = 0;
  std::vector<float> power_dbfs;
  std::vector<float> floor_dbfs;
};

}  // namespace chirpd::dsp
