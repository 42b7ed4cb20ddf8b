#include "daemon/check/plan_report.hpp"

#include <fmt/format.h>

#include "daemon/control/control_socket.hpp"
#include "daemon/web/server.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/journal/journal_writer.hpp"
#include "io/sinks/node.hpp"
#include "io/sinks/registry.hpp"
#include "io/snippets/snippet_store.hpp"
#include "io/sources/registry.hpp"

namespace chirpd::daemon {
namespace {

using dsp::Unit;

std::string mebibytes(std::size_t bytes) {
  const double size = static_cast<double>(bytes) / (1 << 20);
  return fmt::format("{:.{}f} MiB", size, size < 1 ? 3 : size < 10 ? 1 : 0);
}

std::string row(std::string_view name, std::string_view value) {
  return fmt::format("  {:<12}{}\n", name, value);
}

std::string input_rows(const dsp::SampleFacts& facts) {
  const dsp::Input input = facts.input();
  std::string kind = input.lower_sideband ? ", lower sideband" : "";
  if (input.holds_spectra())
    kind = " of power, each " + dsp::format_quantity(input.channel_hz, Unit::hertz) + " wide";
  return row("samples",
             fmt::format("{} at {}, centred on {}, {} channel{}{}", dsp::to_string(input.format),
                         dsp::format_quantity(input.sample_rate_hz, Unit::sample_rate),
                         dsp::format_quantity(input.center_freq_hz, Unit::hertz), input.channels,
                         input.channels == 1 ? "" : "s", kind));
}

bool has_sub_bands(const dsp::Plan& plan) { return plan.pulses && plan.pulses->sub_bands; }

std::string search_rows(const config::StreamSettings& stream, const dsp::Plan& plan) {
  std::string rows;
  for (const auto& [name, text] :
       stream.detector().describe(stream.search(stream.samples()), plan).rows) {
    rows += row(name, text);
  }
  rows += row("work", fmt::format("{:.3g} cells a second", plan.cells_per_s));
  std::string threshold = describe_threshold(plan);
  if (!has_sub_bands(plan)) threshold += fmt::format(", {:.2f} sigma", plan.threshold_sigma);
  rows += row("threshold", fmt::format("{}; pfa {:.2g} a cell, false alarms {:.3g}/h", threshold,
                                       plan.pfa, plan.false_alarms_per_s * 3600));
  const std::string start = plan.warm_up_s > 0
                                ? "the first answer after " + roughly(plan.warm_up_s, Unit::seconds)
                                : "no warm-up";
  rows += row("latency", fmt::format("{} of signal after one ends; {}",
                                     roughly(plan.latency_s, Unit::seconds), start));
  std::string memory = mebibytes(plan.host_bytes) + " on the host";
  if (plan.device_bytes > 0) memory += ", " + mebibytes(plan.device_bytes) + " on the GPU";
  return rows + row("memory", memory + ", beside the ring");
}

}  // namespace

std::string plan_report(const RunPlan& plan) {
  std::string text;
  const auto add = [&](std::string_view name, const std::string& value,
                       const std::string& more = "") {
    if (!value.empty()) text += fmt::format("{:<9} {}{}\n", name, dsp::printable(value), more);
  };
  const auto add_store = [&](std::string_view name, const auto& store) {
    add(name, store.path, ", up to " + mebibytes(store.limit_bytes));
  };
  add("back end", describe(plan.backend));
  add("node", io::node_name(plan.values));
  for (const io::SinkKind& sink : io::sink_kinds()) add(sink.label, sink.address(plan.values));
  add("control", plan.get<ControlSettings>().endpoint);
  add("http", plan.get<web::HttpSettings>().address);
  add_store("journal", plan.get<io::JournalSettings>());
  add_store("snippets", plan.get<io::SnippetSettings>());
  for (const StreamPlan& stream : plan.streams) {
    const io::SourceOptions& source = plan.sources[stream.source];
    text += fmt::format("\nstream {}\n", stream.settings.name);
    text += row("source", describe_source(stream.settings));
    if (stream.backend.device != plan.backend.device)
      text += row("back end", stream.backend.hardware);
    text +=
        row("ring", fmt::format("{}; when it is full, {}", mebibytes(source.buffer_bytes),
                                source.when_full() == io::WhenFull::wait ? "the sender waits"
                                                                         : "samples are dropped"));
    if (stream.search) {
      text += input_rows(stream.settings.samples());
      text += search_rows(stream.settings, *stream.search);
    } else {
      text += row("search", "not planned or checked until a header gives format and sample-rate");
    }
  }
  return text;
}

std::string describe(const dsp::Backend& backend) {
  const std::string text = fmt::format("{} ({})", dsp::to_string(backend.kind), backend.hardware);
  return backend.reason.empty() ? text : text + ": " + backend.reason;
}

std::string describe_threshold(const dsp::Plan& plan) {
  return has_sub_bands(plan) ? fmt::format("{:.2f} sigma", plan.threshold_sigma)
                             : fmt::format("{:.1f} dB", plan.threshold_db);
}

std::string describe_source(const config::StreamSettings& stream) {
  return io::source_kind(stream.values).describe(stream.values);
}

}  // namespace chirpd::daemon
