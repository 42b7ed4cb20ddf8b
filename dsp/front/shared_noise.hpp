#pragma once

#include <cmath>

#include "dsp/front/noise_model.hpp"

// How much of their noise the channels share. The contrast of two powers, |a - b| / (a + b),
// averages s / (1 + s) in noise whose correlation is sqrt(1 - s²), whatever the phase or delay
// between them.
namespace chirpd::dsp::noise {

/// Compares one channel of a frame with another, which changes from frame to frame, in some of the
/// bins. The back end sums `at` over them. Needs Frame::gain and the shape.
class Contrast {
 public:
  struct Sum {
    float contrast = 0;
    float bins = 0;

    CHIRPD_HOST_DEVICE Sum operator+(const Sum& other) const {
      return {contrast + other.contrast, bins + other.bins};
    }
    [[nodiscard]] CHIRPD_HOST_DEVICE float mean() const {
      return bins > 0 ? larger(contrast / bins, 1e-6F) : 0;
    }
  };

  /// Every so many bins are compared: neighbours would say much the same.
  [[nodiscard]] CHIRPD_HOST_DEVICE static int stride(const Grid& grid) {
    return larger(grid.bins / 1024, 2) | 1;
  }

  CHIRPD_HOST_DEVICE Contrast(const Model& m, const Run& run, int frame, int channel)
      : other_(static_cast<int>((channel + 1 + (run.first + frame) % (m.grid.channels - 1)) %
                                m.grid.channels)),
        band_shift_(m.grid.band_shift),
        own_side_(m, run, frame, channel),
        other_side_(m, run, frame, other_) {}

  [[nodiscard]] CHIRPD_HOST_DEVICE int other_channel() const { return other_; }

  /// Leaves out the bins that hold a signal, and a dead channel.
  [[nodiscard]] CHIRPD_HOST_DEVICE Sum at(int bin, float own_power, float other_power) const {
    const float a = own_power * own_side_.scale * own_side_.weight[bin >> band_shift_];
    const float b = other_power * other_side_.scale * other_side_.weight[bin >> band_shift_];
    if (!(a > 0 && b > 0 && a + b < 16)) return {};
    return {fabsf(a - b) / (a + b), 1};
  }

 private:
  struct Side {
    CHIRPD_HOST_DEVICE Side(const Model& m, const Run& run, int frame, int channel)
        : weight(m.row(m.level_weight, m.epoch_slot(run.epoch_of(frame), channel))) {
      const float gain = m.frames[m.frame_slot(run.first + frame, channel)].gain;
      if (gain > 0) scale = 1 / gain;
    }

    const float* weight;
    float scale = 0;
  };

  int other_;
  int band_shift_;
  Side own_side_;
  Side other_side_;
};

/// From Frame::contrast of the latest frames to Frame::shared. By chance it may be negative.
struct SettleSharing {
  CHIRPD_HOST_DEVICE void operator()(const Model& m, const Run& run, int item, int channel) const {
    const std::int64_t last = larger<std::int64_t>(run.first + item, run.warm_frames - 1);
    float sum = 0;
    float count = 0;
    for (int age = 0; age < run.warm_frames; ++age) {
      const float contrast = m.frames[m.frame_slot(last - age, channel)].contrast;
      sum += contrast;
      count += contrast > 0 ? 1 : 0;
    }
    if (count == 0) return;
    const float s = sum / larger(count - sum, 1e-6F);
    m.frames[m.frame_slot(run.first + item, channel)].shared = 1 - s * s;
  }
};

/// The correlation between the noise of any two channels of a frame, from 0 to 1.
CHIRPD_HOST_DEVICE float channel_correlation(const Model& m, std::int64_t frame, int warm_frames) {
  float sum = 0;
  for (int channel = 0; channel < m.grid.channels; ++channel) {
    sum += m.frames[m.frame_slot(frame, channel)].shared;
  }
  // Less one deviation of the estimate, whose root would else cost independent channels 0.2 dB.
  const int compared = m.grid.bins / Contrast::stride(m.grid) * m.grid.channels * warm_frames;
  const float chance = 2.5F / sqrtf(static_cast<float>(compared));
  return sqrtf(
      bounded((sum / static_cast<float>(m.grid.channels) - chance) / (1 - chance), 0.0F, 1.0F));
}

}  // namespace chirpd::dsp::noise
