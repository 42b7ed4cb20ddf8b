#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/front/noise_model.hpp"

namespace chirpd::dsp::noise {

/// A stretch of one frame's spectrum that lies above the noise. Frequencies are in bins, counted
/// from the bin that it was grown from.
struct Region {
  float low = 0;  ///< Where it meets the noise, or another region.
  float high = 0;
  float centre = 0;  ///< Of its power.
  float spread = 0;  ///< The standard deviation about that.
  float energy = 0;  ///< The sum of its bins' SNRs. 0 if there is no region.
};

/// One frame's powers over its noise, averaged over the channels. Needs Frame::level.
class WhitenedFrame {
 public:
  /// Real samples have no bins past `last_bin`.
  CHIRPD_HOST_DEVICE WhitenedFrame(const Model& model, const Run& run, int frame, int last_bin)
      : m_(model),
        frame_slot_(model.frame_slot(run.first + frame, 0)),
        epoch_slot_(model.epoch_slot(run.epoch_of(frame), 0)),
        last_band_(last_bin >> model.grid.band_shift),
        block_(bounded(model.grid.bands / 32, 2, kMostBlock)) {}

  /// Grows a region in blocks of bands, until it meets the noise or has crossed a valley that is
  /// deep from both sides. No band counts for more than `ceiling`, so a stronger line in the region
  /// does not take it over.
  [[nodiscard]] CHIRPD_HOST_DEVICE Region region_around(int bin, float ceiling) const {
    const int band = bin >> m_.grid.band_shift;
    const int first = band - block_ / 2;
    Moments sums = block_at(first, band, ceiling);
    float top = sums.excess;
    const auto noise =
        static_cast<float>(block_) * (0.6F + 0.6F / sqrtf(static_cast<float>(m_.grid.channels)));
    const int most_blocks = m_.grid.bands / block_ - 1;
    int reach[2] = {0, 0};
    for (int side = 0; side < 2; ++side) {
      Moments passed = sums;
      float valley = INFINITY;
      Moments at_valley;
      int valley_reach = 0;
      for (int i = 1;
           i <= reach[side] + (top > kFirm * noise ? 1 : 2) && i + reach[0] * side <= most_blocks;
           ++i) {
        const Moments block = block_at(first + (side == 0 ? -i : i) * block_, band, ceiling);
        const float depth = larger(block.excess, noise);
        if (depth > kValleyRise * valley) {
          sums = at_valley;
          reach[side] = valley_reach;
          break;
        }
        passed.add(block);
        if (block.excess > noise) {
          sums = passed;
          reach[side] = i;
        }
        top = larger(top, block.excess);
        if (depth < valley && depth * kValleyDepth < top) {
          valley = depth;
          at_valley = sums;
          valley_reach = reach[side];
        }
      }
    }
    if (!(sums.excess > 0)) return {};
    const auto band_bins = static_cast<float>(1 << m_.grid.band_shift);
    const float origin =
        static_cast<float>((band << m_.grid.band_shift) - bin) + (band_bins - 1) / 2;
    const float centre = sums.first / sums.excess;
    const float low = static_cast<float>(first - band - reach[0] * block_) - 0.5F;
    const float high = static_cast<float>(first - band + (reach[1] + 1) * block_) - 0.5F;
    return {origin + low * band_bins, origin + high * band_bins,
            origin + bounded(centre, low, high) * band_bins,
            sqrtf(larger(sums.second / sums.excess - centre * centre, 0.0F)) * band_bins,
            sums.excess * band_bins};
  }

 private:
  static constexpr int kMostBlock = 8;
  static constexpr float kFirm = 30;  ///< A region so far up has no holes by chance.
  static constexpr float kValleyDepth = 300;
  static constexpr float kValleyRise = 30;

  /// Of the power over the noise, about some band.
  struct Moments {
    float excess = 0;
    float first = 0;
    float second = 0;

    CHIRPD_HOST_DEVICE void add(const Moments& other) {
      excess += other.excess;
      first += other.first;
      second += other.second;
    }
  };

  [[nodiscard]] CHIRPD_HOST_DEVICE Moments block_at(int first, int about, float ceiling) const {
    const Grid& grid = m_.grid;
    const bool wraps = last_band_ == grid.bands - 1;
    const float share = 1 / static_cast<float>(grid.channels);
    Moments sums;
    for (int channel = 0; channel < grid.channels; ++channel) {
      const Frame& frame = m_.frames[frame_slot_ + channel];
      if (frame.level == 0) continue;
      const float* power = m_.row(m_.frame_power, frame_slot_ + channel);
      const float* shape = m_.row(m_.shape, epoch_slot_ + channel);
      const float scale = frame.gain / frame.level;
      for (int i = 0; i < kMostBlock; ++i) {
        const bool counts = i < block_ && (wraps || (first + i >= 0 && first + i <= last_band_));
        const int band = counts ? wrap_once(first + i, grid.bands) : 0;
        const float value = smaller(power[band] * scale / shape[band] - 1, ceiling);
        const float excess = counts ? value * share : 0;
        const auto at = static_cast<float>(first + i - about);
        sums.add({excess, excess * at, excess * at * at});
      }
    }
    return sums;
  }

  const Model& m_;
  std::int64_t frame_slot_;
  std::int64_t epoch_slot_;
  int last_band_;
  int block_;
};

}  // namespace chirpd::dsp::noise
