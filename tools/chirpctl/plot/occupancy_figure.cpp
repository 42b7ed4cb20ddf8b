#include "tools/chirpctl/plot/occupancy_figure.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <nlohmann/json.hpp>

#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/journal/journal.hpp"
#include "io/stream/timestamp.hpp"

namespace chirpd::chirpctl::plot {
namespace {

constexpr std::size_t kMaxOccupancyPoints = std::size_t{1} << 26;

std::string journal_stream(const std::string& path, const std::optional<std::string>& asked) {
  const io::SeqByStream streams = io::read_last_seqs(path);
  if (asked ? streams.contains(*asked) : streams.size() == 1)
    return asked.value_or(streams.begin()->first);
  if (streams.empty()) throw config::Error(dsp::quote(path) + " holds no events.");
  std::vector<std::string_view> names;
  for (const auto& stream : streams) names.emplace_back(stream.first);
  throw config::Error(
      fmt::format("a plot shows one stream of the journal.\n  Pick {} with --stream.",
                  dsp::alternatives(names)));
}

/// Sums over time, weighted by it.
struct Sums {
  double seconds = 0;
  double duty = 0;
  double power = 0;
  double floor = 0;
};

/// Calls `visit(cell, overlap)` for each of `count` equal cells of `whole` that `part` reaches
/// into.
template <class Visit>
void each_cell(Interval whole, int count, Interval part, Visit visit) {
  const double low = std::clamp(whole.share_of(part.low), 0.0, 1.0) * count;
  const double high = std::clamp(whole.share_of(part.high), 0.0, 1.0) * count;
  for (auto cell = static_cast<int>(low); cell < high; ++cell)
    visit(cell, std::min(high, cell + 1.0) - std::max(low, 1.0 * cell));
}

}  // namespace

void OccupancyLog::add(Interval time_s, dsp::Occupancy occupancy) {
  points_ += occupancy.duty.size();
  if (points_ > kMaxOccupancyPoints) {
    throw config::Error(
        fmt::format("a plot takes {} points of occupancy, and there are more. Raise "
                    "occupancy-interval, or show less with --from and --to.",
                    kMaxOccupancyPoints));
  }
  rows_.push_back({time_s, std::move(occupancy)});
}

bool is_journal(const std::string& path) {
  std::string magic(15, ' ');
  std::ifstream(path).read(magic.data(), std::ssize(magic));
  return magic == "SQLite format 3";
}

OccupancyLog read_occupancy(const Request& request, const std::optional<std::string>& stream) {
  const std::string name = journal_stream(request.recording, stream);
  OccupancyLog log;
  std::optional<io::Timestamp> first;
  io::Replay replay{.events = {}, .oldest = {}, .missing = {}, .more = true};
  for (std::uint64_t after = 0; replay.more;) {
    replay = io::replay_journal(request.recording, name, after,
                                std::numeric_limits<std::int64_t>::max(), io::kMaxReplayEvents);
    if (replay.events.empty()) break;
    after = nlohmann::json::parse(replay.events.back()).at("seq");
    for (const std::string& text : replay.events) {
      if (!text.starts_with(R"({"type":"occupancy")")) continue;
      const auto event = nlohmann::json::parse(text);
      const auto time = io::parse_timestamp(
          event.at(event.at("time").is_null() ? "wall_time" : "time").get<std::string>());
      if (!time) continue;
      if (!first) log.start = io::to_string(first.emplace(*time));
      const double start_s = io::seconds_between(*first, *time);
      const Interval time_s{start_s, start_s + event.at("duration_s").get<double>()};
      if (time_s.high <= request.from_s.value_or(-HUGE_VAL) ||
          time_s.low >= request.to_s.value_or(HUGE_VAL))
        continue;
      log.add(time_s, {0, 0, event.at("low_hz"), event.at("high_hz"), event.at("duty"),
                       event.at("power_dbfs"), event.at("floor_dbfs")});
    }
  }
  return log;
}

void draw_occupancy(const OccupancyLog& log, const Request& request, Canvas& canvas) {
  if (log.rows().empty())
    throw config::Error(
        "there is no occupancy event to draw. A daemon's burst detector makes them with "
        "occupancy-interval.");
  Grid grid{.x = {HUGE_VAL, -HUGE_VAL}, .y = {HUGE_VAL, -HUGE_VAL}, .dbfs = {}};
  double step_hz = HUGE_VAL;
  for (const auto& [time_s, own] : log.rows()) {
    grid.x = {std::min(grid.x.low, own.low_hz), std::max(grid.x.high, own.high_hz)};
    grid.y = {std::min(grid.y.low, time_s.low), std::max(grid.y.high, time_s.high)};
    step_hz = std::min(step_hz, (own.high_hz - own.low_hz) / static_cast<double>(own.duty.size()));
  }
  grid.x = request.band_hz.value_or(grid.x);

  const std::string title =
      request.title.value_or(std::filesystem::path(request.recording).filename().string());
  const std::string summary =
      fmt::format("occupancy in {} intervals of {}, and parts of {}{}", log.rows().size(),
                  dsp::format_quantity(log.rows().front().time_s.size(), dsp::Unit::seconds, 3),
                  dsp::format_quantity(step_hz, dsp::Unit::hertz, 3),
                  log.start.empty() ? "" : ", from " + log.start);
  const std::vector<Box> cells = lay_out(canvas, dsp::printable(title), summary, 1, 3);
  const Box top{cells[0].left, cells[0].top, cells[0].width, cells[1].bottom() - cells[0].top};
  const Box area = Chart::area_in(canvas, top);
  grid.columns =
      static_cast<int>(std::clamp<double>(std::round(grid.x.size() / step_hz), 1, area.width));
  grid.rows = area.height;

  std::vector<Sums> map(static_cast<std::size_t>(grid.columns) * grid.rows);
  std::vector<Sums> means(grid.columns);
  for (const OccupancyLog::Row& row : log.rows()) {
    const dsp::Occupancy& own = row.occupancy;
    const Interval band{own.low_hz, own.high_hz};
    const auto points = static_cast<double>(own.duty.size());
    for (std::size_t i = 0; i < own.duty.size(); ++i) {
      const Interval part{band.at(static_cast<double>(i) / points),
                          band.at(static_cast<double>(i + 1) / points)};
      each_cell(grid.x, grid.columns, part, [&](int column, double share) {
        const double weight = share * row.time_s.size();
        Sums& mean = means[column];
        mean = {mean.seconds + weight, mean.duty + weight * own.duty[i],
                mean.power + weight * std::pow(10, own.power_dbfs.at(i) / 10),
                mean.floor + weight * std::pow(10, own.floor_dbfs.at(i) / 10)};
        each_cell(grid.y, grid.rows, row.time_s, [&](std::int64_t line, double time) {
          map[line * grid.columns + column].seconds += share * time;
          map[line * grid.columns + column].duty += share * time * own.duty[i];
        });
      });
    }
  }
  for (const Sums& cell : map)
    grid.dbfs.push_back(cell.seconds > 0 ? static_cast<float>(100 * cell.duty / cell.seconds)
                                         : NAN);
  const Scale frequencies{"Frequency", "Hz", grid.x};
  Chart(canvas, top, "", frequencies, {"Time", "s", grid.y})
      .picture(grid, {0, 100}, "Duty cycle", "%");

  std::vector<Point> powers;
  std::vector<Point> floors;
  for (int column = 0; column < grid.columns; ++column) {
    const Sums& mean = means[column];
    if (mean.seconds == 0) continue;
    const double hz = grid.x.at((column + 0.5) / grid.columns);
    powers.push_back({hz, 10 * std::log10(mean.power / mean.seconds)});
    floors.push_back({hz, 10 * std::log10(mean.floor / mean.seconds)});
  }
  if (powers.empty()) throw config::Error("band lies outside that of every occupancy event.");
  const Interval heights{std::ranges::min(floors, {}, &Point::y).y - 3,
                         std::ranges::max(powers, {}, &Point::y).y + 3};
  Chart chart(canvas, cells[2], "", frequencies,
              {"Power in a part", "dBFS", request.levels_dbfs.value_or(heights)});
  chart.curve(floors, kBefore, "floor");
  chart.curve(powers, kAfter, "mean power");
}

}  // namespace chirpd::chirpctl::plot
