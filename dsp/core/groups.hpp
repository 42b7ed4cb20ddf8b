#pragma once

#include <cstdint>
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

/// One report of detections that belong together, with its totals so far.
struct Group {
  std::uint64_t name = 0;  ///< The number of its first track.
  bool final = false;
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  std::variant<Train, Packet> facts;
  friend bool operator==(const Group&, const Group&) = default;
};

/// Which groups are looked for.
struct Grouping {
  bool trains = false;
  bool lora = false;
  friend bool operator==(const Grouping&, const Grouping&) = default;
};

}  // namespace chirpd::dsp
