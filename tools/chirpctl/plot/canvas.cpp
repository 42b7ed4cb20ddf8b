#include "tools/chirpctl/plot/canvas.hpp"

#include <cairo-ft.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <new>
#include <numbers>
#include <stdexcept>

#include "config/error.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::chirpctl::plot {
namespace {

template <class Object>
std::unique_ptr<Object, void (*)(Object*)> owned(Object* object, void (*destroy)(Object*)) {
  return {object, destroy};
}

void check(cairo_status_t status) {
  if (status == CAIRO_STATUS_NO_MEMORY) throw std::bad_alloc();
  if (status != CAIRO_STATUS_SUCCESS)
    throw std::runtime_error(fmt::format("Cairo cannot draw: {}", cairo_status_to_string(status)));
}

auto installed_font() {
  const auto fonts = owned(FcInitLoadConfigAndFonts(), FcConfigDestroy);
  const auto wanted =
      owned(FcNameParse(reinterpret_cast<const FcChar8*>("DejaVu Sans,sans-serif:outline=true")),
            FcPatternDestroy);
  if (!fonts || !wanted) throw std::bad_alloc();
  FcConfigSubstitute(fonts.get(), wanted.get(), FcMatchPattern);
  FcDefaultSubstitute(wanted.get());
  FcResult result = FcResultNoMatch;
  auto font = owned(FcFontMatch(fonts.get(), wanted.get(), &result), FcPatternDestroy);
  if (!font) {
    throw config::Error(
        "no font is installed.\n  Install fonts-dejavu-core, or give a TrueType file with --font.");
  }
  FcPatternDel(font.get(), FC_RGBA);  // A file is not made for one screen's subpixels.
  return font;
}

auto font_in(const std::string& path) {
  std::error_code ignored;
  const auto* name = reinterpret_cast<const FcChar8*>(path.c_str());
  int faces = 0;
  auto font = owned(std::filesystem::is_regular_file(path, ignored)
                        ? FcFreeTypeQuery(name, 0, nullptr, &faces)
                        : nullptr,
                    FcPatternDestroy);
  FcBool outline = FcFalse;
  if (font) FcPatternGetBool(font.get(), FC_OUTLINE, 0, &outline);
  if (outline == FcFalse) {
    throw config::Error(fmt::format("font {} is not a TrueType or OpenType file that can be read.",
                                    dsp::quote(path)));
  }
  return font;
}

/// Text that Cairo refuses would end all drawing, and it refuses noncharacters such as U+FFFF too.
std::string drawable(cairo_t* cairo, std::string_view words) {
  std::string text = dsp::printable(words);
  cairo_glyph_t* glyphs = nullptr;
  int count = 0;
  if (cairo_scaled_font_text_to_glyphs(cairo_get_scaled_font(cairo), 0, 0, text.c_str(), -1,
                                       &glyphs, &count, nullptr, nullptr,
                                       nullptr) != CAIRO_STATUS_SUCCESS)
    std::ranges::replace_if(
        text, [](unsigned char byte) { return byte > 0x7F; }, '?');
  cairo_glyph_free(glyphs);
  return text;
}

void set_colour(cairo_t* cairo, Colour colour, double cover = 1) {
  cairo_set_source_rgba(cairo, colour.red / 255.0, colour.green / 255.0, colour.blue / 255.0,
                        cover);
}

void stroke(cairo_t* cairo, double width, Colour colour, double dash = 0) {
  set_colour(cairo, colour);
  cairo_set_line_width(cairo, width);
  cairo_set_dash(cairo, &dash, dash > 0 ? 1 : 0, 0);
  cairo_stroke(cairo);
}

std::uint8_t srgb_of(double light) {
  light = std::clamp(light, 0.0, 1.0);
  const double value = light < 0.0031308 ? 12.92 * light : 1.055 * std::pow(light, 1 / 2.4) - 0.055;
  return static_cast<std::uint8_t>(std::lround(255 * value));
}

Colour from_oklab(double lightness, double a, double b) {
  const double l = std::pow(lightness + 0.3963377774 * a + 0.2158037573 * b, 3);
  const double m = std::pow(lightness - 0.1055613458 * a - 0.0638541728 * b, 3);
  const double s = std::pow(lightness - 0.0894841775 * a - 1.2914855480 * b, 3);
  return {srgb_of(4.0767416621 * l - 3.3077115913 * m + 0.2309699292 * s),
          srgb_of(-1.2684380046 * l + 2.6097574011 * m - 0.3413193965 * s),
          srgb_of(-0.0041960863 * l - 0.7034186147 * m + 1.7076147010 * s)};
}

}  // namespace

Colour level_colour(double share) {
  static const auto table = [] {
    std::array<Colour, 256> colours;
    for (std::size_t i = 0; i < colours.size(); ++i) {
      const double t = static_cast<double>(i) / 255;
      const double hue = (305 - 200 * t) * std::numbers::pi / 180;
      const double chroma = 0.09 + 0.09 * std::pow(t, 3);  // As much as a screen has in the blues.
      colours.at(i) = from_oklab(0.22 + 0.71 * t, chroma * std::cos(hue), chroma * std::sin(hue));
    }
    return colours;
  }();
  return table.at(std::lround(255 * std::clamp(share, 0.0, 1.0)));
}

