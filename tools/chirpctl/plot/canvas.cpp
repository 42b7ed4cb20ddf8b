#include "tools/chirpctl/plot/canvas.hpp"

#include <fmt/core.h>
#include <ft2build.h>
#include <png.h>
#include FT_FREETYPE_H

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <filesystem>
#include <numbers>
#include <stdexcept>

#include "config/error.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::chirpctl::plot {
namespace {

/// Where Debian, Fedora, Arch and Alpine put it.
constexpr std::array kFontPaths{"/usr/share/fonts/truetype/dejavu/DejaVuSans.ttf",
                                "/usr/share/fonts/dejavu-sans-fonts/DejaVuSans.ttf",
                                "/usr/share/fonts/TTF/DejaVuSans.ttf",
                                "/usr/share/fonts/dejavu/DejaVuSans.ttf"};

std::string installed_font() {
  for (const char* path : kFontPaths) {
    if (std::error_code ignored; std::filesystem::exists(path, ignored)) return path;
  }
  throw config::Error(
      "the font DejaVu Sans is not installed.\n  Install fonts-dejavu-core, or give a TrueType "
      "file with --font.");
}

/// A byte that is not part of a UTF-8 sequence becomes U+FFFD.
std::u32string code_points(std::string_view text) {
  std::u32string codes;
  while (!text.empty()) {
    const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
    const auto ones = static_cast<std::size_t>(std::countl_one(byte(0)));
    char32_t code = byte(0) & (0x7FU >> ones);
    std::size_t length = 1;
    for (; length < std::min(ones, text.size()) && byte(length) >> 6U == 2; ++length)
      code = code << 6U | (byte(length) & 0x3FU);
    codes += ones == 0 || (ones > 1 && ones == length) ? code : U'\uFFFD';
    text.remove_prefix(length);
  }
  return codes;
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

/// The pixels from `low` to `high` that lie from `first` up to `end`.
std::pair<int, int> pixels_within(double low, double high, int first, int end) {
  return {static_cast<int>(std::clamp<double>(std::floor(low), first, end)),
          static_cast<int>(std::clamp<double>(std::ceil(high), first, end))};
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

struct Canvas::Font {
  std::unique_ptr<FT_LibraryRec_, decltype(&FT_Done_FreeType)> library{nullptr, FT_Done_FreeType};
  std::unique_ptr<FT_FaceRec_, decltype(&FT_Done_Face)> face{nullptr, FT_Done_Face};

  /// Calls `draw(glyph, pen)` for each character, and returns their width.
  template <class Draw>
  double set(std::string_view words, double size, Draw draw) const {
    FT_Set_Pixel_Sizes(face.get(), 0, static_cast<FT_UInt>(std::lround(size)));
    int pen = 0;
    for (const char32_t code : code_points(words)) {
      if (FT_Load_Char(face.get(), code, FT_LOAD_RENDER | FT_LOAD_NO_BITMAP) != 0) continue;
      draw(*face->glyph, pen);
      pen += static_cast<int>(face->glyph->advance.x / 64);
    }
    return pen;
  }
};

Canvas::Canvas(int width, int height, const std::optional<std::string>& font)
    : width_(width),
      height_(height),
      clip_(whole()),
      pixels_(static_cast<std::size_t>(width) * height, {255, 255, 255}),
      font_(std::make_unique<Font>()) {
  const std::string path = font ? *font : installed_font();
  FT_Library library = nullptr;
  if (FT_Init_FreeType(&library) != 0) throw std::runtime_error("FreeType does not start");
  font_->library.reset(library);
  FT_Face face = nullptr;
  std::error_code ignored;
  if (std::filesystem::is_regular_file(path, ignored) &&
      FT_New_Face(library, path.c_str(), 0, &face) == 0) {
    font_->face.reset(face);
  }
  if (!font_->face || !FT_IS_SCALABLE(face)) {
    throw config::Error(fmt::format("font {} is not a TrueType or OpenType file that can be read.",
                                    dsp::quote(path)));
  }
}

Canvas::~Canvas() = default;

void Canvas::blend(int x, int y, Colour colour, double cover) {
  if (x < clip_.left || x >= clip_.right() || y < clip_.top || y >= clip_.bottom() || !(cover > 0))
    return;
  Colour& pixel = pixels_[static_cast<std::size_t>(y) * width_ + x];
  const auto mixed = [share = std::min(cover, 1.0)](int under, int over) {
    return static_cast<std::uint8_t>(std::lround(under + share * (over - under)));
  };
  pixel = {mixed(pixel.red, colour.red), mixed(pixel.green, colour.green),
           mixed(pixel.blue, colour.blue)};
}

void Canvas::fill(Box box, Colour colour, double cover) {
  for (int y = box.top; y < box.bottom(); ++y) {
    for (int x = box.left; x < box.right(); ++x) blend(x, y, colour, cover);
  }
}

void Canvas::line(Point from, Point to, double width, Colour colour) {
  const Point way{to.x - from.x, to.y - from.y};
  const double squared = std::max(way.x * way.x + way.y * way.y, 1e-12);
  if (!std::isfinite(squared)) return;
  const double reach = width / 2 + 1;
  const auto [top, bottom] = pixels_within(
      std::min(from.y, to.y) - reach, std::max(from.y, to.y) + reach, clip_.top, clip_.bottom());
  for (int y = top; y < bottom; ++y) {
    // Only the part of the line near this row can cover it.
    const auto x_at = [&](double height, double if_level) {
      const double share = std::abs(way.y) < 1e-6 ? if_level : (height - from.y) / way.y;
      return from.x + way.x * std::clamp(share, 0.0, 1.0);
    };
    const double one = x_at(y - reach, 0);
    const double other = x_at(y + 1 + reach, 1);
    const auto [left, right] = pixels_within(
        std::min(one, other) - reach, std::max(one, other) + reach, clip_.left, clip_.right());
    for (int x = left; x < right; ++x) {
      const Point at{x + 0.5 - from.x, y + 0.5 - from.y};
      const double along = std::clamp((at.x * way.x + at.y * way.y) / squared, 0.0, 1.0);
      blend(x, y, colour, (width + 1) / 2 - std::hypot(at.x - along * way.x, at.y - along * way.y));
    }
  }
}

void Canvas::ring(Point centre, double radius, double width, Colour colour) {
  const double reach = radius + width;
  const auto [top, bottom] =
      pixels_within(centre.y - reach, centre.y + reach, clip_.top, clip_.bottom());
  const auto [left, right] =
      pixels_within(centre.x - reach, centre.x + reach, clip_.left, clip_.right());
  for (int y = top; y < bottom; ++y) {
    for (int x = left; x < right; ++x) {
      const double off = std::hypot(x + 0.5 - centre.x, y + 0.5 - centre.y) - radius;
      blend(x, y, colour, (width + 1) / 2 - std::abs(off));
    }
  }
}

double Canvas::text_width(std::string_view words, double size) {
  return font_->set(words, size, [](const FT_GlyphSlotRec&, int) {});
}

void Canvas::text(std::string_view words, Point place, const TextStyle& style) {
  const auto start = static_cast<int>(std::lround(-style.align * text_width(words, style.size)));
  const auto baseline = static_cast<int>(std::lround(0.365 * style.size));
  const auto x = static_cast<int>(std::lround(place.x));
  const auto y = static_cast<int>(std::lround(place.y));
  font_->set(words, style.size, [&](const FT_GlyphSlotRec& glyph, int pen) {
    const FT_Bitmap& bitmap = glyph.bitmap;
    for (int row = 0; row < static_cast<int>(bitmap.rows); ++row) {
      for (int column = 0; column < static_cast<int>(bitmap.width); ++column) {
        const int along = start + pen + glyph.bitmap_left + column;
        const int down = baseline - glyph.bitmap_top + row;
        blend(x + (style.upwards ? down : along), y + (style.upwards ? -along : down), style.colour,
              bitmap.buffer[row * bitmap.pitch + column] / 255.0);
      }
    }
  });
}

std::string Canvas::png() const {
  static_assert(sizeof(Colour) == 3);
  png_image image{};
  image.version = PNG_IMAGE_VERSION;
  image.width = width_;
  image.height = height_;
  image.format = PNG_FORMAT_RGB;
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string bytes(size, '\0');
  if (png_image_write_to_memory(&image, bytes.data(), &size, 0, pixels_.data(), 0, nullptr) == 0)
    throw std::runtime_error(std::string("the PNG cannot be made: ") + image.message);
  bytes.resize(size);
  return bytes;
}

}  // namespace chirpd::chirpctl::plot
