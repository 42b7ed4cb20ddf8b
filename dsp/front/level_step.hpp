#pragma once

#include "dsp/front/median.hpp"
#include "dsp/front/noise_model.hpp"

namespace chirpd::dsp::noise {

inline constexpr int kSectors = 16;

/// The first of a frame's `total` measured bins that lies in `sector`.
CHIRPD_HOST_DEVICE int sector_start(int sector, int total) { return sector * total / kSectors; }

/// Corrects the `mean` from a whole frame's median, which a wide signal drags up while it is new
/// and down once it has gone. `below` counts each sector's powers under that mean, and only the
/// sectors that agree with the middle one are used.
template <class Team = OneThread>
CHIRPD_HOST_DEVICE float mean_from_sectors(const Grid& grid, float mean, const int* below) {
  const int total = grid.median_count();
  if (total < 8 * kSectors) return mean;
  const auto size = [&](int i) { return sector_start(i + 1, total) - sector_start(i, total); };
  const auto share = [&](int i) {
    return static_cast<float>(below[i]) / static_cast<float>(size(i));
  };
  const float middle = Team::template median<kSectors>(kSectors, share);
  if (middle < 0.05F || middle > 0.95F) return mean;
  const float tolerance = 3.5F * sqrtf(middle * (1 - middle) * grid.median_variance * kSectors / 2);
  const auto agrees = [&](int i) { return fabsf(share(i) - middle) <= tolerance; };
  const int pooled_below = Team::sum(kSectors, [&](int i) { return agrees(i) ? below[i] : 0; });
  const int pooled = Team::sum(kSectors, [&](int i) { return agrees(i) ? size(i) : 0; });
  if (pooled_below == 0 || pooled_below == pooled) return mean;
  return mean / -logf(1 - static_cast<float>(pooled_below) / static_cast<float>(pooled));
}

/// A frame's level is the mean of those measurements in its epoch that agree with its own. In
/// steady noise that is all of them; after a gain step it is at once only the new ones. Earlier
/// epochs were measured against other shapes. Needs Frame::measured.
struct SettleLevel {
  CHIRPD_HOST_DEVICE void operator()(const Model& m, const Run& run, int item, int channel) const {
    const std::int64_t index = run.first + item;
    Frame& frame = m.frames[m.frame_slot(index, channel)];
    const float own = frame.measured;
    if (own == 0) return;

    const float tolerance = expf(4 * sqrtf(m.grid.median_variance));
    const std::int64_t last = larger<std::int64_t>(index, run.warm_frames - 1);
    const auto span = static_cast<int>(last % run.epoch_frames) + 1;
    const auto last_slot = static_cast<int>(last % m.grid.frame_ring);
    float sum = 0;
    float count = 0;
    for (int age = 0; age < span; ++age) {
      const std::int64_t slot = wrap_once(last_slot - age, m.grid.frame_ring);
      const float ratio = m.frames[slot * m.grid.channels + channel].measured / own;
      if (ratio < tolerance && ratio * tolerance > 1) {
        sum += ratio;
        count += 1;
      }
    }
    frame.level = own * (sum / count);

    const Epoch& epoch = m.epochs[m.epoch_slot(run.epoch_of(item), channel)];
    const float averaged = static_cast<float>(2 * m.grid.reach + 1) / m.grid.band_cluster;
    frame.variance = epoch.variance / averaged +
                     m.grid.median_variance / larger(count / m.grid.frame_cluster, 1.0F);
  }
};

}  // namespace chirpd::dsp::noise
