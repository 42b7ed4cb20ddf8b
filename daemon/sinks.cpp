#include "daemon/sinks.hpp"

#include <algorithm>
#include <future>

#include "daemon/endpoint_error.hpp"
#include "daemon/stream/pipeline.hpp"
#include "io/sinks/registry.hpp"

namespace chirpd::daemon {
namespace {

/// A backlog counts events, so where they are large, fewer wait.
std::size_t backlog_for(const RunPlan& plan) {
  constexpr std::size_t kBacklogBytes = std::size_t{256} << 20;
  constexpr std::size_t kBytesPerPoint = 24;
  std::size_t events = io::kMaxBacklog;
  for (const StreamPlan& stream : plan.streams) {
    const auto& spectrum = stream.settings.get<SpectrumSettings>();
    if (spectrum.interval_s)
      events = std::min(events, kBacklogBytes / (kBytesPerPoint * spectrum.points));
  }
  return events;
}

}  // namespace

Sinks::Sinks(const RunPlan& plan, Log& log) {
  for (const io::SinkKind& kind : io::sink_kinds()) {
    if (kind.address(plan.values).empty()) continue;
    open_endpoint(plan.origins, kind.setting(), [&] {
      sinks_.push_back(
          open_sink(kind, {plan.values, plan.access.keys, log.warnings(std::string(kind.setting())),
                           backlog_for(plan)}));
    });
  }
}

Sinks::~Sinks() {
  std::vector<std::future<void>> closing;
  closing.reserve(sinks_.size());
  for (auto& sink : sinks_) {
    closing.push_back(
        std::async(std::launch::async | std::launch::deferred, [&sink] { sink = nullptr; }));
  }
}

}  // namespace chirpd::daemon
