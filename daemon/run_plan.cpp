#include "daemon/run_plan.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "config/quantity.hpp"
#include "config/radio.hpp"
#include "config/text.hpp"
#include "daemon/placement.hpp"
#include "daemon/reload/reload_rules.hpp"
#include "io/journal/journal.hpp"
#include "io/sources/soapy/soapy_radio.hpp"

namespace chirpd::daemon {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;
constexpr double kMaxHistoryBytes = 1024.0 * kMiB;

io::ClockMode clock_mode(config::Clock clock) {
  if (clock == config::Clock::automatic) return io::ClockMode::automatic;
  return clock == config::Clock::sender ? io::ClockMode::sender : io::ClockMode::arrival;
}

io::Framing framing_of(config::Framing framing) {
  if (framing == config::Framing::automatic) return io::Framing::automatic;
  return framing == config::Framing::bare ? io::Framing::bare : io::Framing::gnuradio;
}

std::optional<io::RadioOptions> radio_of(const config::SourceSettings& source) {
  if (!config::is_radio(source)) return std::nullopt;
  const bool soapy = source.endpoint.starts_with(config::kSoapyPrefix);
  return io::RadioOptions{
      .driver = soapy ? io::RadioOptions::Driver::soapy : io::RadioOptions::Driver::rtl_tcp,
      .address =
          source.endpoint.substr((soapy ? config::kSoapyPrefix : config::kRtlTcpPrefix).size()),
      .center_freq_hz = source.samples.center_freq_hz,
      .gain_db = source.tuning.gain_db,
      .ppm = source.tuning.ppm,
      .antenna = source.tuning.antenna,
      .direct_sampling = source.tuning.direct_sampling,
      .bias_tee = source.tuning.bias_tee,
      .driver_settings = source.tuning.driver_settings,
  };
}

io::SourceOptions options_for(const config::SourceSettings& source, dsp::BackendKind memory) {
  const config::SampleFacts& facts = source.samples;
  return {
      .endpoint = source.endpoint,
      .bind = source.bind,
      .subscribe = source.socket == config::Socket::sub,
      .framing = framing_of(source.framing),
      .key = source.key,
      .clock = clock_mode(source.clock),
      .samples = {facts.format, facts.sample_rate_hz, facts.center_freq_hz,
                  facts.channels.value_or(1), cadence_of(source)},
      .memory = memory,
      .max_message_bytes = source.max_message_bytes,
      .when_full =
          source.when_full == config::WhenFull::drop ? io::WhenFull::drop : io::WhenFull::wait,
      .stall_timeout_s = source.stall_timeout_s,
      .item_bytes = source.item_bytes,
      .radio = radio_of(source),
  };
}

/// Gives a stream its back end, and plans its search there.
void plan_stream(StreamPlan& stream, const dsp::Backend& backend, const StreamPlan* running) {
  const config::SampleFacts& facts = stream.settings.source.samples;
  stream.backend = backend;
  if (running != nullptr && running->backend.device == backend.device &&
      same_settings(running->settings, stream.settings)) {
    stream.search = running->search;  // It has its memory already.
  } else if (facts.format && facts.sample_rate_hz) {
    try {
      stream.search = dsp::plan_search(stream.settings.search(facts), backend);
    } catch (const dsp::SettingError& error) {
      throw stream.settings.origins.locate(error);
    }
  }
}

dsp::Backend pinned_gpu(const config::StreamSettings& stream) {
  try {
    return dsp::choose_backend({dsp::BackendKind::cuda, stream.device.value()});
  } catch (const dsp::GpuAbsent& error) {
    throw dsp::GpuError(stream.origins.locate("device", error.what()).what());
  } catch (const dsp::SettingError& error) {
    throw stream.origins.locate("device",
                                fmt::format("device {}: {}", *stream.device, error.what()));
  }
}

/// Streams that have a GPU already come first, and each of the rest takes the least loaded.
void plan_streams(RunPlan& plan, const RunPlan& running) {
  Placement placement;
  const auto place = [&](StreamPlan& stream, const dsp::Backend& backend) {
    plan_stream(stream, backend, running.find(stream.settings.name));
    placement.add(backend.device, stream.search ? stream.search->cells_per_s : 0);
  };
  std::vector<StreamPlan*> unplaced;
  for (StreamPlan& stream : plan.streams) {
    const StreamPlan* before = running.find(stream.settings.name);
    const bool on_gpu = plan.backend.kind == dsp::BackendKind::cuda;
    if (on_gpu && before != nullptr && before->settings.device == stream.settings.device) {
      place(stream, before->backend);
    } else if (on_gpu && stream.settings.device) {
      place(stream, pinned_gpu(stream.settings));
    } else if (on_gpu && plan.streams.size() > 1) {
      unplaced.push_back(&stream);
    } else {
      place(stream, plan.backend);
    }
  }
  if (unplaced.empty()) return;
  std::vector<dsp::Backend> gpus = dsp::usable_gpus();
  if (gpus.empty()) gpus.push_back(plan.backend);
  for (StreamPlan* stream : unplaced) place(*stream, placement.least_loaded(gpus));
}

double bytes_per_s(const config::SourceSettings& source) {
  const dsp::Input input = source.samples.input();
  const auto cadence = cadence_of(source);
  return static_cast<double>(input.sample_bytes()) *
         (cadence ? static_cast<double>(cadence->frame_samples()) / cadence->frame_period_s
                  : input.sample_rate_hz);
}

std::size_t unread_bytes_for(const StreamPlan& stream) {
  const dsp::BackendKind kind = stream.backend.kind;
  if (!stream.search) return default_buffer_bytes(0, dsp::kMaxSampleRateHz, kind);
  const config::SourceSettings& source = stream.settings.source;
  std::size_t quarter = stream.search->batch_bytes;
  if (stream.search->radar) {
    // A frame comes in a burst, while the one before is searched. Large ones need no more than
    // that.
    const std::size_t frame_bytes = static_cast<std::size_t>(stream.search->frame_samples) *
                                    source.samples.input().sample_bytes();
    quarter = std::max(std::min(quarter, 64 * kMiB), frame_bytes / 2);
  }
  return default_buffer_bytes(quarter, bytes_per_s(source), kind);
}

/// From a frame before a report's first sample to the last batch that may be read before it comes.
std::size_t history_bytes_for(const StreamPlan& stream) {
  if (!stream.search) return 0;
  const dsp::Plan& plan = *stream.search;
  const dsp::Reporting& reporting = stream.settings.reporting;
  const config::SourceSettings& source = stream.settings.source;
  const double span_s = plan.radar
                            ? 0
                            : reporting.interval_s + std::max(reporting.min_duration_s.value_or(0),
                                                              reporting.max_duration_s.value_or(0));
  const double bytes = (span_s + plan.warm_up_s + plan.latency_s) * bytes_per_s(source) +
                       3.0 * static_cast<double>(plan.frame_samples) *
                           static_cast<double>(source.samples.input().sample_bytes()) +
                       3.0 * static_cast<double>(plan.batch_bytes);
  return (static_cast<std::size_t>(std::min(bytes, kMaxHistoryBytes)) + kMiB - 1) / kMiB * kMiB;
}

std::size_t buffer_for(const StreamPlan& stream, bool snippets) {
  if (const auto bytes = stream.settings.source.buffer_bytes) return *bytes;
  const std::size_t unread = unread_bytes_for(stream);
  return snippets ? 2 * std::max(unread, history_bytes_for(stream)) : unread;
}

/// Each search was checked alone; this checks that they and the rings fit together.
void check_memory(const RunPlan& plan) {
  double needed = 0;
  for (const io::SourceOptions& source : plan.sources) {
    needed += static_cast<double>(source.buffer_bytes);
  }
  for (const StreamPlan& stream : plan.streams) {
    if (stream.search) needed += static_cast<double>(stream.search->host_bytes);
  }
  const double present =
      static_cast<double>(sysconf(_SC_PHYS_PAGES)) * static_cast<double>(sysconf(_SC_PAGESIZE));
  if (present <= 0 || needed <= present) return;
  const auto largest = std::ranges::max_element(plan.sources, {}, &io::SourceOptions::buffer_bytes);
  throw plan.origins_of_source(static_cast<std::size_t>(largest - plan.sources.begin()))
      .locate("buffer",
              fmt::format("buffer {}, with the other rings and the searches, needs {:.1f} GiB, and "
                          "this machine has {:.1f} GiB.",
                          config::format_quantity(static_cast<double>(largest->buffer_bytes),
                                                  config::Unit::bytes),
                          needed / (1024 * kMiB), present / (1024 * kMiB)));
}

RunPlan plan_process(const config::Settings& settings, const dsp::BackendRequest& backend) {
  RunPlan plan;
  plan.publish = settings.publish;
  plan.publish_pmt = settings.publish_pmt;
  plan.control = settings.control;
  plan.origins = settings.origins;
  plan.service = settings.service;
  plan.access = plan_access(settings);
  try {
    plan.backend = dsp::choose_backend(backend);
  } catch (const dsp::GpuAbsent& error) {
    throw dsp::GpuError(settings.origins.locate(error).what());
  } catch (const dsp::SettingError& error) {
    throw settings.origins.locate(error);
  }
  return plan;
}

void plan_sources_and_streams(const config::Settings& settings, RunPlan& plan,
                              const RunPlan& running) {
  for (const config::SourceSettings& source : settings.sources()) {
    io::SourceOptions& options = plan.sources.emplace_back(options_for(source, plan.backend.kind));
    options.keys = running.access.keys ? running.access.keys : plan.access.keys;
    if (const auto key = plan.access.server_keys.find(source.endpoint);
        key != plan.access.server_keys.end()) {
      options.server_key = key->second;
    }
  }
  for (const config::StreamSettings& stream : settings.streams) {
    if (stream.source.endpoint.starts_with(config::kSoapyPrefix) && !io::has_soapy()) {
      throw stream.origins.locate(
          "input",
          "input names a SoapySDR radio, and this chirpd was built without SoapySDR.\n  Install "
          "libsoapysdr-dev and build it again.");
    }
    const auto source =
        std::ranges::find(plan.sources, stream.source.endpoint, &io::SourceOptions::endpoint);
    plan.streams.push_back({stream, static_cast<std::size_t>(source - plan.sources.begin()), {}});
  }
  plan_streams(plan, running);
  for (const StreamPlan& stream : plan.streams) {
    std::size_t& bytes = plan.sources[stream.source].buffer_bytes;
    bytes = std::max(bytes, buffer_for(stream, !plan.service.snippets.empty()));
  }
  check_memory(plan);
}

}  // namespace

