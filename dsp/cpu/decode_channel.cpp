#include "dsp/cpu/decode_channel.hpp"

#include "dsp/front/decode.hpp"

namespace chirpd::dsp::cpu {
namespace {

template <class T>
void decode_into(const Input& input, const std::byte* __restrict raw, float* __restrict re,
                 float* __restrict im, std::int64_t count) {
  const auto loop = [&](std::size_t stride, bool complex, bool big_endian) {
    for (std::int64_t i = 0; i < count; ++i) {
      const Sample sample = decode_as<T>(raw + i * stride, complex, big_endian);
      re[i] = sample.re;
      im[i] = sample.im;
    }
  };
  // With constants, the compiler vectorises the usual case.
  if (input.channels == 1 && input.format.complex && !input.format.big_endian) {
    loop(2 * sizeof(T), true, false);
  } else {
    loop(input.sample_bytes(), input.format.complex, input.format.big_endian);
  }
}

}  // namespace

void decode_channel(const Input& input, const std::byte* raw, int channel, Planar out,
                    std::int64_t count) {
  const Planar to = input.swap_iq ? out.swapped() : out;
  with_component_type(input.format, [&](auto type) {
    decode_into<decltype(type)>(input, raw + channel * input.format.bytes(), to.re, to.im, count);
  });
}

}  // namespace chirpd::dsp::cpu
