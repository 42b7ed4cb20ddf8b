#include "dsp/core/sample_format.hpp"

#include <array>
#include <utility>

#include "dsp/core/settings/text.hpp"

namespace chirpd::dsp {
namespace {

using Kind = SampleFormat::Kind;

struct Component {
  std::string_view name;
  Kind kind;
  std::uint8_t bits;
};

constexpr std::array<Component, 8> kComponents{{{"f32", Kind::floating, 32},
                                                {"f64", Kind::floating, 64},
                                                {"i32", Kind::signed_integer, 32},
                                                {"i16", Kind::signed_integer, 16},
                                                {"i8", Kind::signed_integer, 8},
                                                {"u32", Kind::unsigned_integer, 32},
                                                {"u16", Kind::unsigned_integer, 16},
                                                {"u8", Kind::unsigned_integer, 8}}};

constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kAliases{
    {{"fc32", "cf32"}, {"sc16", "ci16"}, {"cs16", "ci16"}, {"cs8", "ci8"}}};

}  // namespace

std::optional<SampleFormat> parse_sample_format(std::string_view name) {
  const std::string folded = lower(name);
  std::string_view rest = folded;
  const bool big_endian = rest.ends_with("_be");
  if (big_endian || rest.ends_with("_le")) rest.remove_suffix(3);
  for (const auto& [alias, meaning] : kAliases) {
    if (rest == alias) rest = meaning;
  }
  if (!rest.starts_with('c') && !rest.starts_with('r')) return std::nullopt;
  for (const Component& component : kComponents) {
    if (rest.substr(1) == component.name) {
      return SampleFormat{component.kind, component.bits, rest.front() == 'c',
                          big_endian && component.bits > 8};
    }
  }
  return std::nullopt;
}

std::string to_string(SampleFormat format) {
  std::string name(1, format.complex ? 'c' : 'r');
  for (const Component& component : kComponents) {
    if (component.kind == format.kind && component.bits == format.bits) name += component.name;
  }
  if (format.bits > 8) name += format.big_endian ? "_be" : "_le";
  return name;
}

}  // namespace chirpd::dsp
