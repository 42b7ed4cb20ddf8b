// A radar's points and the trails of its objects: on the ground, or without angles over time.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <numbers>

#include "tools/chirpctl/plot/captions.hpp"
#include "tools/chirpctl/plot/figures.hpp"

namespace chirpd::chirpctl::plot {
namespace {

constexpr std::array<Colour, 6> kTrailColours{
    {kAfter, {0, 135, 95}, {125, 60, 170}, {0, 140, 175}, {115, 110, 0}, {40, 40, 40}}};

struct Trail {
  std::vector<Point> places;
  const dsp::Object* last = nullptr;
};

/// The least that holds the radar and all the places, with some room round them.
std::pair<Interval, Interval> bounds_of(std::span<const Point> places, double least_m) {
  Interval x{-least_m, least_m};
  Interval y{0, least_m};
  for (const Point& place : places) {
    x = {std::min(x.low, place.x), std::max(x.high, place.x)};
    y.high = std::max(y.high, place.y);
  }
  return {{x.at(-0.08), x.at(1.08)}, {0, 1.08 * y.high}};
}

void draw_body(Chart& chart, const dsp::Object& object, Colour colour) {
  const dsp::Object::Ground& ground = object.ground.value();
  const double sine = std::sin(ground.axis_deg * std::numbers::pi / 180);
  const double cosine = std::cos(ground.axis_deg * std::numbers::pi / 180);
  const auto corner = [&](int ahead, int right) {
    const double along = ahead * object.length_m / 2;
    const double across = right * ground.width_m / 2;
    return Point{ground.x_m + along * sine + across * cosine,
                 ground.y_m + along * cosine - across * sine};
  };
  chart.trace(std::array{corner(1, 1), corner(1, -1), corner(-1, -1), corner(-1, 1), corner(1, 1)},
              colour);
}

}  // namespace

void draw_from_above(const Survey& survey, Canvas& canvas) {
  const dsp::Plan::Radar& radar = survey.plan.radar.value();
  const bool angles = radar.azimuth_resolution > 0;

  std::vector<Point> places;
  for (const dsp::Detection& found : survey.detections) {
    const auto& target = std::get<dsp::TargetEstimate>(found.estimate);
    places.push_back(
        {target.x_m.value_or(survey.seconds(found.sample)), target.y_m.value_or(target.range_m)});
  }
  const std::size_t points = places.size();
  std::map<std::uint64_t, Trail> trails;
  for (const dsp::Group& group : survey.groups) {
    const auto& object = std::get<dsp::Object>(group.facts);
    // A trail ends where its object was last seen, however long that coasted.
    if (object.points == 0) continue;
    places.push_back(angles ? Point{object.ground->x_m, object.ground->y_m}
                            : Point{survey.seconds(group.sample), object.range_m});
    trails[group.name].places.push_back(places.back());
    trails[group.name].last = &object;
  }

  std::string drawn = fmt::format("{} object{}", trails.size(), trails.size() == 1 ? "" : "s");
  if (survey.groups.size() == Survey::kMaxGroups)
    drawn += fmt::format(" up to {:.4g} s", survey.seconds(survey.groups.back().sample));
  const Box cell = lay_out(canvas, title_of(survey), summary_of(survey, drawn), 1, 1).front();
  auto [x, y] = bounds_of(places, 4 * radar.range_resolution_m);
  if (angles) {
    const Box area = Chart::area_in(canvas, cell);
    const double m_per_pixel = std::max(x.size() / area.width, y.size() / area.height);
    x = {x.at(0.5) - m_per_pixel * area.width / 2, x.at(0.5) + m_per_pixel * area.width / 2};
    y.high = m_per_pixel * area.height;
  } else {
    x = {survey.seconds(survey.span.first) - radar.frame_period_s / 2,
         survey.seconds(survey.span.end)};
  }
  Chart chart(canvas, cell,
              angles ? "From above" : "Range over time, since there are no angles without antennas",
              angles ? Scale{"Across, x", "m", x} : Scale{"Time", "s", x},
              {angles ? "Ahead, y" : "Range", "m", y});
  for (const Point& place : std::span(places).first(points)) chart.dot(place, 1.4, kFound);
  chart.key(kFound, "point");
  if (angles) chart.dot({0, 0}, 7, kGuide, "radar");
  std::size_t count = 0;
  for (const auto& [name, trail] : trails) {
    const Colour colour = kTrailColours.at(count++ % kTrailColours.size());
    chart.trace(trail.places, colour);
    chart.key(kAfter, "an object's trail, which ends at its name");
    if (angles) draw_body(chart, *trail.last, colour);
    chart.dot(trail.places.back(), 3.5, colour, std::to_string(name));
  }
}

}  // namespace chirpd::chirpctl::plot
