#include "daemon/control/metrics.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>
#include <optional>

#include "config/command_line.hpp"

namespace chirpd::daemon {
namespace {

struct Metric {
  std::string_view name;  ///< A counter's ends in `_total`.
  std::string_view help;
  std::optional<double> (*value)(const StreamStatus&);
};

template <auto Field>
std::optional<double> counter_of(const StreamStatus& stream) {
  const auto& value = stream.counters.*Field;
  if constexpr (std::is_integral_v<std::remove_cvref_t<decltype(value)>>) {
    return static_cast<double>(value);
  } else {
    return value;
  }
}

using C = io::Counters;
constexpr auto kStreamMetrics = std::to_array<Metric>({
    {"samples_received_total", "Samples that have arrived.", counter_of<&C::samples_received>},
    {"samples_processed_total", "Samples that were searched.", counter_of<&C::samples_processed>},
    {"samples_dropped_total", "Samples that arrived and were discarded.",
     counter_of<&C::samples_dropped>},
    {"samples_unsearched_total", "Samples in runs that were too short to search, or constant.",
     counter_of<&C::samples_unsearched>},
    {"samples_missing_total", "Samples that never arrived.", counter_of<&C::samples_missing>},
    {"samples_overdue_total", "Samples that never arrived, to judge by the clock.",
     counter_of<&C::samples_overdue>},
    {"samples_nonfinite_total", "Samples that held a NaN or an infinity.",
     counter_of<&C::samples_nonfinite>},
    {"samples_blanked_total", "Samples that a radar blanked as interference.",
     counter_of<&C::samples_blanked>},
    {"messages_rejected_total", "Messages that were refused whole.",
     counter_of<&C::messages_rejected>},
    {"packets_reordered_total", "UDP packets that came out of order, and were put in their place.",
     counter_of<&C::packets_reordered>},
    {"packets_repeated_total", "UDP packets that were left out as repeated, or as too late.",
     counter_of<&C::packets_repeated>},
    {"packets_short_total", "UDP packets that were cut short.", counter_of<&C::packets_short>},
    {"packets_foreign_total", "UDP packets of another sender, stream or protocol.",
     counter_of<&C::packets_foreign>},
    {"packets_overflowed_total", "UDP packets that the kernel dropped for want of room.",
     counter_of<&C::packets_overflowed>},
    {"detections_total", "Detection events.", counter_of<&C::detections>},
    {"detections_suppressed_total", "Detections that a limit kept back.",
     counter_of<&C::detections_suppressed>},
    {"snippets_saved_total", "Snippets that were written.", counter_of<&C::snippets_saved>},
    {"snippets_lost_total", "Snippets that could not be kept.", counter_of<&C::snippets_lost>},
    {"held_back_seconds_total", "Time for which the sender was held back.",
     counter_of<&C::held_back_s>},
    {"busy_seconds_total", "Time spent searching.", counter_of<&C::busy_s>},
    {"buffer_fill_ratio", "The unread share of the ring.", counter_of<&C::buffer_fill>},
    {"load_ratio", "Seconds spent for each second of signal.", counter_of<&C::load>},
    {"latency_seconds", "The longest time lately from a sample's arrival to the end of its search.",
     counter_of<&C::latency_s>},
    {"clock_offset_seconds", "The newest sample's arrival, minus its time.",
     counter_of<&C::clock_offset_s>},
    {"noise_floor_dbfs", "The power of noise in a sample, against full scale.",
     counter_of<&C::noise_dbfs>},
    {"clipped_ratio", "The share of values at full scale.", counter_of<&C::clipped_share>},
    {"stalled", "1 while the samples have stopped coming.",
     [](const StreamStatus& s) { return std::optional<double>(s.state == "stalled"); }},
    {"refused", "1 while the samples are of a kind that cannot be searched.",
     [](const StreamStatus& s) { return std::optional<double>(s.error.has_value()); }},
});

struct SinkMetric {
  std::string_view name;
  std::string_view help;
  std::uint64_t (*value)(const io::SinkStatus&);
};

constexpr auto kSinkMetrics = std::to_array<SinkMetric>({
    {"sink_delivered_total", "Events that a sink has delivered.",
     [](const io::SinkStatus& s) { return s.delivered; }},
    {"sink_lost_total", "Events that a sink will never deliver.",
     [](const io::SinkStatus& s) { return s.lost; }},
    {"sink_waiting", "Events that a sink has yet to deliver.",
     [](const io::SinkStatus& s) { return s.waiting; }},
    {"sink_failing", "1 while a sink's server is away, or refuses events.",
     [](const io::SinkStatus& s) { return static_cast<std::uint64_t>(s.error.has_value()); }},
});

void add_heading(std::string& text, std::string_view name, std::string_view help) {
  text += fmt::format("# HELP chirpd_{0} {1}\n# TYPE chirpd_{0} {2}\n", name, help,
                      name.ends_with("_total") ? "counter" : "gauge");
}

void add_metric(std::string& text, std::string_view name, std::string_view help, double value,
                std::string_view labels = "") {
  add_heading(text, name, help);
  text += fmt::format("chirpd_{}{} {}\n", name, labels, value);
}

std::string label_value(std::string_view value) {
  std::string text = "\"";
  for (const char c : value) {
    if (c == '"' || c == '\\' || c == '\n') text += '\\';
    text += c == '\n' ? 'n' : c;
  }
  return text + '"';
}

}  // namespace

std::string metrics_text(const Status& status) {
  std::string text;
  add_metric(text, "info", "The release, and the kind of back end.", 1,
             fmt::format("{{version={},backend={}}}", label_value(config::version()),
                         label_value(dsp::to_string(status.backend.kind))));
  add_metric(text, "uptime_seconds", "Time since the start.", status.uptime_s);
  add_metric(text, "journal_failing", "1 while events are published without being stored.",
             status.journal_error ? 1 : 0);
  add_metric(text, "reload_failed", "1 if the latest reload was refused.",
             status.reload_error ? 1 : 0);
  for (const SinkMetric& metric : kSinkMetrics) {
    if (!status.sinks.empty()) add_heading(text, metric.name, metric.help);
    for (const auto& [name, sink] : status.sinks) {
      text += fmt::format("chirpd_{}{{sink={}}} {}\n", metric.name, label_value(name),
                          metric.value(sink));
    }
  }
  for (const Metric& metric : kStreamMetrics) {
    add_heading(text, metric.name, metric.help);
    for (const auto& [name, stream] : status.streams) {
      const std::optional<double> value = metric.value(stream);
      if (!value || !std::isfinite(*value)) continue;
      text += fmt::format("chirpd_{}{{stream={}}} {}\n", metric.name, label_value(name), *value);
    }
  }
  return text;
}

std::string troubles(const Status& status) {
  std::string lines = status.stopping ? "stopping\n" : "";
  if (status.left_out) lines += *status.left_out + '\n';
  if (status.journal_error) lines += "the journal is failing: " + *status.journal_error + '\n';
  for (const auto& [name, sink] : status.sinks) {
    if (!sink.losing) continue;
    lines += fmt::format("{} has lost {} events: {}\n", name, sink.lost,
                         sink.error.value_or("the log says why"));
  }
  for (const auto& [name, stream] : status.streams) {
    if (const std::optional<std::string> why = stream.error ? stream.error : stream.neglect()) {
      lines += fmt::format("stream {}: {}\n", name, *why);
    }
    if (stream.step_s > kStuckS) {
      lines += fmt::format("stream {}: no progress for {:.0f} s\n", name, stream.step_s);
    }
  }
  return lines;
}

}  // namespace chirpd::daemon
