#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "dsp/core/findings.hpp"
#include "dsp/core/picture.hpp"
#include "io/stream/marks.hpp"
#include "io/stream/timestamp.hpp"

namespace chirpd::io {

struct DetectionEvent {
  dsp::Detection detection;
  double duration_s = 0;
  std::optional<Timestamp> time{};
  TimeSource time_source = TimeSource::sender;
  std::string snippet{};  ///< The name of its `.sigmf-meta`; empty if none is kept.
};

/// A `train` or a `packet`.
struct GroupEvent {
  dsp::Group group;
  double duration_s = 0;
  std::optional<Timestamp> time{};
};

struct OccupancyEvent {
  dsp::Occupancy occupancy;
  double duration_s = 0;
  std::optional<Timestamp> time{};
};

struct SpectrumEvent {
  dsp::Picture picture;
  std::optional<Timestamp> time{};
};

struct StartEvent {
  Start start;
  std::vector<std::pair<std::string, std::string>> settings;  ///< Names and values, as typed.
};

struct ClockEvent {
  std::int64_t sample = 0;
  double step_s = 0;
};

struct EndEvent {
  std::uint64_t samples = 0;  ///< Read so far.
};

/// The stream cannot search its current segment, or has failed.
struct ErrorEvent {
  std::int64_t sample = 0;
  std::string message;
};

/// What became of the messages whose headers gave one name as their `sender`.
struct Receipt {
  std::string sender;
  std::uint64_t taken = 0;
  std::uint64_t rejected = 0;
  std::string reason{};  ///< For the latest that was rejected.
};

/// One stream's totals since the start of the run.
struct Counters {
  std::uint64_t samples_received = 0;
  std::uint64_t samples_processed = 0;
  std::uint64_t samples_dropped = 0;  ///< For want of time or room, refused, or in a broken frame.
  std::uint64_t samples_unsearched = 0;  ///< In a run that was too short, or constant.
  std::uint64_t samples_constant = 0;    ///< The second kind alone.
  std::uint64_t samples_missing = 0;     ///< Never arrived.
  std::uint64_t samples_overdue = 0;     ///< Never arrived, to judge by the clock.
  std::uint64_t samples_nonfinite = 0;
  std::uint64_t samples_blanked = 0;
  std::uint64_t messages_rejected = 0;
  std::uint64_t packets_reordered = 0;
  std::uint64_t packets_repeated = 0;
  std::uint64_t packets_short = 0;
  std::uint64_t packets_foreign = 0;
  std::uint64_t packets_overflowed = 0;
  std::uint64_t detections = 0;
  std::uint64_t detections_suppressed = 0;
  double held_back_s = 0;
  std::optional<double> clock_offset_s{};  ///< The newest sample's arrival, minus its time.
  double buffer_fill = 0;                  ///< The unread share of the ring, from 0 to 1.
  std::uint64_t snippets_saved = 0;
  std::uint64_t snippets_lost = 0;
  double busy_s = 0;  ///< Spent searching.

  // These are as of the last second or so, and empty if nothing was there to measure.
  std::optional<double> load{};       ///< Seconds spent for each second of signal.
  std::optional<double> latency_s{};  ///< The longest from a sample's arrival to its search's end.
  std::optional<double> noise_dbfs{};
  std::optional<double> clipped_share{};  ///< Of the values, those at full scale.

  std::vector<Receipt> receipts{};  ///< Of the latest senders that gave a name.

  /// The daemon's, for all streams.
  enum class Journal : std::uint8_t { off, ok, failing };
  Journal journal = Journal::off;
};

struct Event {
  /// Counters make a `health` event.
  using Body =
      std::variant<DetectionEvent, StartEvent, Gap, ClockEvent, dsp::Overflow, EndEvent, Stalled,
                   Resumed, ErrorEvent, Counters, SpectrumEvent, OccupancyEvent, GroupEvent>;

  std::string stream;
  std::uint64_t segment = 0;  ///< Counts the stream's `start` events from 1.
  std::uint64_t seq = 0;
  Body body;
};

/// Where a stream's events go, in order.
class EventSink {
 public:
  EventSink() = default;
  EventSink(const EventSink&) = delete;
  EventSink& operator=(const EventSink&) = delete;
  virtual ~EventSink() = default;

  virtual void publish(Event event) = 0;
};

}  // namespace chirpd::io
