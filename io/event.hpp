#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "dsp/findings.hpp"
#include "io/marks.hpp"
#include "io/timestamp.hpp"

namespace chirpd::io {

struct DetectionEvent {
  dsp::Detection detection;
  double duration_s = 0;
  std::optional<Timestamp> time{};
  TimeSource time_source = TimeSource::sender;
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

/// One stream's totals since the start of the run.
struct Counters {
  std::uint64_t samples_received = 0;
  std::uint64_t samples_processed = 0;
  std::uint64_t samples_dropped = 0;  ///< Received and not searched.
  std::uint64_t samples_missing = 0;  ///< Never arrived.
  std::uint64_t samples_nonfinite = 0;
  std::uint64_t messages_rejected = 0;
  std::uint64_t detections = 0;
  double held_back_s = 0;
  std::optional<double> clock_offset_s{};  ///< The newest sample's arrival, minus its time.
  double buffer_fill = 0;                  ///< The unread share of the ring, from 0 to 1.
};

struct Event {
  /// Counters make a `health` event.
  using Body = std::variant<DetectionEvent, StartEvent, Gap, ClockEvent, dsp::Overflow, EndEvent,
                            Stalled, Resumed, ErrorEvent, Counters>;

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
