#pragma once

#include <cstdint>

namespace chirpd::dsp {

// A fast length is a multiple of 8 with no prime factor above 7. Both back ends transform it
// directly; other lengths may need a convolution of twice their size.

[[nodiscard]] bool is_fast_length(std::int64_t length);
[[nodiscard]] std::int64_t fast_length_at_least(std::int64_t length);
/// `length` is at least 8.
[[nodiscard]] std::int64_t fast_length_at_most(std::int64_t length);

}  // namespace chirpd::dsp
