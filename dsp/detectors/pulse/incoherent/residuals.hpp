#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <cstring>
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
    Total total;
    add_to(total, channel, start, count);
    return total.value();
  }

  /// Over the channels from `channel` on, each of which starts its lag before `start`.
  [[nodiscard]] float sum_along(int channel, std::span<const int> lags, std::int64_t start,
                                int count) {
    Total total;
    for (std::size_t i = 0; i < lags.size();) {
      // Most of a sweep's neighbouring channels lie within one block.
      const std::int64_t block = (start - lags[i]) >> shift_;
      const std::int64_t own = start - (block << shift_);
      const auto is_within = [&](int lag) {
        return lag <= own && own - lag + count <= 1 << shift_;
      };
      if (block < first_block_ || block << shift_ >= end_ || !is_within(lags[i])) {
        add_to(total, channel++, start - lags[i++], count);
        continue;
      }
      const Residual* pixels = pixels_of(block);
      Total part;
      for (; i < lags.size() && is_within(lags[i]); ++i, ++channel) {
        const Residual* first = pixels + channel * pitch_ + (own - lags[i]);
        prefetch(first, channel, count);
        part.add(first, count);
      }
      total.rest += part.value();
    }
    return total.value();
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
  struct Total {
    using Words = std::uint32_t __attribute__((vector_size(16)));
    using Sums = float __attribute__((vector_size(16)));

    void add(const Residual* pixels, int length) {
      for (; length >= kSpan; length -= kSpan, pixels += kSpan) {
        Words pairs;
        std::memcpy(&pairs, pixels, sizeof pairs);
        even += std::bit_cast<Sums>(pairs << 16);
        odd += std::bit_cast<Sums>(pairs & 0xFFFF0000);
      }
      float few = 0;
      for (int i = 0; i < length; ++i) few += value_of(pixels[i]);
      rest += few;
    }
    [[nodiscard]] float value() const {
      const Sums all = even + odd;
      return rest + (all[0] + all[1]) + (all[2] + all[3]);
    }

    Sums even{};
    Sums odd{};
    float rest = 0;
  };

  void add_to(Total& total, int channel, std::int64_t start, std::int64_t count) {
    each_stretch(channel, start, count, [&](std::int64_t, const Residual* pixels, int length) {
      total.add(pixels, length);
    });
  }

  [[nodiscard]] Residual* pixels_of(std::int64_t block) {
    Residual*& held = held_[place_of(block)];
    if (held == nullptr) held = engine_.residuals(place_of(block));
    return held;
  }

  /// Readers go up the band, and each channel is in a page of its own.
  void prefetch(const Residual* pixels, int channel, int length) const {
    const Residual* soon = pixels + std::min(2 * kSpan, channels_ - 1 - channel) * pitch_;
    __builtin_prefetch(soon);
    __builtin_prefetch(soon + length - 1);
  }

  /// Calls `visit(index, pixels, length)` for each block's share of those from `start` on.
  template <class Visit>
  void each_stretch(int channel, std::int64_t start, std::int64_t count, Visit visit) {
    const std::int64_t end = std::min(start + count, end_);
    for (std::int64_t time = std::max(start, first_block_ << shift_); time < end;) {
      const std::int64_t block = time >> shift_;
      Residual* pixels = pixels_of(block) + channel * pitch_ + (time - (block << shift_));
      const auto length = static_cast<int>(std::min(end, (block + 1) << shift_) - time);
      prefetch(pixels, channel, length);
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
