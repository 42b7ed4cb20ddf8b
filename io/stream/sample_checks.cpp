#include "io/stream/sample_checks.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <vector>

#include "dsp/front/decode.hpp"

namespace chirpd::io {
namespace {

using Bytes = std::span<const std::byte>;
using Kind = dsp::SampleFormat::Kind;

constexpr std::size_t kLeastBytes = 1024;

/// Of 128. Bytes that could be anything have an RMS of 74.
constexpr double kCompactRms = 32;
constexpr double kRandomRms = 64;

/// The share of the words other than zero that are floats of a size from `low` to `high`.
double float_share(Bytes bytes, float low, float high) {
  double words = 0;
  double within = 0;
  for (; bytes.size() >= 4; bytes = bytes.subspan(4)) {
    std::uint32_t bits = 0;
    std::memcpy(&bits, bytes.data(), 4);
    if (bits << 1 == 0) continue;
    const float size = std::abs(std::bit_cast<float>(bits));
    words += 1;
    within += size >= low && size <= high ? 1 : 0;
  }
  return words > 0 ? within / words : 1;
}

/// Integers with a large offset can pass for floats too, but then do so at either alignment.
bool looks_like_floats(Bytes bytes) {
  return float_share(bytes, 1e-10F, 1e10F) > 0.98 &&
         float_share(bytes.subspan(2), 1e-10F, 1e10F) < 0.7;
}

/// The RMS of every second byte as a signed number, after `flip`. The two values round zero are
/// left out, since the rails of clipped samples of the other signedness land there.
double lane_rms(Bytes bytes, std::size_t lane, std::byte flip) {
  double sum = 0;
  std::size_t count = 0;
  for (std::size_t i = lane; i < bytes.size(); i += 2) {
    const double value = static_cast<std::int8_t>(bytes[i] ^ flip) + 0.5;
    if (std::abs(value) < 1) continue;
    sum += value * value;
    ++count;
  }
  return count < bytes.size() / 200 ? 0 : std::sqrt(sum / static_cast<double>(count));
}

/// Whether each odd byte only extends the sign of the one before, as in faint 16-bit samples.
bool extends_sign(Bytes bytes) {
  std::size_t negative = 0;
  for (std::size_t i = 0; i + 1 < bytes.size(); i += 2) {
    const bool below = static_cast<std::int8_t>(bytes[i]) < 0;
    if (bytes[i + 1] != (below ? std::byte{0xFF} : std::byte{0})) return false;
    negative += below ? 1 : 0;
  }
  return negative > bytes.size() / 20;
}

/// A receiver's samples lie near zero, so the right reading is the one that makes them small.
std::optional<dsp::SampleFormat> integer_look(Bytes bytes) {
  const auto alike = [](double a, double b) {
    return std::max(a, b) < kCompactRms && std::max(a, b) < 1.25 * std::min(a, b);
  };
  if (alike(lane_rms(bytes, 0, std::byte{0x80}), lane_rms(bytes, 1, std::byte{0x80}))) {
    return dsp::SampleFormat{Kind::unsigned_integer, 8};
  }
  const double low = lane_rms(bytes, 0, std::byte{0});
  const double high = lane_rms(bytes, 1, std::byte{0});
  if (alike(low, high)) return dsp::SampleFormat{Kind::signed_integer, 8};
  if ((low > kRandomRms && high < kCompactRms) || (low > 0 && extends_sign(bytes))) {
    return dsp::SampleFormat{Kind::signed_integer, 16};
  }
  return std::nullopt;
}

bool is_f32(dsp::SampleFormat format) {
  return format.kind == Kind::floating && format.bits == 32 && !format.big_endian;
}

bool are_absurd_floats(Bytes bytes) {
  return float_share(bytes, 1e-25F, dsp::kLargestSample) < 0.8;
}

std::vector<float> values_of(Bytes bytes, dsp::SampleFormat format) {
  std::vector<float> values(bytes.size() / (format.bits / 8));
  dsp::with_component_type(format, [&](auto type) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      values[i] =
          dsp::decode_component<decltype(type)>(&bytes[i * sizeof(type)], format.big_endian);
    }
  });
  return values;
}

}  // namespace