const StreamPlan* RunPlan::find(std::string_view name) const {
  const auto found = std::ranges::find_if(
      streams, [&](const StreamPlan& stream) { return stream.settings.name == name; });
  return found == streams.end() ? nullptr : &*found;
}

const config::Origins& RunPlan::origins_of_source(std::size_t source) const {
  return std::ranges::find(streams, source, &StreamPlan::source)->settings.origins;
}

RunPlan plan_run(const config::Settings& settings) {
  RunPlan plan = plan_process(settings, settings.backend);
  try {
    if (!plan.service.journal.empty()) io::check_journal(plan.service.journal);
  } catch (const io::JournalRefused& error) {
    throw plan.origins.locate("journal", "journal " + config::printable(error.what()));
  }
  plan_sources_and_streams(settings, plan, {});
  return plan;
}

RunPlan plan_run(const config::Settings& settings, const RunPlan& running) {
  dsp::BackendRequest backend = settings.backend;
  if (!backend.kind) backend.kind = running.backend.kind;
  RunPlan plan = plan_process(settings, backend);
  check_reloadable(running, plan);
  plan_sources_and_streams(settings, plan, running);
  return plan;
}

std::optional<io::Cadence> cadence_of(const config::SourceSettings& source) {
  const auto& radar = source.radar;
  if (!radar) return std::nullopt;
  return io::Cadence{radar->pulses, radar->pulse_samples, radar->pulse_period_s,
                     radar->frame_period_s};
}

std::size_t default_buffer_bytes(std::size_t batch_bytes, double bytes_per_s,
                                 dsp::BackendKind kind) {
  const double most = (kind == dsp::BackendKind::cuda ? 256.0 : 64.0) * kMiB;
  const auto signal = static_cast<std::size_t>(std::clamp(bytes_per_s / 2, 32.0 * kMiB, most));
  return (std::max(signal, 4 * batch_bytes) + kMiB - 1) / kMiB * kMiB;
}

}  // namespace chirpd::daemon
