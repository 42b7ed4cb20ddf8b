#include "io/formats/packing.hpp"

#include <cstring>

namespace chirpd::io {
namespace {

template <unsigned Bits>
void unpack_codes(Packing packing, const std::byte* from, Picks picks, std::byte* to,
                  std::size_t to_stride) {
  const unsigned flip = packing.high_first ? 8 - Bits : 0;
  for (std::size_t n = 0; n < picks.count; ++n, to += to_stride) {
    std::size_t bit = (picks.first + n * picks.stride) * Bits;
    for (std::size_t i = 0; i < picks.run; ++i, bit += Bits) {
      const unsigned code = std::to_integer<unsigned>(from[bit / 8]) >> (bit % 8 ^ flip);
      to[i] = static_cast<std::byte>(packing.levels[code % (1U << Bits)]);
    }
  }
}

}  // namespace

// The levels stay well below full scale, so that they are not taken for clipping.
Packing Packing::offset_binary(unsigned bits) {
  if (bits == 1) return {bits, {-32, 32}};
  if (bits == 2) return {bits, {-40, -12, 12, 40}};
  return {bits, {-64, -56, -48, -40, -32, -24, -16, -8, 0, 8, 16, 24, 32, 40, 48, 56}};
}

Packing Packing::twos_complement_nibbles(bool high_first) {
  return {4, {0, 8, 16, 24, 32, 40, 48, 56, -64, -56, -48, -40, -32, -24, -16, -8}, high_first};
}

dsp::SampleFormat Packing::format(dsp::SampleFormat::Kind kind, bool complex) const {
  return {bits < 8 ? dsp::SampleFormat::Kind::signed_integer : kind,
          static_cast<std::uint8_t>(8 * bytes()), complex};
}

void Packing::unpack(std::span<const std::byte> from, const Picks& picks, std::byte* to,
                     std::size_t to_stride) const {
  const bool unbroken = picks.run == picks.stride && picks.run == to_stride;
  if (unbroken && picks.count > 1) {
    return unpack(from, {picks.first, picks.run * picks.count, 0, 1}, to, 0);
  }
  if (bits == 1) return unpack_codes<1>(*this, from.data(), picks, to, to_stride);
  if (bits == 2) return unpack_codes<2>(*this, from.data(), picks, to, to_stride);
  if (bits == 4) return unpack_codes<4>(*this, from.data(), picks, to, to_stride);
  for (std::size_t n = 0; n < picks.count; ++n) {
    std::memcpy(to + n * to_stride * bytes(), &from[(picks.first + n * picks.stride) * bytes()],
                picks.run * bytes());
  }
}

}  // namespace chirpd::io
