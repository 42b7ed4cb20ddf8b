#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "dsp/core/host_device.hpp"
#include "dsp/core/sample_format.hpp"

namespace chirpd::dsp {

static_assert(std::endian::native == std::endian::little);

/// Larger values count as non-finite: their power would overflow a float once it is whitened.
inline constexpr float kLargestSample = 1e13F;

struct Sample {
  float re = 0;
  float im = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE bool finite() const {
    return fabsf(re) + fabsf(im) <= 2 * kLargestSample;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE bool zero() const { return re == 0 && im == 0; }
  /// The sample as it is searched.
  [[nodiscard]] CHIRPD_HOST_DEVICE Sample or_zero() const { return finite() ? *this : Sample{}; }
};

/// One component as a share of full scale. On the GPU `at` must be aligned to the component.
template <class T>
CHIRPD_HOST_DEVICE float decode_component(const std::byte* at, bool big_endian) {
  T value;
  if (big_endian) {
    std::byte reversed[sizeof(T)];
    for (std::size_t i = 0; i < sizeof(T); ++i) reversed[i] = at[sizeof(T) - 1 - i];
    memcpy(&value, reversed, sizeof(T));
  } else {
#ifdef __CUDA_ARCH__
    value = *reinterpret_cast<const T*>(at);
#else
    memcpy(&value, at, sizeof(T));
#endif
  }
  if constexpr (std::is_floating_point_v<T>) {
    return static_cast<float>(value);
  } else {
    constexpr T kTopBit = static_cast<T>(std::uint64_t{1} << (8 * sizeof(T) - 1));
    constexpr float kStep = 1.0F / static_cast<float>(std::uint64_t{1} << (8 * sizeof(T) - 1));
    if constexpr (std::is_signed_v<T>) {
      return static_cast<float>(value) * kStep;
    } else {
      // Centred as an integer: a float near 2^31 has already lost the low bits.
      const auto centred = static_cast<std::make_signed_t<T>>(value ^ kTopBit);
      return (static_cast<float>(centred) + 0.5F) * kStep;
    }
  }
}

template <class T>
CHIRPD_HOST_DEVICE Sample decode_as(const std::byte* at, bool complex, bool big_endian) {
  return {decode_component<T>(at, big_endian),
          complex ? decode_component<T>(at + sizeof(T), big_endian) : 0.0F};
}

/// Calls `visit` with a value of the format's component type, to lift the choice out of a loop.
template <class Visit>
auto with_component_type(SampleFormat format, Visit visit) {
  if (format.kind == SampleFormat::Kind::floating) {
    return format.bits == 32 ? visit(float{}) : visit(double{});
  }
  const bool is_signed = format.kind == SampleFormat::Kind::signed_integer;
  if (format.bits == 8) return is_signed ? visit(std::int8_t{}) : visit(std::uint8_t{});
  if (format.bits == 16) return is_signed ? visit(std::int16_t{}) : visit(std::uint16_t{});
  return is_signed ? visit(std::int32_t{}) : visit(std::uint32_t{});
}

inline Sample decode(const std::byte* at, SampleFormat format) {
  return with_component_type(format, [&](auto type) {
    return decode_as<decltype(type)>(at, format.complex, format.big_endian);
  });
}

/// Whether any channel of one instant is non-finite.
template <class T>
CHIRPD_HOST_DEVICE bool holds_nonfinite(const std::byte* instant, SampleFormat format,
                                        int channels) {
  bool found = false;
  for (int channel = 0; channel < channels; ++channel) {
    found |= !decode_as<T>(instant + channel * format.bytes(), format.complex, format.big_endian)
                  .finite();
  }
  return found;
}

}  // namespace chirpd::dsp
