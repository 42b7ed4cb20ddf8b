#include "daemon/run_plan.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

#include "daemon/placement.hpp"
#include "daemon/reload/reload_rules.hpp"
#include "daemon/settings.hpp"
#include "daemon/stream/sample_history.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/journal/journal.hpp"
#include "io/journal/journal_writer.hpp"
#include "io/snippets/snippet_store.hpp"

namespace chirpd::daemon {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

std::optional<int> device_of(const config::StreamSettings& stream) {
  return stream.get<dsp::DeviceChoice>().device;
}

/// Gives a stream its back end, and plans its search there.
void plan_stream(StreamPlan& stream, const dsp::Backend& backend, const StreamPlan* running) {
  const dsp::SampleFacts& facts = stream.settings.samples();
  stream.backend = backend;
  if (running != nullptr && running->backend.device == backend.device &&
      same_settings(running->settings, stream.settings)) {
    stream.search = running->search;  // It has its memory already.
  } else if (facts.format && facts.sample_rate_hz) {
    stream.search = located(stream.settings.origins, [&] {
      return dsp::plan_search(stream.settings.search(facts), backend);
    });
  }
}

dsp::Backend pinned_gpu(const config::StreamSettings& stream) {
  try {
    return dsp::choose_backend({dsp::BackendKind::cuda, device_of(stream).value()});
  } catch (const dsp::GpuAbsent& error) {
    throw dsp::GpuError(stream.origins.locate("device", error.what()).what());
  } catch (const dsp::SettingError& error) {
    throw stream.origins.locate("device",
                                fmt::format("device {}: {}", *device_of(stream), error.what()));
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
    if (on_gpu && before != nullptr && device_of(before->settings) == device_of(stream.settings)) {
      place(stream, before->backend);
    } else if (on_gpu && device_of(stream.settings)) {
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

double bytes_per_s(const dsp::SampleFacts& facts) {
  const dsp::Input input = facts.input();
  return static_cast<double>(input.sample_bytes()) *
         (facts.cadence ? facts.cadence->samples_per_s() : input.sample_rate_hz);
}

std::size_t unread_bytes_for(const StreamPlan& stream) {
  const dsp::BackendKind kind = stream.backend.kind;
  if (!stream.search) return default_buffer_bytes(0, dsp::kMaxSampleRateHz, kind);
  const dsp::SampleFacts& facts = stream.settings.samples();
  std::size_t quarter = stream.search->batch_bytes;
  if (stream.search->cadence) {
    // A frame comes in a burst, while the one before is searched. Large ones need no more than
    // that.
    const std::size_t frame_bytes =
        static_cast<std::size_t>(stream.search->frame_samples) * facts.input().sample_bytes();
    quarter = std::max(std::min(quarter, 64 * kMiB), frame_bytes / 2);
  }
  return default_buffer_bytes(quarter, bytes_per_s(facts), kind);
}

std::size_t buffer_for(const StreamPlan& stream, bool snippets) {
  if (const auto bytes = stream.settings.get<io::SourceSettings>().buffer_bytes) return *bytes;
  const std::size_t unread = unread_bytes_for(stream);
  if (!snippets) return unread;
  return 2 * std::max(unread, stream.search ? history_bytes_for(stream.settings,
                                                                stream.settings.samples().input(),
                                                                *stream.search)
                                            : 0);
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
  const auto source = static_cast<std::size_t>(largest - plan.sources.begin());
  throw std::ranges::find(plan.streams, source, &StreamPlan::source)
      ->settings.origins.locate(
          "buffer",
          fmt::format(
              "buffer {}, with the other rings and the searches, needs {:.1f} GiB, and "
              "this machine has {:.1f} GiB.",
              dsp::format_quantity(static_cast<double>(largest->buffer_bytes), dsp::Unit::bytes),
              needed / (1024 * kMiB), present / (1024 * kMiB)));
}

RunPlan plan_process(const config::Settings& settings, const dsp::BackendRequest& backend) {
  RunPlan plan;
  plan.values = settings.values;
  plan.origins = settings.origins;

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
  for (const config::StreamSettings* first : sources_of(settings)) {
    io::SourceOptions& options = plan.sources.emplace_back(
        io::SourceOptions{.values = first->values, .memory = plan.backend.kind});
    options.keys = running.access.keys ? running.access.keys : plan.access.keys;
    if (const auto key = plan.access.server_keys.find(options.address().endpoint);
        key != plan.access.server_keys.end()) {
      options.server_key = key->second;
    }
  }
  for (const config::StreamSettings& stream : settings.streams) {
    const auto source = std::ranges::find(plan.sources, stream.get<io::SourceAddress>(),
                                          &io::SourceOptions::address);
    plan.streams.push_back({stream, static_cast<std::size_t>(source - plan.sources.begin()), {}});
  }
  plan_streams(plan, running);
  for (const StreamPlan& stream : plan.streams) {
    std::size_t& bytes = plan.sources[stream.source].buffer_bytes;
    bytes = std::max(bytes, buffer_for(stream, !plan.get<io::SnippetSettings>().path.empty()));
  }
  check_memory(plan);
}

}  // namespace

const StreamPlan* RunPlan::find(std::string_view name) const {
  const auto found = std::ranges::find_if(
      streams, [&](const StreamPlan& stream) { return stream.settings.name == name; });
  return found == streams.end() ? nullptr : &*found;
}

RunPlan plan_run(const config::Settings& settings) {
  RunPlan plan = plan_process(settings, dsp::backend_request(settings.values));
  try {
    const std::string& journal = plan.get<io::JournalSettings>().path;
    if (!journal.empty()) io::check_journal(journal);
  } catch (const io::JournalRefused& error) {
    throw plan.origins.locate("journal", "journal " + dsp::printable(error.what()));
  }
  plan_sources_and_streams(settings, plan, {});
  return plan;
}

RunPlan plan_run(const config::Settings& settings, const RunPlan& running) {
  dsp::BackendRequest backend = dsp::backend_request(settings.values);
  if (!backend.kind) backend.kind = running.backend.kind;
  RunPlan plan = plan_process(settings, backend);
  check_reloadable(running, plan);
  plan_sources_and_streams(settings, plan, running);
  return plan;
}

std::size_t default_buffer_bytes(std::size_t batch_bytes, double bytes_per_s,
                                 dsp::BackendKind kind) {
  const double most = (kind == dsp::BackendKind::cuda ? 256.0 : 64.0) * kMiB;
  const auto signal = static_cast<std::size_t>(std::clamp(bytes_per_s / 2, 32.0 * kMiB, most));
  return (std::max(signal, 4 * batch_bytes) + kMiB - 1) / kMiB * kMiB;
}

}  // namespace chirpd::daemon
