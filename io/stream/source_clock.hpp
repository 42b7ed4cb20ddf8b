#pragma once

#include <cstdint>
#include <optional>

#include "io/stream/marks.hpp"
#include "io/stream/timestamp.hpp"

namespace chirpd::io {

/// Whose word is taken for the time.
enum class ClockMode : std::uint8_t {
  automatic,  ///< The sender's if it is plausible, and else arrival.
  sender,
  arrival,
  file,  ///< As `sender`, for a recording.
};

/// When a message came.
struct Arrival {
  Timestamp time;
  bool held_back = false;  ///< It may have waited on our account, so its arrival says little.
};

inline constexpr double kMaxArrivalStrayS = 0.1;

/// A smaller correction is applied and not announced: many senders round to a microsecond.
inline constexpr double kSmallestClockStepS = 2e-6;

/// A sender may step the clock with every message, and that must not crowd out detections. Past
/// this many steps at once, or for each second of signal, they are added up and announced as one.
inline constexpr double kMaxClockStepsPerS = 100;

/// Decides which times become a source's anchors.
class SourceClock {
 public:
  explicit SourceClock(ClockMode mode, const std::optional<dsp::Cadence>& cadence = {})
      : mode_(mode), cadence_(cadence) {}

  /// Changes the settings from `sample` on. Another mode forgets the time.
  void change(std::int64_t sample, ClockMode mode, const std::optional<dsp::Cadence>& cadence,
              std::int64_t frame_start);

  /// Forgets the anchor. A radar's frames start anew at `sample`.
  void restart(std::int64_t sample = 0);

  /// A radar's frame starts at `sample`. If that cuts one short, it starts when the next was due.
  void align_frames(std::int64_t sample);

  /// The anchor no longer holds, since an unknown number of samples was lost.
  void doubt() { doubted_ = true; }

  /// Samples from `sample` on come at this rate.
  void set_rate(std::int64_t sample, double sample_rate_hz);

  /// The sender gives `sample` this time.
  void told(std::int64_t sample, Timestamp time);

  /// The samples from `first` up to `end` have arrived; the last of them has only just been taken.
  void arrived(std::int64_t first, std::int64_t end, const Arrival& arrival);

  /// The anchor for `sample` and on, if it has changed since it was last taken.
  [[nodiscard]] std::optional<Anchor> take_change(std::int64_t sample);

  /// The anchor for a segment that starts at `sample`.
  [[nodiscard]] Anchor take_start(std::int64_t sample);

  [[nodiscard]] std::optional<Timestamp> time_of(std::int64_t sample) const;

  /// When the samples up to `end` had all been taken: for a radar, before any silence after them.
  [[nodiscard]] std::optional<Timestamp> taken_by(std::int64_t end) const;

 private:
  [[nodiscard]] TimeSource own_source() const;
  [[nodiscard]] bool may_announce(std::int64_t sample);
  void set(std::int64_t sample, std::optional<Timestamp> time, TimeSource source);

  ClockMode mode_;
  std::optional<dsp::Cadence> cadence_;
  double sample_rate_hz_ = 0;
  Anchor anchor_{.source = own_source()};
  bool changed_ = false;
  bool doubted_ = false;
  double allowance_ = kMaxClockStepsPerS;  ///< Steps that may be announced, as of `refilled_at_`.
  std::int64_t refilled_at_ = 0;
};

}  // namespace chirpd::io
