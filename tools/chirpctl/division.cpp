#include "tools/chirpctl/division.hpp"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "config/command_line.hpp"
#include "dsp/core/settings/search_settings.hpp"

namespace chirpd::chirpctl {

std::string describe_division(const Playback& playback,
                              std::span<const config::StreamSettings> streams,
                              const dsp::Backend& backend) {
  using Json = nlohmann::ordered_json;
  std::optional<std::int64_t> samples = playback.divisible_samples();
  const dsp::Input& input = playback.input();
  Json searches = Json::object();
  for (const config::StreamSettings& stream : streams) {
    const dsp::Search search = stream.search(playback.facts());
    const dsp::Plan plan =
        located(stream.origins, [&] { return dsp::plan_search(search, backend); });
    const dsp::Reporting& reporting = search.reporting;
    if (reporting.groups != dsp::Grouping{}) samples.reset();  // A group may last for ever.
    // The filters need a track's length.
    const double reach_s = plan.warm_up_s + plan.latency_s +
                           reporting.max_duration_s.value_or(reporting.min_duration_s.value_or(0));
    const double per_s = plan.cadence ? plan.cadence->samples_per_s() : input.sample_rate_hz;
    Json& own = searches[stream.name];
    own = {{"frame_samples", plan.frame_samples},
           {"hop_samples", plan.hop_samples},
           {"reach_samples", plan.frame_samples + std::llround(std::min(reach_s * per_s, 1e15))},
           {"resolution_hz", plan.resolution_hz}};
    for (const auto& [name, value] : dsp::describe(search)) own["settings"][name] = value;
  }
  const Json all{{"version", config::version()},
                 {"samples", samples ? Json(*samples) : Json()},
                 {"sample_bytes", input.sample_bytes()},
                 {"coarse_channels", playback.info().coarse_channels},
                 {"streams", searches}};
  return all.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace chirpd::chirpctl
