#pragma once

#include <cstdint>

namespace chirpd::dsp {

/// When a radar takes its samples: at the sample rate within a pulse, with silence after each pulse
/// and after each frame.
struct Cadence {
  int pulses = 1;
  int pulse_samples = 1;
  double pulse_period_s = 0;
  double frame_period_s = 0;

  /// Where a sample lies, counted from one that starts a frame.
  struct Place {
    std::int64_t frame = 0;  ///< The only part that may be negative.
    std::int64_t pulse = 0;
    std::int64_t sample = 0;
  };

  [[nodiscard]] std::int64_t frame_samples() const { return std::int64_t{pulses} * pulse_samples; }

  [[nodiscard]] double samples_per_s() const {
    return static_cast<double>(frame_samples()) / frame_period_s;
  }

  [[nodiscard]] Place place(std::int64_t sample) const {
    const std::int64_t frame = sample / frame_samples() - (sample % frame_samples() < 0 ? 1 : 0);
    const std::int64_t rest = sample - frame * frame_samples();
    return {frame, rest / pulse_samples, rest % pulse_samples};
  }

  /// From a frame's start to the sample this many after it.
  [[nodiscard]] double seconds(std::int64_t samples, double sample_rate_hz) const {
    const Place at = place(samples);
    return static_cast<double>(at.frame) * frame_period_s +
           static_cast<double>(at.pulse) * pulse_period_s +
           static_cast<double>(at.sample) / sample_rate_hz;
  }
  friend bool operator==(const Cadence&, const Cadence&) = default;
};

}  // namespace chirpd::dsp
