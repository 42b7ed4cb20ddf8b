#pragma once

#include <cstddef>
#include <cstdint>

#include "dsp/core/host_device.hpp"
#include "dsp/core/sample_format.hpp"
#include "dsp/front/decode.hpp"

namespace chirpd::dsp::radar {

/// Where each value of a pulse is stored. In every layout the values are numbered as
/// [channel / side_by_side][sample][channel % side_by_side], and stored in groups of `run` values:
/// their first components, and then their second ones.
struct PulseOrder {
  SampleFormat format;
  int channels = 1;
  int samples = 0;
  int side_by_side = 1;
  int run = 1;
  bool swap = false;  ///< The second component is the real part.

  /// The first component of a value, counted in components. The second is `run` further on.
  [[nodiscard]] CHIRPD_HOST_DEVICE int place(int channel, int sample) const {
    const int value =
        (channel / side_by_side * samples + sample) * side_by_side + channel % side_by_side;
    return format.complex ? 2 * value - (value & (run - 1)) : value;
  }

  [[nodiscard]] CHIRPD_HOST_DEVICE int values() const { return channels * samples; }
  [[nodiscard]] CHIRPD_HOST_DEVICE int components() const {
    return format.complex ? 2 * values() : values();
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE std::size_t bytes() const {
    return static_cast<std::size_t>(values()) * format.bytes();
  }

  /// Whether a value of 0 is taken for one that was lost: filled in by a capture card, or not
  /// finite. Every clutter filter first puts the mean of the other pulses in its place, or the gap
  /// would let the clutter through. Real integers are 0 too often by chance.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool zero_is_lost() const {
    return format.complex || format.kind == SampleFormat::Kind::floating;
  }

  /// `T` is the format's component type.
  template <class T>
  [[nodiscard]] CHIRPD_HOST_DEVICE Sample read(const std::byte* pulse, int at) const {
    const std::byte* stored = pulse + at * sizeof(T);
    const float first = decode_component<T>(stored, format.big_endian);
    const float second =
        format.complex ? decode_component<T>(stored + run * sizeof(T), format.big_endian) : 0.0F;
    return swap ? Sample{second, first} : Sample{first, second};
  }

  /// Whether a non-finite value is the one that counts for its instant: the lowest channel's.
  template <class T>
  [[nodiscard]] CHIRPD_HOST_DEVICE bool counts_for_instant(const std::byte* pulse, int channel,
                                                           int sample) const {
    while (--channel >= 0) {
      if (!read<T>(pulse, place(channel, sample)).finite()) return false;
    }
    return true;
  }
};

}  // namespace chirpd::dsp::radar
