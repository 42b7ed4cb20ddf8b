#pragma once

#include <cstdint>
#include <optional>
#include <variant>
#include <vector>

namespace chirpd::dsp {

/// The pulses of one emitter.
struct Train {
  std::uint64_t count = 0;
  std::vector<double> intervals_s;  ///< One cycle of its pattern.
  double period_s = 0;              ///< Their mean.
  double jitter_s = 0;              ///< The RMS error of an interval.
  double width_s = 0;
  double offset_hz = 0;
  double freq_hz = 0;
  double snr_db = 0;
  friend bool operator==(const Train&, const Train&) = default;
};

/// The chirps of one LoRa transmission.
struct Packet {
  int spreading_factor = 0;
  double bandwidth_hz = 0;  ///< The standard's value.
  double offset_hz = 0;
  double freq_hz = 0;
  double snr_db = 0;  ///< In its bandwidth.
  std::int64_t symbols = 0;
  friend bool operator==(const Packet&, const Packet&) = default;
};

/// Something that a radar follows, in one frame. Its sizes are those of an even spread of its
/// points.
struct Object {
  /// With an azimuth.
  struct Ground {
    double x_m = 0;
    double y_m = 0;
    double vx_m_s = 0;
    double vy_m_s = 0;
    double width_m = 0;
    double axis_deg = 0;  ///< Of its length, from y towards x.
    friend bool operator==(const Ground&, const Ground&) = default;
  };
  /// With an elevation.
  struct Upright {
    double z_m = 0;
    double vz_m_s = 0;
    double height_m = 0;
    friend bool operator==(const Upright&, const Upright&) = default;
  };

  std::int64_t frame = 0;
  std::int64_t first_sample = 0;  ///< Of the frame in which it was first seen.
  int points = 0;                 ///< 0 while it coasts.
  double snr_db = 0;              ///< Of its strongest point, when it last had any.
  double range_m = 0;
  double velocity_m_s = 0;  ///< Positive going away, and unfolded.
  double length_m = 0;
  std::optional<Ground> ground{};
  std::optional<Upright> upright{};
  friend bool operator==(const Object&, const Object&) = default;
};

/// One report of detections that belong together, with its totals so far. An object's spans its
/// frame.
struct Group {
  std::uint64_t name = 0;  ///< The number of its first track.
  bool final = false;
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  std::variant<Train, Packet, Object> facts;
  friend bool operator==(const Group&, const Group&) = default;
};

/// Which groups are looked for.
struct Grouping {
  bool trains = false;
  bool lora = false;
  bool objects = false;
  friend bool operator==(const Grouping&, const Grouping&) = default;
};

}  // namespace chirpd::dsp
