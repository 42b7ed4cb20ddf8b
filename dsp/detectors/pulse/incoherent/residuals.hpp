#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "dsp/detectors/pulse/incoherent/engine.hpp"

namespace chirpd::dsp::incoherent {

/// The latest blocks' pixels on the host, less the pulses that are found. A block is fetched from
/// the back end when it is first needed. Pixels that are not held read as 0.
class Residuals {
 public:
  /// Keeps the reference to `engine`.
  Residuals(const Design& design, Engine& engine)
      : engine_(engine),
        channels_(design.channels()),
        shift_(std::countr_zero(static_cast<unsigned>(design.block()))),
        pitch_(engine.arrays().residual_pitch),
        held_(design.held_blocks()),
        shared_(held_.size()) {}

  /// Block 0 starts a run. `shared` has its cuts if they take all that the channels share, and is
  /// otherwise empty. Returns its place among those held.
  int add_block(std::int64_t block, std::span<const Cut> shared) {
    end_ = (block + 1) << shift_;
    first_block_ = std::max<std::int64_t>(block + 1 - std::ssize(held_), 0);
    first_place_ = static_cast<int>(first_block_ % std::ssize(held_));
    const int place = place_of(block);
    held_[place] = nullptr;
    shared_[place].assign(shared.begin(), shared.end());
    return place;
  }

  [[nodiscard]] int channels() const { return channels_; }

  /// Calls `visit(index, pixel)` for those from `start` on.
  template <class Visit>
  void each(int channel, std::int64_t start, std::int64_t count, Visit visit) {
    each_stretch(channel, start, count, [&](std::int64_t first, Residual* pixels, int length) {
      for (int i = 0; i < length; ++i) visit(first + i, pixels[i]);
    });
  }

  [[nodiscard]] float sum(int channel, std::int64_t start, std::int64_t count) {
    float total = 0;
    each_stretch(channel, start, count, [&](std::int64_t, const Residual* pixels, int length) {
      total += sum_of(pixels, length);
    });
    return total;
  }

  /// What the channels shared at each time from `start` on, as far as it was taken from their
  /// pixels. Empty if none was.
  [[nodiscard]] std::vector<float> shared(std::int64_t start, std::int64_t count) const {
    std::vector<float> taken;
    const std::int64_t end = std::min(start + count, end_);
    for (std::int64_t time = std::max(start, first_block_ << shift_); time < end; ++time) {
      const std::vector<Cut>& cuts = shared_[place_of(time >> shift_)];
      if (cuts.empty()) continue;
      taken.resize(count);
      const Cut& cut = cuts[time & (std::ssize(cuts) - 1)];
      taken[time - start] = cut.always * cut.gain;
    }
    return taken;
  }

  void clear(int channel, std::int64_t start, std::int64_t count, bool for_good) {
    each(channel, start, count, [&](std::int64_t, Residual& pixel) {
      if (!for_good && pixel != 0) cleared_.emplace_back(&pixel, pixel);
      pixel = 0;
    });
  }

  /// Whether all that has been cleared is so for good.
  [[nodiscard]] bool is_settled() const { return cleared_.empty(); }

  /// Puts back what was not cleared for good.
  void restore() {
    for (const auto& [place, pixel] : cleared_) *place = pixel;
    cleared_.clear();
  }

 private:
  /// In several sums at once, which the compiler may not make of one.
  [[nodiscard]] static float sum_of(const Residual* pixels, int length) {
    std::array<float, kSpan> sums{};
    for (; length >= kSpan; length -= kSpan, pixels += kSpan) {
      for (int i = 0; i < kSpan; ++i) sums[i] += value_of(pixels[i]);
    }
    float rest = 0;
    for (int i = 0; i < length; ++i) rest += value_of(pixels[i]);
    return rest + ((sums[0] + sums[4]) + (sums[1] + sums[5])) +
           ((sums[2] + sums[6]) + (sums[3] + sums[7]));
  }

  /// Calls `visit(index, pixels, length)` for each block's share of those from `start` on.
  template <class Visit>
  void each_stretch(int channel, std::int64_t start, std::int64_t count, Visit visit) {
    const std::int64_t end = std::min(start + count, end_);
    for (std::int64_t time = std::max(start, first_block_ << shift_); time < end;) {
      const std::int64_t block = time >> shift_;
      Residual*& held = held_[place_of(block)];
      if (held == nullptr) held = engine_.residuals(place_of(block));
      Residual* pixels = held + channel * pitch_ + (time - (block << shift_));
      const auto length = static_cast<int>(std::min(end, (block + 1) << shift_) - time);
      // Readers go up the band, and each channel is in a page of its own.
      const Residual* soon = pixels + std::min(kSpan, channels_ - 1 - channel) * pitch_;
      __builtin_prefetch(soon);
      __builtin_prefetch(soon + length - 1);
      visit(time - start, pixels, length);
      time += length;
    }
  }

  [[nodiscard]] int place_of(std::int64_t block) const {
    return wrap_once(first_place_ + static_cast<int>(block - first_block_),
                     static_cast<int>(held_.size()));
  }

  Engine& engine_;
  int channels_;
  int shift_;
  std::int64_t pitch_;
  std::vector<Residual*> held_;
  std::vector<std::vector<Cut>> shared_;
  std::int64_t first_block_ = 0;
  int first_place_ = 0;
  std::int64_t end_ = 0;
  std::vector<std::pair<Residual*, Residual>> cleared_;
};

}  // namespace chirpd::dsp::incoherent
