#pragma once

#include "dsp/detectors/pulse/incoherent/steps.hpp"

// Bursts that keep coming in the same channels make those stand out as a keyed transmitter does.
// These steps tell the two apart: bursts fill little of the time, and sweep through the channels.
namespace chirpd::dsp::incoherent {

/// Slices whose powers are still held.
struct HeldSlices {
  std::int64_t first;
  int count;

  [[nodiscard]] CHIRPD_HOST_DEVICE bool hold(const Arrays& a, std::int64_t start, int width) const {
    return start >= first * a.slice && start + width <= (first + count) * a.slice;
  }
};

/// A channel's pixels by its usual level. Those of loud spectra are 0.
class ChannelPixels {
 public:
  CHIRPD_HOST_DEVICE ChannelPixels(const Arrays& a, int channel)
      : a_(a),
        channel_(channel),
        mean_(a.grades[channel].usual.mean),
        gain_(1 / a.grades[channel].usual.spread) {}

  [[nodiscard]] CHIRPD_HOST_DEVICE float at(std::int64_t time) const {
    const float power = a_.spectrum(time)[channel_];
    const bool counts = is_there(power) && !a_.loud[a_.row_of(time)];
    return counts ? bounded((power - mean_) * gain_, -1e9F, 1e9F) : 0;
  }

  [[nodiscard]] CHIRPD_HOST_DEVICE float sum(std::int64_t start, int width) const {
    float total = 0;
    for (int t = 0; t < width; ++t) total += at(start + t);
    return total;
  }

 private:
  const Arrays& a_;
  int channel_;
  float mean_;
  float gain_;
};

/// Finds a suspect's strongest stretch, if that has 4 sigma. x is a channel, and y a held slice.
struct FindFlashes {
  HeldSlices slices;
  float skew;

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    if (a.suspects[x].lag == 0) return;
    const ChannelPixels pixels(a, x);
    const std::int64_t first = (slices.first + y) * a.slice;
    Flash flash = with_edges(pixels, first, a.slice, strongest(pixels, first, a.slice));
    if (flash.sum < threshold(flash.width)) flash = {};
    int filled = 0;
    for (int start = 0; flash.width > 0 && start + flash.width <= a.slice; start += flash.width)
      filled += pixels.sum(first + start, flash.width) > flash.sum / 2 ? flash.width : 0;
    flash.brief = 3 * filled <= a.slice;
    a.flashes[y * a.channels + x] = flash;
  }

 private:
  [[nodiscard]] CHIRPD_HOST_DEVICE float threshold(int width) const {
    return 4 * sqrtf(static_cast<float>(width)) + skew * 15 / 6;
  }

  /// Of the pixels, of their pairs, and so on.
  [[nodiscard]] CHIRPD_HOST_DEVICE Flash strongest(const ChannelPixels& pixels, std::int64_t first,
                                                   int count) const {
    Flash best{};
    float strength = 0;
    float unpaired[kMaxTiers] = {};
    for (int t = 0; t < count; ++t) {
      float sum = pixels.at(first + t);
      int level = 0;
      for (;; sum += unpaired[level++]) {
        const int width = 1 << level;
        if (sum > strength * threshold(width)) {
          strength = sum / threshold(width);
          best = {t + 1 - width, width, sum, false};
        }
        if ((t & width) == 0) break;
      }
      unpaired[level] = sum;
    }
    return best;
  }

  /// The stretch round `rough` that is the most over half its height (Kadane). One that is shorter
  /// than its pulse could slide along an upright one at no loss.
  [[nodiscard]] static CHIRPD_HOST_DEVICE Flash with_edges(const ChannelPixels& pixels,
                                                           std::int64_t first, int count,
                                                           Flash rough) {
    const float half = rough.sum / static_cast<float>(2 * larger(rough.width, 1));
    Flash best{};
    Flash now{larger(rough.start - 2 * rough.width, 0), 0, 0, false};
    const auto excess = [&](const Flash& own) {
      return own.sum - half * static_cast<float>(own.width);
    };
    for (int t = now.start; t < smaller(rough.start + 3 * rough.width, count); ++t) {
      if (excess(now) < 0) now = {t, 0, 0, false};
      now.sum += pixels.at(first + t);
      now.width += 1;
      if (excess(now) > excess(best)) best = now;
    }
    return best;
  }
};

