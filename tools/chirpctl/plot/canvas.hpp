#pragma once

#include <cairo.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace chirpd::chirpctl::plot {

struct Colour {
  std::uint8_t red = 0;
  std::uint8_t green = 0;
  std::uint8_t blue = 0;
};

/// From dark violet at 0 to yellow at 1. Lightness and hue rise evenly in the Oklab space, so equal
/// steps of level look equal, in grey too.
[[nodiscard]] Colour level_colour(double share);

/// In pixels from the top left corner, or in a chart's units.
struct Point {
  double x = 0;
  double y = 0;
};

struct Box {
  int left = 0;
  int top = 0;
  int width = 0;
  int height = 0;

  [[nodiscard]] int right() const { return left + width; }
  [[nodiscard]] int bottom() const { return top + height; }
};

struct TextStyle {
  double size = 13;  ///< In pixels.
  double align = 0;  ///< The share of the text that comes before its place.
  Colour colour{};
  bool upwards = false;
};

/// A white image to draw on, with smooth edges.
class Canvas {
 public:
  /// With no `font` file it takes DejaVu Sans, or what fontconfig puts in its place. Throws
  /// config::Error if there is none to be read.
  Canvas(int width, int height, const std::optional<std::string>& font);

  [[nodiscard]] Box whole() const { return whole_; }
  /// Nothing is drawn outside this from here on. It lies within whole().
  void clip(Box box);

  /// Sets each pixel to `colour_at(x, y)`, counted from the box's top left corner.
  void image(Box box, const std::function<Colour(int, int)>& colour_at);
  void fill(Box box, Colour colour, double cover = 1);
  /// With a `dash`, in pixels, it is dashed, and starts and ends with one.
  void line(Point from, Point to, double width, Colour colour, double dash = 0);
  void ring(Point centre, double radius, double width, Colour colour);

  /// With the middle of its capitals at the height of `place`. Bytes that are not UTF-8 are
  /// escaped.
  void text(std::string_view words, Point place, const TextStyle& style);
  [[nodiscard]] double text_width(std::string_view words, double size);

  [[nodiscard]] std::string png() const;

 private:
  Box whole_;
  Box clip_;
  std::unique_ptr<cairo_t, decltype(&cairo_destroy)> cairo_{nullptr, cairo_destroy};
};

}  // namespace chirpd::chirpctl::plot
