#pragma once

#include <algorithm>
#include <cstddef>
#include <span>
#include <vector>

namespace chirpd::dsp {

/// Turns bytes that are cut anywhere into whole samples.
class SampleJoiner {
 public:
  explicit SampleJoiner(std::size_t sample_bytes) : partial_(sample_bytes) {}

  /// Calls `take(samples)` up to twice, and then `release()`, after which those samples may change.
  template <class Take, class Release>
  void push(std::span<const std::byte> bytes, Take take, Release release) {
    if (held_ > 0) {
      const std::size_t taken = std::min(bytes.size(), partial_.size() - held_);
      std::copy_n(bytes.data(), taken, partial_.data() + held_);
      held_ += taken;
      bytes = bytes.subspan(taken);
      if (held_ < partial_.size()) return;
      take(std::span<const std::byte>(partial_));
    }
    held_ = bytes.size() % partial_.size();
    take(bytes.first(bytes.size() - held_));
    release();
    std::ranges::copy(bytes.last(held_), partial_.begin());
  }

  void discard_partial() { held_ = 0; }

 private:
  std::vector<std::byte> partial_;
  std::size_t held_ = 0;
};

}  // namespace chirpd::dsp
