#include "tools/chirpctl/division.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>
#include <set>

#include "config/command_line.hpp"
#include "dsp/core/host_device.hpp"
#include "dsp/core/settings/search_settings.hpp"
#include "dsp/front/leading_filler.hpp"

namespace chirpd::chirpctl {
namespace {

/// The samples at the start that are all the same, up to about `most`.
std::int64_t read_filler(Playback& playback, std::int64_t most) {
  dsp::LeadingFiller filler;
  std::int64_t samples = 0;
  while (!filler.ended() && samples < most) {
    const auto block = playback.next(1 << 16);
    if (!block) break;
    samples += static_cast<std::int64_t>(filler.skip(playback.input(), block->bytes));
  }
  return samples;
}

/// Where a search's grid starts.
std::int64_t origin_of(const dsp::Plan& plan, std::int64_t filler) {
  const std::int64_t spare = filler - std::max(plan.least_samples, plan.filler_step);
  if (plan.filler_step == 0 || spare < 0) return 0;
  return (spare / plan.filler_step + 1) * plan.filler_step;
}

}  // namespace

std::string describe_division(Playback& playback, std::span<const config::StreamSettings> streams,
                              const dsp::Backend& backend) {
  using Json = nlohmann::ordered_json;
  auto runs = playback.divisible_runs();
  const std::int64_t filler = runs.empty() ? 0 : read_filler(playback, runs.front().second);
  std::set<std::int64_t> origins;
  const dsp::Input& input = playback.input();
  Json searches = Json::object();
  for (const config::StreamSettings& stream : streams) {
    const dsp::Search search = stream.search(playback.facts());
    const dsp::Plan plan =
        located(stream.origins, [&] { return dsp::plan_search(search, backend); });
    const dsp::Reporting& reporting = search.reporting;
    if (reporting.groups != dsp::Grouping{}) runs.clear();  // A group may last for ever.
    origins.insert(origin_of(plan, filler));
    if (plan.cadence) {  // A radar keeps its frames across a break.
      for (auto& [first, end] : runs) first = dsp::round_up(first, plan.frame_samples);
    }
    // The filters need a track's length.
    const double reach_s = plan.warm_up_s + plan.latency_s +
                           reporting.max_duration_s.value_or(reporting.min_duration_s.value_or(0));
    const double per_s = plan.cadence ? plan.cadence->samples_per_s() : input.sample_rate_hz;
    Json& own = searches[stream.name];
    own = {{"frame_samples", plan.frame_samples},
           {"hop_samples", plan.hop_samples},
           {"grid_samples", std::lcm(plan.grid_samples, plan.hop_samples)},
           {"memory_samples", plan.memory_samples},
           {"reach_samples", plan.frame_samples + std::llround(std::min(reach_s * per_s, 1e15))},
           {"resolution_hz", plan.resolution_hz},
           {"threshold_sigma", plan.threshold_sigma}};
    for (const auto& [name, value] : dsp::describe(search)) own["settings"][name] = value;
  }
  if (!runs.empty()) {
    auto& [first, end] = runs.front();
    first = std::max(first, *origins.begin());
    if (origins.size() > 1 || first >= end) runs.erase(runs.begin());
  }
  const Json all{{"version", config::version()},
                 {"runs", runs},
                 {"sample_bytes", input.sample_bytes()},
                 {"coarse_channels", playback.info().coarse_channels},
                 {"streams", searches}};
  return all.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace chirpd::chirpctl
