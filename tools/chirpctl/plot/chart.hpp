#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tools/chirpctl/plot/canvas.hpp"

namespace chirpd::chirpctl::plot {

inline constexpr Colour kFound{255, 59, 48};      ///< What the detector reported, and nothing else.
inline constexpr Colour kGrouped{255, 255, 255};  ///< A train or a packet, over a picture.
inline constexpr Colour kAfter{20, 90, 170};
inline constexpr Colour kBefore{175, 175, 175};
inline constexpr Colour kGuide{70, 70, 70};

struct Interval {
  double low = 0;
  double high = 0;

  [[nodiscard]] double size() const { return high - low; }
  [[nodiscard]] double at(double share) const { return low + share * size(); }
  [[nodiscard]] double share_of(double value) const { return (value - low) / size(); }
  [[nodiscard]] bool holds(double value) const { return value >= low && value <= high; }
};

struct Scale {
  std::string name;
  std::string unit;  ///< Seconds, hertz and metres get the prefix that suits.
  Interval range;
};

/// Levels in cells of equal size.
struct Grid {
  Interval x;
  Interval y;
  int columns = 0;
  int rows = 0;
  std::vector<float> dbfs;  ///< [row][column], both rising. NaN where there are no samples.
};

/// From a little under the usual level to the highest.
[[nodiscard]] Interval levels_of(const Grid& grid);
/// For the values of a curve in dB: from `depth` under the highest, with some room above.
[[nodiscard]] Interval heights_of(std::span<const Point> curve, double depth);

/// Writes the two lines at the top, and returns a cell for each chart below, row by row.
[[nodiscard]] std::vector<Box> lay_out(Canvas& canvas, std::string_view title,
                                       std::string_view subtitle, int columns, int rows);

/// A pair of labelled axes, and what is drawn between them in their units.
class Chart {
 public:
  /// Keeps the reference.
  Chart(Canvas& canvas, Box cell, std::string_view title, const Scale& x, const Scale& y);

  /// The part of a cell that lies between the axes.
  [[nodiscard]] static Box area_in(const Canvas& canvas, Box cell);

  /// With its colour bar. A pixel that covers several cells shows the highest.
  void picture(const Grid& grid, Interval levels, const std::string& name = "Power",
               const std::string& unit = "dBFS");
  /// In order of x. Where a pixel covers several points, it passes through the highest.
  void curve(std::span<const Point> points, Colour colour, const std::string& label);
  void guide_at_x(double x, Colour colour, const std::string& label);
  void guide_at_y(double y, Colour colour, const std::string& label);

  // These are for drawing over a picture.
  void trace(std::span<const Point> points, Colour colour = kFound);
  /// Dashed, which lets the signal show through.
  void sweep(Point from, Point to);
  /// A bar above the place and one below, which leave it free.
  void bracket(Interval x, double y);
  /// Just outside the place, with the label above it if there is room.
  void box(Interval x, Interval y, Colour colour, const std::string& label = {});
  void ring(Point place);
  /// The label stands beside it, if there is room.
  void dot(Point place, double radius, Colour colour, const std::string& label = {});
  void hatch(Interval x, Interval y, const std::string& label);

  /// Names a colour above the chart. Each label is written once.
  void key(Colour colour, const std::string& label);

 private:
  [[nodiscard]] Point pixel_of(Point place) const;
  void dashes(Point from, Point to, double width, Colour colour);

  Canvas& canvas_;
  double zoom_;
  Box area_;
  Interval x_;
  Interval y_;
  std::vector<std::string> keys_;
  std::vector<Point> label_ends_;
  double title_end_ = 0;
  double keys_start_;
};

}  // namespace chirpd::chirpctl::plot