std::optional<dsp::SampleFormat> likelier_format(Bytes bytes, dsp::SampleFormat presumed) {
  if (bytes.size() < kLeastBytes) return std::nullopt;
  // The statistics of wider integers are not told apart from these.
  const bool common =
      presumed.bits == 8 || (presumed.bits == 16 && presumed.kind == Kind::signed_integer);
  std::optional<dsp::SampleFormat> look;
  if (looks_like_floats(bytes)) {
    if (presumed.bits != 64) look = dsp::SampleFormat{};
  } else if (common || (is_f32(presumed) && are_absurd_floats(bytes))) {
    look = integer_look(bytes);
    // Big-endian integers can pass for bytes, but not for little-endian ones.
    if (presumed.bits == 16 && presumed.big_endian && look && look->bits == 8) look.reset();
  }
  if (look) look->complex = presumed.complex;
  return look == presumed ? std::nullopt : look;
}

double clipped_share(Bytes bytes, dsp::SampleFormat format) {
  std::vector<float> sizes = values_of(bytes, format);
  for (float& size : sizes) size = std::abs(size);
  float peak = 0;
  for (const float size : sizes) peak = size > peak ? size : peak;
  const auto rail_at = [peak](float full) { return peak > 0.98F * full && peak < 1.01F * full; };
  if (!rail_at(1) && !(format.bits == 16 && (rail_at(0.25F) || rail_at(0.0625F)))) return 0;

  // The two rails of a signed converter differ by one step.
  const float rail = peak * (format.bits == 8 ? 0.99F : 0.999F);
  const auto at_rail = std::ranges::count_if(sizes, [rail](float size) { return size >= rail; });
  const auto between = [rail](float size) { return size > 0.01F * rail && size < rail; };
  if (format.kind == Kind::floating && std::ranges::none_of(sizes, between)) return 0;
  return static_cast<double>(at_rail) / static_cast<double>(sizes.size());
}

bool lacks_quadrature(Bytes bytes, dsp::SampleFormat format, std::size_t lanes) {
  if (!format.complex) return false;
  const std::vector<float> values = values_of(bytes, format);
  // Steps from one group of lanes to the next, so that offsets do not matter.
  std::size_t pairs = 0;
  std::size_t i_moves = 0;
  std::size_t q_moves = 0;
  std::size_t alike = 0;
  std::size_t opposite = 0;
  for (std::size_t i = 2 * lanes; i + lanes < values.size(); i += 2 * lanes, ++pairs) {
    const float i_step = values[i] - values[i - 2 * lanes];
    const float q_step = values[i + lanes] - values[i - lanes];
    i_moves += i_step != 0 ? 1 : 0;
    q_moves += q_step != 0 ? 1 : 0;
    alike += i_step == q_step ? 1 : 0;
    opposite += i_step == -q_step ? 1 : 0;
  }
  // Noise of less than a converter step says nothing either way.
  if (std::max(i_moves, q_moves) <= pairs / 2) return false;
  return std::min(i_moves, q_moves) == 0 || alike == pairs || opposite == pairs;
}

std::optional<Diagnosis> diagnose(Bytes bytes, dsp::SampleFormat format, bool radar) {
  // Constant samples are named by the stream, which counts them.
  if (bytes.size() < kLeastBytes ||
      std::ranges::equal(bytes.subspan(format.bytes()),
                         bytes.first(bytes.size() - format.bytes()))) {
    return std::nullopt;
  }
  if (const std::optional<dsp::SampleFormat> other = likelier_format(bytes, format)) {
    return Diagnosis{Diagnosis::Fault::format,
                     fmt::format("the samples look like {0}, and are read as {1}; if they are {0}, "
                                 "set format to that",
                                 dsp::to_string(*other), dsp::to_string(format))};
  }
  if (is_f32(format) && are_absurd_floats(bytes)) {
    return Diagnosis{Diagnosis::Fault::format,
                     fmt::format("the samples do not look like {}: many are not finite, or "
                                 "absurdly large or small; check format and its byte order",
                                 dsp::to_string(format))};
  }
  const auto lacks = [&](std::size_t lanes) { return lacks_quadrature(bytes, format, lanes); };
  if (lacks(1) || (radar && format.bits == 16 && (lacks(2) || lacks(4)))) {
    return Diagnosis{Diagnosis::Fault::quadrature,
                     "I and Q are the same, or one of them stands still, so the samples are real "
                     "and each signal has a mirror image; check the receiver and format"};
  }
  const double share = clipped_share(bytes, format);
  if (share < kHeavyClipping) return std::nullopt;
  return Diagnosis{Diagnosis::Fault::clipping,
                   fmt::format("heavy clipping: {:.0f}% of the latest values are at full scale, "
                               "which makes false signals; lower the gain",
                               100 * share)};
}

}  // namespace chirpd::io
