#include "daemon/control/stream_status.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include "dsp/core/settings/quantity.hpp"
#include "io/events/event_json.hpp"

namespace chirpd::daemon {
namespace {

constexpr std::size_t kRecentSeconds = 5;

/// An odd broken frame or short run is no trouble.
constexpr double kTolerableShare = 0.01;

}  // namespace

std::optional<std::string> StreamStatus::follow(const io::Event& event) {
  segment = event.segment;
  seq = event.seq;
  if (const auto* started = std::get_if<io::StartEvent>(&event.body)) {
    state = "running";
    error.reset();
    const dsp::Input& layout = started->start.layout;
    return fmt::format("start ({}): {} at {}, centred on {}", io::to_string(started->start.cause),
                       dsp::to_string(layout.format),
                       dsp::format_quantity(layout.sample_rate_hz, dsp::Unit::sample_rate),
                       dsp::format_quantity(layout.center_freq_hz, dsp::Unit::hertz));
  }
  if (const auto* gap = std::get_if<io::Gap>(&event.body)) {
    return fmt::format("gap ({}): {} samples from sample {}", io::to_string(gap->cause),
                       gap->samples ? fmt::to_string(*gap->samples) : "an unknown number of",
                       gap->sample);
  }
  if (const auto* end = std::get_if<io::EndEvent>(&event.body)) {
    state = "ended";
    samples_at_end_ = end->samples;
    return fmt::format("end, after {} samples", end->samples);
  }
  if (const auto* failure = std::get_if<io::ErrorEvent>(&event.body)) {
    error = failure->message;
    return error;
  }
  if (std::holds_alternative<io::Stalled>(event.body)) {
    state = "stalled";
    return "stalled: the samples have stopped coming";
  }
  if (std::holds_alternative<io::Resumed>(event.body)) {
    state = "running";
    return "resumed";
  }
  return std::nullopt;
}

void StreamStatus::update(const io::Counters& latest) {
  // A stream that moves to another endpoint counts anew.
  if (latest.samples_received < counters.samples_received ||
      latest.messages_rejected < counters.messages_rejected) {
    recent_.assign(1, {});
  }
  counters = latest;
  if (state == "ended" && latest.samples_received > samples_at_end_) state = "running";
}

void StreamStatus::remember() {
  recent_.push_back(counters);
  if (recent_.size() > kRecentSeconds) recent_.pop_front();
}

std::optional<std::string> StreamStatus::neglect() const {
  using C = io::Counters;
  const auto lately = [&](auto count) -> std::uint64_t {
    const std::uint64_t now = std::invoke(count, counters);
    return now - std::min(now, std::invoke(count, recent_.front()));
  };
  const std::uint64_t processed = lately(&C::samples_processed);
  const double few = kTolerableShare * static_cast<double>(processed);
  const std::uint64_t too_short =
      lately([](const C& c) { return c.samples_unsearched - c.samples_constant; });
  if (static_cast<double>(too_short) > few)
    return fmt::format("{} samples were lately not searched, in runs shorter than a frame",
                       too_short);
  if (const std::uint64_t dropped = lately(&C::samples_dropped); static_cast<double>(dropped) > few)
    return fmt::format("{} samples were lately dropped", dropped);
  // A squelch gives constant samples between signals, and a stray sender is rightly rejected. So
  // these two count only while nothing at all has been searched.
  if (processed > 0) return std::nullopt;
  if (lately(&C::samples_constant) > 0) return "the samples are constant, and are not searched";
  if (lately(&C::messages_rejected) > 0) return "every message is rejected; the log says why";
  return std::nullopt;
}

}  // namespace chirpd::daemon
