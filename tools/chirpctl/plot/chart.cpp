#include "tools/chirpctl/plot/chart.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "config/error.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::chirpctl::plot {
namespace {

constexpr Colour kInk{25, 25, 25};
constexpr Colour kRule{232, 232, 232};
constexpr Colour kNoSamples{150, 150, 150};
constexpr Colour kHatching{225, 225, 225};

/// Lengths here are in the pixels of a picture of the usual size, and are multiplied by this.
double zoom_of(const Canvas& canvas) {
  return std::max(0.7, std::min(canvas.whole().width / 1400.0, canvas.whole().height / 850.0));
}

int whole_pixels(double pixels) { return static_cast<int>(std::lround(pixels)); }

/// The round values of a scale, and how they are written.
struct Ticks {
  /// `room(label)` is the pixels that a label needs, of `pixels` in all.
  template <class Room>
  Ticks(const Scale& scale, double pixels, Room room) {
    constexpr std::array kPrefixes{"p", "n", "µ", "m", "", "k", "M", "G", "T", "P", "E"};
    const Interval range = scale.range;
    const double largest = std::max(std::abs(range.low), std::abs(range.high));
    if (!(range.size() > 1e-11 * std::max(largest, 1e-6))) {
      throw config::Error(fmt::format("the axis {} is too narrow to draw: from {} to {} {}.",
                                      dsp::quote(scale.name), range.low, range.high, scale.unit));
    }
    const bool hertz = scale.unit.starts_with("Hz");
    const int least = scale.unit == "s" ? -4 : hertz ? -1 : 0;
    const int most = hertz ? 6 : scale.unit == "m" ? 1 : 0;
    // 1420 MHz, as people say, and not 1.42 GHz.
    const auto thousands =
        static_cast<int>(std::clamp<double>(std::floor(std::log10(largest / 2) / 3), least, most));
    const double unit = std::pow(1000.0, thousands);
    title = fmt::format("{} ({}{})", scale.name, kPrefixes.at(thousands + 4), scale.unit);

    const double finest = range.size() / 50;
    for (int n = 3 * static_cast<int>(std::floor(std::log10(finest / unit))); values.empty(); ++n) {
      const int exponent = static_cast<int>(std::floor(n / 3.0));
      const double step = std::array{1, 2, 5}.at(n - 3 * exponent) * std::pow(10.0, exponent);
      const auto label = [&](double value) {
        return fmt::format("{}{:.{}f}", value < 0 ? "−" : "", std::abs(value),
                           std::max(0, -exponent));
      };
      const double first = std::ceil(range.low / unit / step - 1e-9);
      const double count = std::floor(range.high / unit / step + 1e-9) - first + 1;
      if (count < 1) return;
      if (count > 1 && pixels * step * unit / range.size() < room(label(-largest / unit))) continue;
      for (int i = 0; i < count; ++i) {
        values.push_back((first + i) * step * unit);
        labels.push_back(label((first + i) * step));
      }
    }
  }

  std::string title;
  std::vector<double> values;
  std::vector<std::string> labels;
};

void outline(Canvas& canvas, Box box) {
  canvas.fill({box.left - 1, box.top - 1, box.width + 2, 1}, kInk);
  canvas.fill({box.left - 1, box.bottom(), box.width + 2, 1}, kInk);
  canvas.fill({box.left - 1, box.top, 1, box.height}, kInk);
  canvas.fill({box.right(), box.top, 1, box.height}, kInk);
}

/// On the left of the box with a `side` of -1, and on its right with 1.
void draw_upright_scale(Canvas& canvas, Box box, const Scale& scale, int side) {
  const double zoom = zoom_of(canvas);
  const Ticks ticks(scale, box.height, [&](const std::string&) { return 42 * zoom; });
  const int edge = side < 0 ? box.left : box.right();
  const int tick = whole_pixels(5 * zoom);
  double widest = 0;
  for (std::size_t i = 0; i < ticks.values.size(); ++i) {
    const double y = box.bottom() - scale.range.share_of(ticks.values[i]) * box.height;
    canvas.fill({box.left, static_cast<int>(y), side < 0 ? box.width : 0, 1}, kRule);
    canvas.fill({side < 0 ? edge - tick : edge, static_cast<int>(y), tick, 1}, kInk);
    canvas.text(ticks.labels[i], {edge + side * 8 * zoom, y},
                {13 * zoom, side < 0 ? 1.0 : 0, kInk});
    widest = std::max(widest, canvas.text_width(ticks.labels[i], 13 * zoom));
  }
  canvas.text(ticks.title, {edge + side * (widest + 22 * zoom), box.top + box.height / 2.0},
              {14 * zoom, 0.5, kInk, true});
}

/// The cells that pixel `index` of `pixels` covers; at least one, unless it is outside the grid.
std::pair<int, int> cells_under(int index, int pixels, Interval shown, Interval grid, int cells) {
  const auto place = [&](double pixel) { return grid.share_of(shown.at(pixel / pixels)) * cells; };
  const double middle = std::floor(place(index + 0.5));
  if (middle < 0 || middle >= cells) return {0, 0};
  return {static_cast<int>(std::clamp(std::round(place(index)), 0.0, middle)),
          static_cast<int>(std::clamp<double>(std::round(place(index + 1)), middle + 1, cells))};
}

}  // namespace

