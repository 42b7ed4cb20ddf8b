#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/host_device.hpp"

namespace chirpd::dsp::chirp {

/// A cell over the threshold that stands out in its trial's spectrum. Powers are over the noise.
struct Candidate {
  float snr;
  float top;         ///< The power between bins, at `bin + fraction`.
  float fraction;    ///< Within ±0.5.
  float width;       ///< Bins between the first cells on either side that are 6 dB down.
  float background;  ///< The spectrum's level about 14 bins away, on the higher side.
  float noise;       ///< The noise along its sweep, over full scale. Set when peaks are chosen.
  int bin;
  int trial;
};

namespace detail {

/// The two lowest of four blocks, which a neighbouring peak leaves alone, scaled to read about 1
/// in noise.
template <class Power>
CHIRPD_HOST_DEVICE float side_level(Power power, int direction, int bins) {
  const int block_bins = bounded(bins / 16, 1, 4);
  float lowest = INFINITY;
  float second = INFINITY;
  for (int block = 0; block < 4; ++block) {
    float sum = 0;
    for (int i = 0; i < block_bins; ++i) sum += power(direction * (3 + block * block_bins + i));
    second = smaller(second, larger(lowest, sum));
    lowest = smaller(lowest, sum);
  }
  return (lowest + second) * 0.7F / static_cast<float>(block_bins);
}

}  // namespace detail

/// Decides whether `bin` of a spectrum is a peak: on both sides the power must fall by 6 dB before
/// anything exceeds it. A strong signal at a wrong rate is a plateau hundreds of bins wide, and
/// this keeps its top but not its ripples. `row(k)` gives the power of bin k.
template <class Row>
CHIRPD_HOST_DEVICE bool examine_cell(const Row& row, int bins, int bin, Candidate& found) {
  const auto power = [&](int offset) {
    return row(wrap_once(bin + bounded(offset, -bins, bins), bins));
  };
  const float snr = row(bin);
  int left = 0;
  int right = 0;
  for (int distance = 1; left == 0 || right == 0; distance += 1 + distance / 6) {
    const bool far = distance >= bins / 2;
    if (left == 0) {
      const float other = far ? 0 : power(-distance);
      if (other > snr) return false;
      if (other < snr / 4) left = distance;
    }
    if (right == 0) {
      const float other = far ? 0 : power(distance);
      if (other >= snr) return false;
      if (other < snr / 4) right = distance;
    }
  }
  // A parabola through the logarithms. The floor keeps a noise-free null from bending it.
  const float below = logf(larger(power(-1) / snr, 0.01F));
  const float above = logf(larger(power(1) / snr, 0.01F));
  const float fraction = 0.5F * (below - above) / smaller(below + above, -1e-6F);
  found.snr = snr;
  found.top = snr * expf(0.25F * (above - below) * fraction);
  found.fraction = fraction;
  found.width = static_cast<float>(left + right);
  found.background =
      larger(detail::side_level(power, -1, bins), detail::side_level(power, 1, bins));
  found.bin = bin;
  return true;
}

/// A frame with more candidates than its list holds keeps the strongest. They are counted in steps
/// of 1/16 octave above the threshold, and the lowest steps go whole, so that what survives does
/// not depend on the order of arrival.
inline constexpr int kStrengthSteps = 512;
inline constexpr int kStrengthShift = 19;

CHIRPD_HOST_DEVICE int strength_step(float snr, float threshold) {
  const std::uint32_t steps = (same_bits<std::uint32_t>(snr) >> kStrengthShift) -
                              (same_bits<std::uint32_t>(threshold) >> kStrengthShift);
  return static_cast<int>(smaller<std::uint32_t>(steps, kStrengthSteps - 1));
}

/// The lowest power in a step from 1 to kStrengthSteps.
CHIRPD_HOST_DEVICE float strength_edge(int step, float threshold) {
  if (step == kStrengthSteps) return INFINITY;
  return same_bits<float>(((same_bits<std::uint32_t>(threshold) >> kStrengthShift) + step)
                          << kStrengthShift);
}

}  // namespace chirpd::dsp::chirp