Canvas::Canvas(int width, int height, const std::optional<std::string>& font)
    : whole_{0, 0, width, height}, clip_(whole_) {
  const auto pattern = font ? font_in(*font) : installed_font();
  const auto face =
      owned(cairo_ft_font_face_create_for_pattern(pattern.get()), cairo_font_face_destroy);
  const auto surface =
      owned(cairo_image_surface_create(CAIRO_FORMAT_RGB24, width, height), cairo_surface_destroy);
  cairo_.reset(cairo_create(surface.get()));
  cairo_set_font_face(cairo_.get(), face.get());
  cairo_set_line_cap(cairo_.get(), CAIRO_LINE_CAP_ROUND);
  fill(whole_, {255, 255, 255});
  check(cairo_status(cairo_.get()));
}

void Canvas::clip(Box box) {
  clip_ = box;
  cairo_reset_clip(cairo_.get());
  cairo_rectangle(cairo_.get(), box.left, box.top, box.width, box.height);
  cairo_clip(cairo_.get());
}

void Canvas::image(Box box, const std::function<Colour(int, int)>& colour_at) {
  cairo_surface_t* surface = cairo_get_target(cairo_.get());
  check(cairo_surface_status(surface));
  cairo_surface_flush(surface);
  for (int y = std::max(box.top, clip_.top); y < std::min(box.bottom(), clip_.bottom()); ++y) {
    auto* row = reinterpret_cast<std::uint32_t*>(cairo_image_surface_get_data(surface) +
                                                 std::ptrdiff_t{y} *
                                                     cairo_image_surface_get_stride(surface));
    for (int x = std::max(box.left, clip_.left); x < std::min(box.right(), clip_.right()); ++x) {
      const Colour colour = colour_at(x - box.left, y - box.top);
      row[x] = colour.red << 16U | colour.green << 8U | colour.blue;
    }
  }
  cairo_surface_mark_dirty(surface);
}

void Canvas::fill(Box box, Colour colour, double cover) {
  set_colour(cairo_.get(), colour, cover);
  cairo_rectangle(cairo_.get(), box.left, box.top, box.width, box.height);
  cairo_fill(cairo_.get());
}

void Canvas::line(Point from, Point to, double width, Colour colour, double dash) {
  // Cairo's coordinates wrap at 2^23, so the line is first cut to the clip (Liang-Barsky).
  const Point way{to.x - from.x, to.y - from.y};
  double first = 0;
  double last = 1;
  const auto keep = [&](double start, double run, double low, double high) {
    if (run == 0) return start >= low && start <= high;
    const auto [enters, leaves] = std::minmax({(low - start) / run, (high - start) / run});
    first = std::max(first, enters);
    last = std::min(last, leaves);
    return std::isfinite(run) && first <= last;
  };
  if (!keep(from.x, way.x, clip_.left - width, clip_.right() + width) ||
      !keep(from.y, way.y, clip_.top - width, clip_.bottom() + width))
    return;
  cairo_move_to(cairo_.get(), from.x + first * way.x, from.y + first * way.y);
  cairo_line_to(cairo_.get(), from.x + last * way.x, from.y + last * way.y);
  const double length = std::hypot(way.x, way.y) * (last - first);
  const double gaps = dash > 0 ? std::round(length / (2 * dash)) : 0;
  stroke(cairo_.get(), width, colour, gaps > 0 ? length / (2 * gaps + 1) : 0);
}

void Canvas::ring(Point centre, double radius, double width, Colour colour) {
  if (!(std::hypot(centre.x, centre.y) < whole_.width + whole_.height + radius)) return;
  cairo_arc(cairo_.get(), centre.x, centre.y, radius, 0, 2 * std::numbers::pi);
  stroke(cairo_.get(), width, colour);
}

double Canvas::text_width(std::string_view words, double size) {
  cairo_set_font_size(cairo_.get(), std::round(size));
  cairo_text_extents_t extents{};
  cairo_text_extents(cairo_.get(), drawable(cairo_.get(), words).c_str(), &extents);
  return extents.x_advance;
}

void Canvas::text(std::string_view words, Point place, const TextStyle& style) {
  cairo_t* cairo = cairo_.get();
  const double width = text_width(words, style.size);  // Which also sets the size.
  cairo_translate(cairo, std::round(place.x), std::round(place.y));
  if (style.upwards) cairo_rotate(cairo, -std::numbers::pi / 2);
  cairo_move_to(cairo, std::round(-style.align * width), std::round(0.365 * style.size));
  set_colour(cairo, style.colour);
  cairo_show_text(cairo, drawable(cairo, words).c_str());
  cairo_new_path(cairo);
  cairo_identity_matrix(cairo);
}

std::string Canvas::png() const {
  check(cairo_status(cairo_.get()));
  const auto append = [](void* to, const unsigned char* data, unsigned size) {
    try {
      static_cast<std::string*>(to)->append(reinterpret_cast<const char*>(data), size);
      return CAIRO_STATUS_SUCCESS;
    } catch (const std::bad_alloc&) {
      return CAIRO_STATUS_NO_MEMORY;
    }
  };
  std::string bytes;
  check(cairo_surface_write_to_png_stream(cairo_get_target(cairo_.get()), append, &bytes));
  return bytes;
}

}  // namespace chirpd::chirpctl::plot
