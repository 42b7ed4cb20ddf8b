#pragma once

#include "dsp/noise/model.hpp"

namespace chirpd::dsp::noise {

/// A frame's level is the mean of the recent measurements that agree with its own. In steady noise
/// that is all of them; after a gain step it is at once only the new ones. Needs Frame::measured.
struct SettleLevel {
  CHIRPD_HOST_DEVICE void operator()(const Model& m, const Run& run, int item, int channel) const {
    const std::int64_t index = run.first + item;
    Frame& frame = m.frames[m.frame_slot(index, channel)];
    const float own = frame.measured;
    if (own == 0) return;

    const float tolerance = expf(4 * sqrtf(m.grid.median_variance));
    const std::int64_t last = larger<std::int64_t>(index, run.warm_frames - 1);
    const auto span = static_cast<int>(smaller<std::int64_t>(last + 1, kLevelFrames));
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