Interval levels_of(const Grid& grid) {
  std::vector<float> levels;
  std::ranges::copy_if(grid.dbfs, std::back_inserter(levels), [](float x) { return x > -369; });
  if (levels.empty()) return {-100, 0};
  const auto usual = levels.begin() + std::ssize(levels) / 3;
  std::nth_element(levels.begin(), usual, levels.end());
  const double highest = std::ceil(std::ranges::max(levels));
  const double lowest = std::max<double>(std::floor(*usual) - 2, highest - 100);
  return {lowest, std::max(highest, lowest + 20)};
}

Interval heights_of(std::span<const Point> curve, double depth) {
  const auto [lowest, highest] = std::ranges::minmax(curve, {}, &Point::y);
  const double size = std::clamp(highest.y - lowest.y, 6.0, std::max(depth, 6.0));
  return {highest.y - 1.04 * size, highest.y + 0.1 * size};
}

std::vector<Box> lay_out(Canvas& canvas, std::string_view title, std::string_view subtitle,
                         int columns, int rows) {
  const double zoom = zoom_of(canvas);
  const Box whole = canvas.whole();
  const auto write = [&](std::string_view words, double y, double size, Colour colour) {
    const double room = whole.width - 40 * zoom;
    while (size > 8 && canvas.text_width(words, size) > room) size -= 1;
    canvas.text(words, {20 * zoom, y * zoom}, {size, 0, colour});
  };
  write(title, 24, 19 * zoom, kInk);
  write(subtitle, 50, 13 * zoom, kGuide);
  const int top = whole_pixels(64 * zoom);
  const int width = whole.width / columns;
  const int height = (whole.height - top) / rows;
  std::vector<Box> cells;
  cells.reserve(static_cast<std::size_t>(columns) * rows);
  for (int i = 0; i < columns * rows; ++i)
    cells.push_back({i % columns * width, top + i / columns * height, width, height});
  return cells;
}

Box Chart::area_in(const Canvas& canvas, Box cell) {
  const auto zoomed = [&](double pixels) { return whole_pixels(pixels * zoom_of(canvas)); };
  return {cell.left + zoomed(108), cell.top + zoomed(34), cell.width - zoomed(108 + 100),
          cell.height - zoomed(34 + 56)};
}

Chart::Chart(Canvas& canvas, Box cell, std::string_view title, const Scale& x, const Scale& y)
    : canvas_(canvas),
      zoom_(zoom_of(canvas)),
      area_(area_in(canvas, cell)),
      x_(x.range),
      y_(y.range),
      title_end_(area_.left + canvas.text_width(title, 15 * zoom_)),
      keys_start_(area_.right()) {
  canvas.clip(canvas.whole());
  canvas.text(title, {1.0 * area_.left, area_.top - 15 * zoom_}, {15 * zoom_, 0, kInk});
  const Ticks ticks(x, area_.width, [&](const std::string& label) {
    return std::max(canvas.text_width(label, 13 * zoom_) + 20 * zoom_, 60 * zoom_);
  });
  for (std::size_t i = 0; i < ticks.values.size(); ++i) {
    const double at = pixel_of({ticks.values[i], y_.low}).x;
    canvas.fill({static_cast<int>(at), area_.top, 1, area_.height}, kRule);
    canvas.fill({static_cast<int>(at), area_.bottom(), 1, whole_pixels(5 * zoom_)}, kInk);
    canvas.text(ticks.labels[i], {at, area_.bottom() + 16 * zoom_}, {13 * zoom_, 0.5, kInk});
  }
  canvas.text(ticks.title, {area_.left + area_.width / 2.0, area_.bottom() + 38 * zoom_},
              {14 * zoom_, 0.5, kInk});
  draw_upright_scale(canvas, area_, y, -1);
  outline(canvas, area_);
  canvas.clip(area_);
}