/// Follows a suspect's flashes into the suspects round it, ever farther, along one DM. It is swept
/// once they hold half of the flashes there, and clearly more than at DM 0 or at twice the DM. x is
/// a trial, and y a channel.
struct FollowFlashes {
  /// From one trial to the next. A sweep of 8 widths is then half a width out at most.
  static constexpr float kRatio = 0.88F;

  HeldSlices slices;
  float first_dm;

  CHIRPD_HOST_DEVICE void operator()(const Arrays& a, int x, int y) const {
    if (a.suspects[y].lag == 0) return;
    const float slope = first_dm * powf(kRatio, static_cast<float>(x)) * a.suspects[y].lag;
    Echoes echoes;
    int neighbours = 0;
    int missed[2] = {};  // In a row, on each side.
    for (int away = 1; missed[0] < 2 || missed[1] < 2; away += larger(away / 3, 1)) {
      for (int side = 0; side < 2; ++side) {
        if (missed[side] == 2) continue;
        const int other = side == 0 ? y - away : y + away;
        const bool joins = other >= 0 && other < a.channels && a.suspects[other].lag != 0;
        missed[side] = joins ? 0 : missed[side] + 1;
        if (!joins) continue;
        ++neighbours;
        if (!listen(a, y, other, llroundf(slope * static_cast<float>(other - y)), echoes)) return;
      }
      if (echoes.count == 0) continue;
      // Terms that are as likely of either sign pass with a chance under exp(-3.5² / 2) (Efron).
      const float chance = 3.5F * sqrtf(echoes.gain_squares);
      if (echoes.gain < -chance) return;
      if (neighbours > 1 && 2 * echoes.held > echoes.count && echoes.gain > chance &&
          echoes.gain > echoes.count / 8) {
        count_up(a.suspects[y].sweeps);
        return;
      }
    }
  }

 private:
  /// Sums over flashes and neighbours, in which a flash counts as 1.
  struct Echoes {
    float count = 0;
    float held = 0;
    float gain = 0;  ///< Over the better of the other two DMs.
    float gain_squares = 0;
  };

  /// False if `other` has the flashes at DM 0, as each step of a staircase does.
  CHIRPD_HOST_DEVICE bool listen(const Arrays& a, int channel, int other, std::int64_t lag,
                                 Echoes& echoes) const {
    const ChannelPixels pixels(a, other);
    float upright = 0;
    for (int slice = 0; slice < slices.count; ++slice) {
      const Flash flash = a.flashes[slice * a.channels + channel];
      const std::int64_t start = (slices.first + slice) * a.slice + flash.start;
      // A lag under a quarter of the width tells nothing.
      if (flash.width == 0 || 4 * larger(lag, -lag) < flash.width ||
          !slices.hold(a, start + 2 * lag, flash.width))
        continue;
      echoes.count += 1;
      if (!flash.brief) continue;
      const auto share = [&](std::int64_t from) {
        return bounded(pixels.sum(from, flash.width) / flash.sum, -1.0F, 1.0F);
      };
      const float held = share(start + lag);
      const float at_once = share(start);
      const float gain = held - larger(at_once, share(start + 2 * lag));
      upright += at_once - larger(held + 0.125F, 0.5F);
      echoes.held += held;
      echoes.gain += gain;
      echoes.gain_squares += gain * gain;
    }
    return upright <= 0;
  }
};

}  // namespace chirpd::dsp::incoherent
