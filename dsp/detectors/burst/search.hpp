#pragma once

#include <cstdint>
#include <optional>

namespace chirpd::dsp {

struct DetectorKind;

struct BurstEstimate {
  double offset_hz = 0;  ///< The centre of its power.
  double freq_hz = 0;
  double bandwidth_hz = 0;  ///< With 99% of its power.
  double low_hz = 0;        ///< The edges of that band, which count like freq_hz.
  double high_hz = 0;
  bool clipped = false;
  bool truncated = false;  ///< By a start, a gap, an end or the band's edge.
  friend bool operator==(const BurstEstimate&, const BurstEstimate&) = default;
};

struct BurstSearch {
  std::int64_t fft_size = 1024;
  std::optional<double> max_gap_s{};  ///< Empty makes it follow from each signal's bandwidth.
  std::optional<double> occupancy_interval_s{};
  int occupancy_points = 128;

  using Estimate = BurstEstimate;
  [[nodiscard]] static DetectorKind kind();

  friend bool operator==(const BurstSearch&, const BurstSearch&) = default;
};

}  // namespace chirpd::dsp
