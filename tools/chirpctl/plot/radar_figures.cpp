// A radar's map, and the cuts through one target.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tools/chirpctl/plot/captions.hpp"
#include "tools/chirpctl/plot/figures.hpp"

namespace chirpd::chirpctl::plot {
namespace {

struct PeakMap {
  Grid grid;
  std::int64_t frames = 0;
};

/// The detector's own pictures of the whole frames within `span`.
PeakMap peak_map(const Survey& survey, Span span) {
  dsp::Search search = survey.search;
  search.input.center_freq_hz = survey.run_at(span.first).center_freq_hz;
  const std::int64_t frame_samples = survey.radar()->frame_samples();
  const auto sample_bytes = static_cast<std::int64_t>(search.input.sample_bytes());
  const auto detector = dsp::make_detector(search, survey.backend);
  detector->watch(dsp::PictureRequest{dsp::kMaxPicturePoints, dsp::kMaxSampleIndex});
  PeakMap peaks;
  dsp::Findings unused;
  const auto finish = [&] {
    dsp::Pictures pictures;
    detector->finish(unused);
    detector->take_pictures(pictures);
    for (const dsp::Picture& picture : pictures) {
      const auto& map = std::get<dsp::RadarMap>(picture);
      if (peaks.frames == 0) {
        peaks.grid = {{map.near_m, map.far_m},
                      {map.low_m_s, map.high_m_s},
                      static_cast<int>(map.ranges),
                      static_cast<int>(map.velocities),
                      map.power_dbfs};
      }
      std::ranges::transform(peaks.grid.dbfs, map.power_dbfs, peaks.grid.dbfs.begin(),
                             std::ranges::max);
      peaks.frames += map.samples / frame_samples;
    }
  };
  std::int64_t next = -1;
  survey.read(span, [&](std::int64_t position, std::span<const std::byte> bytes) {
    if (position != next) {
      const std::int64_t skipped = (frame_samples - position % frame_samples) % frame_samples;
      if (skipped * sample_bytes >= std::ssize(bytes)) return;
      bytes = bytes.subspan(skipped * sample_bytes);
      finish();
      detector->seek(position += skipped);
    }
    detector->push(bytes, unused);
    unused.clear();
    next = position + std::ssize(bytes) / sample_bytes;
  });
  finish();
  if (peaks.frames == 0) {
    throw config::Error(fmt::format(
        "there is no whole frame of {} samples to draw. Is the recording cut short, or are pulses, "
        "pulse-samples or channels wrong?",
        frame_samples));
  }
  return peaks;
}

Scale ranges_of(const Survey& survey, const Grid& map) {
  const auto& gate = survey.radar()->ranges_m;
  const Interval asked = gate ? Interval{gate->min, gate->max} : map.x;
  if (asked.low >= map.x.high) {
    throw config::Error(
        fmt::format("ranges lies outside the map, which ends at {:.6g} m.", map.x.high));
  }
  return {"Range", "m", {asked.low, std::min(asked.high, map.x.high)}};
}

Scale velocities_of(const Grid& map) { return {"Velocity, going away", "m/s", map.y}; }

Point place_of(const dsp::Detection& found, const Grid& map) {
  const auto& target = std::get<dsp::TargetEstimate>(found.estimate);
  // The map folds velocities, and its fastest cell stands for both signs.
  const double spans = std::floor((target.velocity_m_s - map.y.low) / map.y.size());
  return {target.range_m, target.velocity_m_s - spans * map.y.size()};
}

void draw_targets(const Survey& survey, const Grid& map, std::span<const dsp::Detection> targets,
                  Canvas& canvas, Box cell) {
  Chart chart(canvas, cell, "", ranges_of(survey, map), velocities_of(map));
  chart.picture(map, survey.request.levels_dbfs.value_or(levels_of(map)));
  for (const dsp::Detection& found : targets) {
    chart.ring(place_of(found, map));
    chart.key(kFound, "detection");
  }
}

}  // namespace

void draw_map(const Survey& survey, Canvas& canvas) {
  const auto [map, frames] = peak_map(survey, survey.span);
  const std::int64_t first = survey.span.first / survey.radar()->frame_samples();
  const std::int64_t last = survey.span.end / survey.radar()->frame_samples() - 1;
  std::string drawn = fmt::format("frame {}", first);
  if (last > first) drawn = fmt::format("peaks of frames {} to {}", first, last);
  if (frames <= last - first)
    drawn += fmt::format(", of which {} are lost", last - first + 1 - frames);
  const auto cells = lay_out(canvas, title_of(survey), summary_of(survey, drawn), 1, 1);
  draw_targets(survey, map, survey.detections, canvas, cells.front());
}

void draw_event(const Survey& survey, const dsp::Detection& event,
                const dsp::TargetEstimate& /*target*/, Canvas& canvas) {
  const Grid map = peak_map(survey, {event.sample, event.sample + event.samples}).grid;
  const auto cells = lay_out(canvas, title_of(survey, event), summary_of(survey, event), 2, 2);
  Box top = cells[0];
  top.width += cells[1].width;
  draw_targets(survey, map, {&event, 1}, canvas, top);

  const Point place = place_of(event, map);
  const auto cell_of = [](double share, int count) {
    return std::clamp(static_cast<int>(share * count), 0, count - 1);
  };
  const std::ptrdiff_t column = cell_of(map.x.share_of(place.x), map.columns);
  const std::ptrdiff_t row = cell_of(map.y.share_of(place.y), map.rows);
  const auto draw_cut = [&](Box cell, const char* title, const Scale& scale, Interval extent,
                            int count, std::ptrdiff_t first, std::ptrdiff_t stride, double target) {
    std::vector<Point> cut(count);
    for (int i = 0; i < count; ++i)
      cut[i] = {extent.at((i + 0.5) / count), map.dbfs[first + i * stride]};
    const double noise_dbfs = event.power_dbfs - event.snr_db;
    const double highest = std::ranges::max(cut, {}, &Point::y).y;
    Chart chart(canvas, cell, title, scale,
                {"Power", "dBFS", heights_of(cut, highest - noise_dbfs + 15)});
    chart.guide_at_x(target, kFound, "detection");
    chart.curve(cut, kAfter, "");
    chart.guide_at_y(noise_dbfs, kGuide, "noise at the target");
  };
  draw_cut(cells[2], "Range cut", ranges_of(survey, map), map.x, map.columns, row * map.columns, 1,
           place.x);
  draw_cut(cells[3], "Doppler cut", velocities_of(map), map.y, map.rows, column, map.columns,
           place.y);
}

}  // namespace chirpd::chirpctl::plot
