#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "dsp/core/search.hpp"
#include "dsp/front/decode.hpp"

namespace chirpd::dsp {

/// Zeros, or any constant, say nothing about the noise, so a warm-up starts where they end.
class LeadingFiller {
 public:
  /// How many of the next whole `samples` are still the same as the first one.
  std::size_t skip(const Input& input, std::span<const std::byte> samples) {
    const std::size_t size = input.sample_bytes();
    std::size_t at = 0;
    ended_ = ended_ || input.holds_spectra();  // Each is a whole frame, and needs no warm-up.
    for (; !ended_ && at < samples.size(); at += size) {
      if (first_.empty())
        first_.assign(samples.begin(), samples.begin() + static_cast<std::ptrdiff_t>(size));
      for (std::size_t part = 0; part < size; part += input.format.bytes()) {
        const Sample value = decode(&samples[at + part], input.format).or_zero();
        const Sample filler = decode(&first_[part], input.format).or_zero();
        ended_ = ended_ || value.re != filler.re || value.im != filler.im;
      }
      if (ended_) break;
    }
    return at / size;
  }

  [[nodiscard]] bool ended() const { return ended_; }

 private:
  bool ended_ = false;
  std::vector<std::byte> first_;
};

}  // namespace chirpd::dsp
