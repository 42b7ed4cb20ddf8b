#include "daemon/stream_status.hpp"

#include <fmt/format.h>

#include "config/quantity.hpp"
#include "io/event_json.hpp"

namespace chirpd::daemon {

std::optional<std::string> StreamStatus::follow(const io::Event& event) {
  segment = event.segment;
  seq = event.seq;
  if (const auto* started = std::get_if<io::StartEvent>(&event.body)) {
    state = "running";
    error.reset();
    const io::Layout& layout = started->start.layout;
    return fmt::format("start ({}): {} at {}, centred on {}", io::to_string(started->start.cause),
                       dsp::to_string(layout.format),
                       config::format_quantity(layout.sample_rate_hz, config::Unit::sample_rate),
                       config::format_quantity(layout.center_freq_hz, config::Unit::hertz));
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
  counters = latest;
  if (state == "ended" && latest.samples_received > samples_at_end_) state = "running";
}

}  // namespace chirpd::daemon
