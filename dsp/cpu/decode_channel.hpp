#pragma once

#include <cstddef>
#include <cstdint>

#include "dsp/core/search.hpp"
#include "dsp/cpu/planar.hpp"

namespace chirpd::dsp::cpu {

/// One channel of `count` interleaved samples, with swap-iq applied. Non-finite values stay.
void decode_channel(const Input& input, const std::byte* raw, int channel, Planar out,
                    std::int64_t count);

}  // namespace chirpd::dsp::cpu
