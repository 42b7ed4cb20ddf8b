#include "config/consistency.hpp"

#include <fmt/core.h>

#include <utility>

#include "config/quantity.hpp"
#include "config/text.hpp"

namespace chirpd::config {
namespace {

std::string_view endpoint_name(const SourceSettings& source) {
  return source.bind ? "listen" : "input";
}

/// The first setting in which two radars differ. With no silence between frames, each stream may
/// cut the pulses into frames of its own.
std::string_view difference(const RadarTiming& a, const RadarTiming& b) {
  const auto unbroken = [](const RadarTiming& t) {
    return t.frame_period_s == t.pulses * t.pulse_period_s;
  };
  if (a.pulse_samples != b.pulse_samples) return "pulse-samples";
  if (a.pulse_period_s != b.pulse_period_s) return "pulse-period";
  if (a == b || (unbroken(a) && unbroken(b))) return {};
  return a.pulses != b.pulses ? "pulses" : "frame-period";
}

/// The first setting in which two sources differ; empty if there is none.
std::string_view difference(const SourceSettings& a, const SourceSettings& b) {
  if (a.bind != b.bind) return endpoint_name(b);
  if (a.socket != b.socket) return "socket";
  if (a.framing != b.framing) return "framing";
  if (a.key != b.key) return "key";
  if (a.item_bytes != b.item_bytes) return "item-size";
  if (a.tuning.gain_db != b.tuning.gain_db) return "gain";
  if (a.tuning.ppm != b.tuning.ppm) return "ppm";
  if (a.tuning.antenna != b.tuning.antenna) return "antenna";
  if (a.tuning.direct_sampling != b.tuning.direct_sampling) return "direct-sampling";
  if (a.tuning.bias_tee != b.tuning.bias_tee) return "bias-tee";
  if (a.tuning.driver_settings != b.tuning.driver_settings) return "driver-settings";
  if (a.server_key != b.server_key) return "server-key";
  if (a.clock != b.clock) return "clock";
  if (a.samples.format != b.samples.format) return "format";
  if (a.samples.sample_rate_hz != b.samples.sample_rate_hz) return "sample-rate";
  if (a.samples.center_freq_hz != b.samples.center_freq_hz) return "center-freq";
  if (a.samples.channels != b.samples.channels) return "channels";
  if (a.buffer_bytes != b.buffer_bytes) return "buffer";
  if (a.max_message_bytes != b.max_message_bytes) return "max-message";
  if (a.when_full != b.when_full) return "when-full";
  if (a.stall_timeout_s != b.stall_timeout_s) return "stall-timeout";
  return a.radar && b.radar ? difference(*a.radar, *b.radar) : "";
}

void check_shared_source(const StreamSettings& first, const StreamSettings& second) {
  if (first.source.endpoint != second.source.endpoint) return;
  const std::string_view name = difference(first.source, second.source);
  if (name.empty()) return;
  const Origins& origins = second.origins.by_name.contains(name) ? second.origins : first.origins;
  throw origins.locate(
      name, fmt::format("{} differs between streams {} and {}, which share the source {}.\n  Set "
                        "it above the first section, or give each stream an endpoint of its own.",
                        name, first.name, second.name, printable(first.source.endpoint)));
}

}  // namespace

void check_durations(const StreamSettings& stream) {
  const auto& least = stream.reporting.min_duration_s;
  const auto& most = stream.reporting.max_duration_s;
  if (least && most && *least > *most) {
    throw stream.origins.locate(
        "min-duration",
        fmt::format("min-duration {} is above max-duration {}, so nothing could be reported.",
                    format_quantity(*least, Unit::seconds), format_quantity(*most, Unit::seconds)));
  }
}

void check_radar(const StreamSettings& stream) {
  const auto* radar = std::get_if<dsp::RangeDopplerSearch>(&stream.detector);
  if (radar == nullptr) return;
  std::string missing;
  const auto need = [&](bool given, std::string_view name) {
    if (!given) missing.append(missing.empty() ? "" : ", ").append(name);
  };
  need(radar->pulses > 0, "pulses");
  need(radar->pulse_samples > 0, "pulse-samples");
  need(radar->pulse_period_s > 0, "pulse-period");
  need(radar->slope_hz_s || radar->waveform, "slope (FMCW) or waveform (pulsed)");
  if (missing.empty()) return;
  throw stream.origins.locate("detector", fmt::format("detector range-doppler needs {}.", missing));
}

void check_sockets(const Settings& settings) {
  using Named = std::pair<std::string_view, std::string_view>;
  const auto check_apart = [](const Origins& origins, Named a, Named b) {
    if (a.second != b.second || a.second.empty()) return;
    if (!origins.by_name.contains(a.first)) std::swap(a, b);
    throw origins.locate(a.first, fmt::format("{} and {} are both {}. Each needs its own endpoint.",
                                              a.first, b.first, printable(a.second)));
  };
  const Named publish{"publish", settings.publish};
  const Named control{"control", settings.control};
  const Named pmt{"publish-pmt", settings.publish_pmt};
  check_apart(settings.origins, publish, control);
  check_apart(settings.origins, pmt, publish);
  check_apart(settings.origins, pmt, control);
  for (auto stream = settings.streams.begin(); stream != settings.streams.end(); ++stream) {
    const Named source{endpoint_name(stream->source), stream->source.endpoint};
    check_apart(stream->origins, source, publish);
    check_apart(stream->origins, source, control);
    check_apart(stream->origins, source, pmt);
    for (auto earlier = settings.streams.begin(); earlier != stream; ++earlier) {
      check_shared_source(*earlier, *stream);
    }
  }
}

}  // namespace chirpd::config
