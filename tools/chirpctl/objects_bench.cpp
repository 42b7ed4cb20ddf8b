#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "daemon/settings.hpp"
#include "dsp/core/settings/text.hpp"
#include "tools/bench/objects/object_tally.hpp"
#include "tools/bench/selection.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/columns.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/synth/scene.hpp"

namespace chirpd::chirpctl {
namespace {

using bench::objects::ObjectTally;
using ObjectTallies = std::map<std::string_view, ObjectTally>;

constexpr int kRoadUsers = 20;

config::Command objects_command() {
  return {"chirpctl bench objects",
          "[CASE...] [options]",
          "Renders random scenes of 20 walkers, cyclists, cars and lorries, searches them with "
          "group = objects, and compares the objects with the truth. CASE is angles or ranges, "
          "which has no antennas. With none named it runs both.\n\n"
          "  chirpctl bench objects --seeds 16",
          with_output_options({{"seeds", "N", "Scenes for each case, up to 1000. Default: 1."},
                               {"seed", "N", "The first of them. Default: 1."}}),
          {dsp::Topic::backend}};
}

/// Cells of 0.29 m and 0.3 m/s, out to 75 m and 9.7 m/s, with eight channels in a line.
dsp::Search road_search(bool angles) {
  dsp::RangeDopplerSearch radar{.pulses = 64,
                                .pulse_samples = 256,
                                .pulse_period_s = 100e-6,
                                .frame_period_s = bench::objects::kFrameS,
                                .slope_hz_s = 10e12};
  if (angles) radar.antennas = synth::antennas_in_line(8);
  dsp::Search search{
      {{dsp::SampleFormat::Kind::signed_integer, 16}, 5e6, 77e9, 8}, {}, {}, {}, radar};
  search.reporting.groups.objects = true;
  return search;
}

void play_road(const dsp::Search& search, const dsp::Backend& backend, int seed,
               ObjectTallies& tallies) {
  std::mt19937_64 random(seed);
  const auto users = bench::objects::road_users(kRoadUsers, random);
  const auto detector = dsp::make_detector(search, backend);
  bench::objects::ObjectJudge judge(users, 2 * detector->plan().radar->max_velocity_m_s, tallies);
  const auto& radar = std::get<dsp::RangeDopplerSearch>(search.detector);
  for (int frame = 0; frame < bench::objects::kFrames; ++frame) {
    synth::Scene scene{.input = search.input, .samples = radar.frame_samples(), .noise_dbfs = -40};
    scene.seed = random();
    scene.radar = {radar, bench::objects::echoes_of(users, frame, random)};
    synth::SceneRenderer renderer(scene);
    dsp::Findings findings;
    while (renderer.samples() < scene.samples)
      detector->push(renderer.next(scene.samples), findings);
    detector->drain(findings);
    std::vector<dsp::Group> reports;
    for (const dsp::Finding& finding : findings) {
      if (const auto* group = std::get_if<dsp::Group>(&finding)) reports.push_back(*group);
    }
    judge.add_frame(frame, reports);
  }
}

double quantile_of(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  std::ranges::sort(values);
  return values[static_cast<std::size_t>(share * static_cast<double>(values.size()))];
}

constexpr auto kObjectColumns =
    std::to_array<const char*>({"objects", "switches", "followed_percent", "median_m", "p95_m",
                                "median_m_s", "p95_m_s", "extra_percent"});

/// Extra reports are of no kind, so only the whole has that column.
Row cells_of(const ObjectTally& tally, bool whole) {
  const auto percent = [&](int count) {
    return fmt::format("{:.1f}", 100.0 * count / tally.sightings);
  };
  Row cells{std::to_string(tally.users), std::to_string(tally.switches), percent(tally.followed)};
  for (const auto* errors : {&tally.errors_m, &tally.errors_m_s}) {
    for (const double share : {0.5, 0.95})
      cells.push_back(fmt::format("{:.2f}", quantile_of(*errors, share)));
  }
  if (whole) cells.push_back(percent(tally.extra));
  return cells;
}

}  // namespace

int run_objects_bench(std::span<const std::string> args) {
  const bench::Names cases{"angles", "ranges"};
  const auto line = bench::parse_with_names(objects_command(), args, cases, "case");
  if (line.reply) return reply(*line.reply);
  const bool as_table = wants_table(line);
  const int seeds = config::count_option<int>(line, "seeds", 1, 1000).value_or(1);
  const int first = config::count_option<int>(line, "seed", 0, 1e9).value_or(1);
  const dsp::Backend backend = chosen_backend(daemon::load_settings(line));

  std::vector<Row> rows{{""}};
  rows[0].insert(rows[0].end(), kObjectColumns.begin(), kObjectColumns.end());
  for (const std::string_view name : cases) {
    if (!bench::selects(line, name)) continue;
    ObjectTallies tallies;
    for (int seed = first; seed < first + seeds; ++seed)
      play_road(road_search(name == "angles"), backend, seed, tallies);
    for (const auto& [kind, tally] : tallies) {
      Row cells = cells_of(tally, kind == "all");
      std::string json = fmt::format(R"({{"case":"{}","kind":"{}","seeds":{})", name, kind, seeds);
      for (std::size_t i = 0; i < cells.size(); ++i)
        json += fmt::format(R"(,"{}":{})", kObjectColumns.at(i), cells[i]);
      if (!as_table) print_result(json + "}\n");
      cells.insert(cells.begin(), fmt::format("{}, {}", name, kind));
      rows.push_back(std::move(cells));
    }
  }
  if (as_table) print_result(columns(rows));
  return 0;
}

}  // namespace chirpd::chirpctl