Point Chart::pixel_of(Point place) const {
  return {area_.left + x_.share_of(place.x) * area_.width,
          area_.bottom() - y_.share_of(place.y) * area_.height};
}

void Chart::picture(const Grid& grid, Interval levels, const std::string& name,
                    const std::string& unit) {
  canvas_.image(area_, [&](int x, int y) {
    const auto [low, high] = cells_under(area_.height - 1 - y, area_.height, y_, grid.y, grid.rows);
    const auto [left, right] = cells_under(x, area_.width, x_, grid.x, grid.columns);
    float level = NAN;
    for (std::ptrdiff_t row = low; row < high; ++row) {
      for (int column = left; column < right; ++column)
        level = std::fmax(level, grid.dbfs[row * grid.columns + column]);
    }
    return std::isnan(level) ? kNoSamples : level_colour(levels.share_of(level));
  });
  canvas_.clip(canvas_.whole());
  const Box bar{area_.right() + whole_pixels(12 * zoom_), area_.top, whole_pixels(14 * zoom_),
                area_.height};
  canvas_.image(bar, [&](int, int y) { return level_colour(1 - (y + 0.5) / bar.height); });
  draw_upright_scale(canvas_, bar, {name, unit, levels}, 1);
  outline(canvas_, bar);
  canvas_.clip(area_);
}

void Chart::curve(std::span<const Point> points, Colour colour, const std::string& label) {
  std::vector<Point> pixels;
  for (const Point& point : points) {
    const Point at = pixel_of(point);
    if (pixels.empty() || std::floor(at.x) != std::floor(pixels.back().x)) {
      pixels.push_back(at);
    } else if (at.y < pixels.back().y) {
      pixels.back() = at;
    }
  }
  for (std::size_t i = 1; i < pixels.size(); ++i)
    canvas_.line(pixels[i - 1], pixels[i], 1.4 * zoom_, colour);
  key(colour, label);
}

void Chart::dashes(Point from, Point to, double width, Colour colour) {
  canvas_.line(from, to, width * zoom_, colour, 6 * zoom_);
}

void Chart::sweep(Point from, Point to) { dashes(pixel_of(from), pixel_of(to), 1.5, kFound); }

void Chart::guide_at_x(double x, Colour colour, const std::string& label) {
  if (!x_.holds(x)) return;
  dashes(pixel_of({x, y_.low}), pixel_of({x, y_.high}), 1, colour);
  key(colour, label);
}

void Chart::guide_at_y(double y, Colour colour, const std::string& label) {
  if (!y_.holds(y)) return;
  dashes(pixel_of({x_.low, y}), pixel_of({x_.high, y}), 1, colour);
  key(colour, label);
}

void Chart::trace(std::span<const Point> points, Colour colour) {
  for (std::size_t i = 1; i < points.size(); ++i)
    canvas_.line(pixel_of(points[i - 1]), pixel_of(points[i]), 1.5 * zoom_, colour);
}

void Chart::bracket(Interval x, double y) {
  const Point start = pixel_of({x.low, y});
  const Point end = pixel_of({x.high, y});
  for (const int side : {-1, 1}) {
    const double inner = start.y + side * 22 * zoom_;
    const double outer = start.y + side * 29 * zoom_;
    canvas_.line({start.x, outer}, {end.x, outer}, 1.5 * zoom_, kFound);
    for (const double at : {start.x, end.x}) canvas_.line({at, inner}, {at, outer}, zoom_, kFound);
  }
}

