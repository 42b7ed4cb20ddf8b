#include "dsp/detectors/pulse/incoherent/cpu/spectrometer.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/cpu/decode_channel.hpp"
#include "dsp/detectors/pulse/incoherent/steps.hpp"

namespace chirpd::dsp::cpu {
namespace {

/// Turns non-finite samples into zeros, and says whether there were any.
bool zero_nonfinite(Planar x, int count) {
  int found = 0;
  for (int i = 0; i < count; ++i) found |= Sample{x.re[i], x.im[i]}.finite() ? 0 : 1;
  for (int i = 0; found != 0 && i < count; ++i) {
    if (!Sample{x.re[i], x.im[i]}.finite()) x.re[i] = x.im[i] = 0;
  }
  return found != 0;
}

}  // namespace

Spectrometer::Spectrometer(const Input& input, const incoherent::SubBands& bands)
    : input_(input),
      bands_(bands),
      length_(std::max(bands.length, incoherent::kMinLength)),
      fft_(length_),
      frame_(2 * padded(length_)),
      window_(2 * padded(length_)),
      sums_(padded(length_)),
      scratch_(Fft::scratch_floats(length_)) {
  for (int i = 0; i < length_; ++i) window_.data()[i] = incoherent::sine_tap(i, length_);
}

int Spectrometer::operator()(std::span<const std::byte> circle, std::int64_t first,
                             const float* gains, float* powers) {
  const int nonfinite =
      bands_.length > 0
          ? add_frames(circle, first, gains, powers)
          : decode_powers(&circle[first * input_.sample_bytes() % circle.size()], powers);
  const std::span all(powers, bands_.channels);
  if (std::ranges::all_of(all, [&](float power) { return power == powers[0]; }))
    std::ranges::fill(all, NAN);
  return nonfinite;
}

int Spectrometer::decode_powers(const std::byte* spectrum, float* powers) const {
  int nonfinite = 0;
  with_component_type(input_.format, [&, count = bands_.channels](auto type) {
    const auto loop = [&](bool big_endian) {
      for (int i = 0; i < count; ++i)
        powers[i] =
            incoherent::decode_power<decltype(type)>(spectrum + i * sizeof type, big_endian);
    };
    input_.format.big_endian ? loop(true) : loop(false);
    for (int i = 0; i < count; ++i) nonfinite |= incoherent::is_there(powers[i]) ? 0 : 1;
  });
  return nonfinite;
}

int Spectrometer::add_frames(std::span<const std::byte> circle, std::int64_t first,
                             const float* gains, float* powers) {
  const int half = bands_.overlap();
  const std::size_t sample_bytes = input_.sample_bytes();
  const Planar frame = Planar::at(frame_.data(), length_);
  const auto at = [&](std::int64_t sample) {
    return &circle[(first + sample) * sample_bytes % circle.size()];
  };
  bool spoilt = false;
  std::fill_n(powers, bands_.channels, 0.0F);
  for (int channel = 0; channel < input_.channels; ++channel) {
    const auto load = [&](std::int64_t sample) {
      decode_channel(input_, at(sample), channel, frame.from(half), half);
      spoilt |= zero_nonfinite(frame.from(half), half);
    };
    load(0);
    for (std::int64_t start = 0; start < bands_.hop; start += half) {
      std::copy_n(frame.re + half, half, frame.re);
      std::copy_n(frame.im + half, half, frame.im);
      load(start + half);
      fft_.power(frame, Planar::at(window_.data(), length_), start > 0, sums_.data(),
                 scratch_.data());
    }
    for (int bin = 0; bin < length_; ++bin) {
      if (const int own = bands_.channel_of(bin); own < bands_.channels)
        powers[own] += gains[channel] * sums_.data()[bin];
    }
  }
  int nonfinite = 0;
  for (std::int64_t sample = 0; spoilt && sample < bands_.hop; ++sample) {
    nonfinite += with_component_type(input_.format, [&](auto type) {
      return holds_nonfinite<decltype(type)>(at(sample), input_.format, input_.channels) ? 1 : 0;
    });
  }
  return nonfinite;
}

}  // namespace chirpd::dsp::cpu
