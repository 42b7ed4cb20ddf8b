#include "dsp/core/fft_lengths.hpp"

#include <initializer_list>

#include "dsp/core/host_device.hpp"

namespace chirpd::dsp {

bool is_fast_length(std::int64_t length) {
  if (length < 8 || length % 8 != 0) return false;
  for (const int prime : {2, 3, 5, 7}) {
    while (length % prime == 0) length /= prime;
  }
  return length == 1;
}

std::int64_t fast_length_at_least(std::int64_t length) {
  length = round_up<std::int64_t>(length, 8);
  while (!is_fast_length(length)) length += 8;
  return length;
}

std::int64_t fast_length_at_most(std::int64_t length) {
  length -= length % 8;
  while (!is_fast_length(length)) length -= 8;
  return length;
}

}  // namespace chirpd::dsp
