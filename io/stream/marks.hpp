#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <variant>

#include "dsp/core/input.hpp"
#include "io/stream/timestamp.hpp"

// What travels between a stream's samples, in order with them, from its source to its pipeline.
namespace chirpd::io {

enum class TimeSource : std::uint8_t { sender, file, arrival };

/// Ties one sample to a time. Later samples count from it.
struct Anchor {
  std::int64_t sample = 0;
  std::optional<Timestamp> time{};  ///< Empty if the time is unknown from here on.
  TimeSource source = TimeSource::sender;
  std::optional<double> step_s{};  ///< Set if the earlier anchor gave this sample another time.
  std::int64_t frame_start = 0;    ///< With a Cadence, a sample at which a frame starts.

  /// Empty if the time is unknown.
  [[nodiscard]] std::optional<Timestamp> time_of(std::int64_t other, double sample_rate_hz,
                                                 const std::optional<dsp::Cadence>& cadence) const {
    if (!time || other == sample) return time;
    if (!cadence) return advance(*time, other - sample, sample_rate_hz);
    return advance(*time, sample - frame_start, other - frame_start, sample_rate_hz, *cadence);
  }
  friend bool operator==(const Anchor&, const Anchor&) = default;
};

/// Opens a segment, whose first sample is `anchor.sample`. It comes before any sample.
struct Start {
  /// Where several apply, the earliest in this list is given.
  enum class Cause : std::uint8_t { first, restart, format, rate, retune, settings };
  Cause cause = Cause::first;
  dsp::Input layout;
  Anchor anchor;
  std::optional<dsp::Cadence> cadence{};  ///< For a radar's samples.
  friend bool operator==(const Start&, const Start&) = default;
};

/// Samples that were not searched.
struct Gap {
  enum class Cause : std::uint8_t {
    sender,     ///< They never arrived.
    reconnect,  ///< They never arrived, and the connection changed meanwhile.
    overload,   ///< They arrived, and there was no room or time for them.
    refused,    ///< They arrived in a layout that the detector cannot search.
    radio,      ///< The radio lost them.
  };
  Cause cause = Cause::sender;
  std::int64_t sample = 0;
  std::optional<std::int64_t> samples{};  ///< If unknown, the index runs on with no jump.
  friend bool operator==(const Gap&, const Gap&) = default;
};

struct End {
  friend bool operator==(const End&, const End&) = default;
};
struct Stalled {
  friend bool operator==(const Stalled&, const Stalled&) = default;
};
/// The sender has gone without an End. No event says so, since it may be back.
struct Left {
  friend bool operator==(const Left&, const Left&) = default;
};

struct Resumed {
  friend bool operator==(const Resumed&, const Resumed&) = default;
};

/// The sender starts one of a radar's frames at this sample: the next one, or one within the gap
/// just before. Only a source with a Cadence has these.
struct FrameStart {
  std::int64_t sample = 0;
  friend bool operator==(const FrameStart&, const FrameStart&) = default;
};

using Mark = std::variant<Start, Gap, Anchor, End, Stalled, Left, Resumed, FrameStart>;

/// Takes a stream's marks and samples, in order.
class SampleSink {
 public:
  SampleSink() = default;
  SampleSink(const SampleSink&) = delete;
  SampleSink& operator=(const SampleSink&) = delete;
  virtual ~SampleSink() = default;

  virtual void mark(const Mark& mark) = 0;

  /// A mark only ever falls between two samples.
  virtual void samples(std::span<const std::byte> bytes) = 0;
};

}  // namespace chirpd::io