void Chart::box(Interval x, Interval y, Colour colour, const std::string& label) {
  const double clear = (label.empty() ? 1.5 : 5) * zoom_;
  const Point low = pixel_of({x.low, y.low});
  const Point high = pixel_of({x.high, y.high});
  const std::array<Point, 5> corners{{{low.x - clear, high.y - clear},
                                      {high.x + clear, high.y - clear},
                                      {high.x + clear, low.y + clear},
                                      {low.x - clear, low.y + clear},
                                      {low.x - clear, high.y - clear}}};
  for (std::size_t i = 1; i < corners.size(); ++i)
    canvas_.line(corners.at(i - 1), corners.at(i), 1.3 * zoom_, colour);
  if (label.empty()) return;
  // Groups on one frequency each get a line.
  Point place{std::max(corners[0].x, area_.left + 4 * zoom_), corners[0].y - 9 * zoom_};
  const double end = place.x + canvas_.text_width(label, 12 * zoom_);
  const auto is_taken = [&](const Point& other) {
    return other.x > place.x && std::abs(other.y - place.y) < 13 * zoom_;
  };
  for (int line = 0; line < 3 && std::ranges::any_of(label_ends_, is_taken); ++line)
    place.y -= 15 * zoom_;
  if (std::ranges::any_of(label_ends_, is_taken)) return;
  label_ends_.push_back({end, place.y});
  canvas_.text(label, place, {12 * zoom_, 0, colour});
}

void Chart::ring(Point place) { canvas_.ring(pixel_of(place), 11 * zoom_, 1.8 * zoom_, kFound); }

void Chart::dot(Point place, double radius, Colour colour, const std::string& label) {
  const Point at = pixel_of(place);
  canvas_.ring(at, radius * zoom_ / 2, radius * zoom_, colour);
  if (label.empty()) return;
  const double width = canvas_.text_width(label, 13 * zoom_);
  const Point end{std::min(at.x + (radius + 4) * zoom_ + width, area_.right() - 2 * zoom_),
                  at.y - 10 * zoom_};
  if (std::ranges::any_of(label_ends_, [&](const Point& other) {
        return std::abs(other.x - end.x) < width && std::abs(other.y - end.y) < 13 * zoom_;
      })) {
    return;
  }
  label_ends_.push_back(end);
  canvas_.text(label, end, {13 * zoom_, 1, colour});
}

void Chart::hatch(Interval x, Interval y, const std::string& label) {
  if (x.high < x_.low || x.low > x_.high || y.high < y_.low || y.low > y_.high) return;
  const Point corner = pixel_of({std::max(x.low, x_.low), std::min(y.high, y_.high)});
  const Point other = pixel_of({std::min(x.high, x_.high), std::max(y.low, y_.low)});
  const int left = std::min(whole_pixels(corner.x), area_.right() - 1);
  const int top = std::min(whole_pixels(corner.y), area_.bottom() - 1);
  const Box box{left, top, std::max(whole_pixels(other.x) - left, 1),
                std::max(whole_pixels(other.y) - top, 1)};
  canvas_.clip(box);
  canvas_.fill(box, kHatching, 0.2);
  const int period = whole_pixels(8 * zoom_);
  // In whole pixels: a smooth edge would have the grey that stands for no samples.
  for (int row = top; row < box.bottom(); ++row) {
    for (int column = left - (row + left) % period; column < box.right(); column += period)
      canvas_.fill({column, row, period / 4, 1}, kHatching, 0.75);
  }
  canvas_.clip(area_);
  key(kNoSamples, label);
}

void Chart::key(Colour colour, const std::string& label) {
  if (label.empty() || std::ranges::find(keys_, label) != keys_.end()) return;
  keys_.push_back(label);
  const double start = keys_start_ - canvas_.text_width(label, 12 * zoom_) - 20 * zoom_;
  if (start < title_end_ + 8 * zoom_) return;
  const double y = area_.top - 14 * zoom_;
  canvas_.clip(canvas_.whole());
  canvas_.line({start, y}, {start + 14 * zoom_, y}, 2.5 * zoom_, colour);
  canvas_.text(label, {keys_start_, y}, {12 * zoom_, 1, kInk});
  canvas_.clip(area_);
  keys_start_ = start - 14 * zoom_;
}

}  // namespace chirpd::chirpctl::plot
