#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/detectors/chirp/rules.hpp"
#include "dsp/front/median.hpp"
#include "dsp/front/noise_model.hpp"
#include "dsp/front/region.hpp"
#include "dsp/front/shared_noise.hpp"

// From a frame's candidates to its peaks, one for each signal: take the strongest candidate, refine
// it, drop every candidate that its leakage explains, and repeat. The back ends own only the loop.
namespace chirpd::dsp::chirp {

/// Noise that the channels share does not average out in their sum. This factor on the threshold
/// makes up for that.
CHIRPD_HOST_DEVICE float sharing_factor(const Rules& rules, const noise::Model& m,
                                        std::int64_t frame, int warm_frames) {
  const float at = noise::channel_correlation(m, frame, warm_frames) * kCorrelationSteps;
  const int step = smaller(static_cast<int>(at), kCorrelationSteps - 1);
  const float* rise = rules.sharing_rise + step;
  return 1 + rise[0] + (at - static_cast<float>(step)) * (rise[1] - rise[0]);
}

/// An uncertain floor fires more often than a known one, so the threshold rises to keep the rate.
/// Infinite if no channel of the frame is live.
CHIRPD_HOST_DEVICE float frame_threshold(const Rules& rules, const noise::Model& m,
                                         const noise::Run& run, int frame) {
  const noise::Frame* channels = m.frames + m.frame_slot(run.first + frame, 0);
  float variance = 0;
  bool live = false;
  for (int channel = 0; channel < m.grid.channels; ++channel) {
    variance += channels[channel].variance;
    live |= channels[channel].level > 0;
  }
  if (!live) return INFINITY;
  return rules.threshold * sharing_factor(rules, m, run.first + frame, run.warm_frames) *
         (1 + rules.caution * variance / static_cast<float>(m.grid.channels));
}

/// The best candidate that an adjacent trial has for the same signal.
struct Neighbour {
  float offset = 0;  ///< In bins, from the peak.
  float top = 0;     ///< 0 if there is none. The high half of key().

  /// Orders neighbours by power, as an integer that an atomic maximum can take.
  [[nodiscard]] CHIRPD_HOST_DEVICE unsigned long long key() const {
    return same_bits<unsigned long long>(*this);
  }
};

/// Peaks compete by power, not by SNR: else leakage into a quiet part of the band would win.
struct Rank {
  float power = -1;
  int trial = 0;
  int bin = 0;
  int index = -1;  ///< In the frame's list.

  CHIRPD_HOST_DEVICE static Rank of(const Candidate& candidate, int index) {
    return {candidate.top * candidate.noise, candidate.trial, candidate.bin, index};
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE bool beats(const Rank& other) const {
    if (power != other.power) return power > other.power;
    return trial != other.trial ? trial < other.trial : bin < other.bin;
  }
};

class FrameSelection {
 public:
  CHIRPD_HOST_DEVICE FrameSelection(const Rules& rules, const noise::Model& model,
                                    const noise::Run& run, int frame, float threshold)
      : rules_(rules),
        m_(model),
        whitened_(model, run, frame, rules.last_bin),
        index_(run.first + frame),
        frames_(model.frames + model.frame_slot(run.first + frame, 0)),
        epoch_slot_(model.epoch_slot(run.epoch_of(frame), 0)),
        earlier_(larger<std::int64_t>(run.first + frame - run.warm_frames, 0)),
        earlier_count_(run.warm_frames),
        threshold_(threshold) {}

  /// Looks up the noise model for a candidate. Call it for each before anything else.
  CHIRPD_HOST_DEVICE void prepare(Candidate& candidate) const {
    constexpr int kSide = 3;
    const double sweep = rules_.rate_units[candidate.trial] / (2 * kSide + 2);
    const auto step = static_cast<int>(sweep - rint(sweep / rules_.bins) * rules_.bins);
    const int band = candidate.bin >> m_.grid.band_shift;
    float sum = 0;
    float notch = 0;
    for (int channel = 0; channel < m_.grid.channels; ++channel) {
      const float* shape = m_.row(m_.shape, epoch_slot_ + channel);
      notch += m_.row(m_.notched, epoch_slot_ + channel)[band] / shape[band];
      float gain = 0;
      for (int i = -kSide; i <= kSide; ++i) {
        const int bin = wrap_once((candidate.bin + i * step) % rules_.bins, rules_.bins);
        const auto weight = static_cast<float>(kSide + 1 - (i < 0 ? -i : i));
        gain += weight / sqrtf(shape[bin >> m_.grid.band_shift]);
      }
      gain /= (kSide + 1) * (kSide + 1);
      sum += frames_[channel].level / (gain * gain);
    }
    candidate.noise = larger(sum / static_cast<float>(m_.grid.channels), 1e-37F);
    candidate.notch = notch / static_cast<float>(m_.grid.channels);
    candidate.leak = 0;
    candidate.crossings = 0;
    candidate.enclosed = false;
  }

  /// The raised spectrum around a peak that does not stand alone.
  [[nodiscard]] CHIRPD_HOST_DEVICE noise::Region region_of(const Candidate& c) const {
    if (c.enclosed || stands_alone(c)) return {};
    return whitened_.region_around(c.bin, c.top * static_cast<float>(m_.grid.channels));
  }

  /// Bins beyond which a peak says nothing about any candidate: no line can meet its own there, and
  /// its skirts are 20 dB under the `quietest` candidate's noise.
  [[nodiscard]] CHIRPD_HOST_DEVICE float reach_of(const Candidate& c, const noise::Region& region,
                                                  float quietest) const {
    const float louder = larger(c.noise / quietest, 1.0F);
    const float amplitude = sqrtf(c.snr * louder);
    if (amplitude > 1e6F) return INFINITY;  // Rounding reaches everywhere.
    const float window = rules_.tapered ? cbrtf(5 * amplitude) : 5 * amplitude;
    const float measured =
        30 * sqrtf(larger(c.background - 1, 0.0F) * louder) * larger(c.width, 14.0F);
    const auto span =
        static_cast<float>(rules_.rate_units[rules_.trials - 1] - rules_.rate_units[0]);
    const float fastest = larger(sweep_of(0), sweep_of(rules_.trials - 1));
    return larger(span, fastest) / 2 + rules_.lobe_bins + 2 +
           larger(larger(window, measured), larger(c.width, larger(region.high, -region.low)));
  }

  /// Weighs a weaker candidate within the reach of a peak. True if the peak accounts for it.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool removes(const Candidate& peak, const noise::Region& region,
                                                Candidate& weak) const {
    if (is_noise_like(peak, region)) {
      const float beyond = outside(peak, region, weak);
      weak.enclosed |= beyond < 0;
      // One more of its speckles.
      if (beyond < sweep_of(weak.trial) / 4 && !stands_clear(weak.snr, weak.background, threshold_))
        return true;
    }
    return explain(peak, region, weak);
  }

  [[nodiscard]] CHIRPD_HOST_DEVICE float bins_between(const Candidate& from,
                                                      const Candidate& to) const {
    const int half = rules_.bins / 2;
    const int whole = wrap_once(to.bin - from.bin + half, rules_.bins) - half;
    return static_cast<float>(whole) + to.fraction - from.fraction;
  }

  /// What `other` says about the rate of `peak`; nothing unless it is the same signal.
  [[nodiscard]] CHIRPD_HOST_DEVICE Neighbour as_neighbour(const Candidate& peak,
                                                          const Candidate& other) const {
    if (other.trial != peak.trial - 1 && other.trial != peak.trial + 1) return {};
    const float mismatch = fabsf(rate_between(peak, other));
    const float offset = bins_between(peak, other);
    if (mismatch > rules_.refine_reach || fabsf(offset) > 1 + mismatch / 2) return {};
    return {offset, smaller(other.top, peak.top)};
  }

  /// Places the peak between trials, by a parabola through the logarithms of the powers. With one
  /// neighbour the parabola takes the curvature of a signal that fills the frame.
  [[nodiscard]] CHIRPD_HOST_DEVICE Peak refine(const Candidate& c, const noise::Region& region,
                                               Neighbour lower, Neighbour upper) const {
    const double* rates = rules_.rate_units + c.trial;
    const float down = lower.top > 0 ? static_cast<float>(rates[0] - rates[-1]) : 0;
    const float up = upper.top > 0 ? static_cast<float>(rates[1] - rates[0]) : 0;
    const float fall_down = down > 0 ? logf(c.top / lower.top) / down : 0;
    const float fall_up = up > 0 ? logf(c.top / upper.top) / up : 0;
    float shift = 0;
    if (down > 0 && up > 0) {
      const float curvature = larger((fall_down + fall_up) / (down + up), 1e-12F);
      shift = bounded((up - fall_up / curvature) / 2, -down / 2, up / 2);
    } else if (up > 0) {
      shift = bounded((up - fall_up / rules_.rate_curvature) / 2, -up / 2, up / 2);
    } else if (down > 0) {
      shift = bounded((fall_down / rules_.rate_curvature - down) / 2, -down / 2, down / 2);
    }
    // A signal off the frame's centre trades frequency for rate, so the two move together.
    const float tilt = down + up > 0 ? (upper.offset - lower.offset) / (down + up) : 0;

    return {.snr = c.snr * lift_by_skirts(c) / noise_share_of_level(c),
            .power = c.top * c.noise,
            .fraction = c.fraction + tilt * shift,
            .rate_offset = shift,
            .width = c.width,
            .beside = c.beside,
            .floor = floor_of(c),
            .sharing = sharing_factor(rules_, m_, index_, earlier_count_),
            .bin = c.bin,
            .trial = c.trial,
            .noise_like = is_noise_like(c, region),
            .sweeps = region.energy > 0 && sweeps(c, region),
            .enclosed = c.enclosed && !stands_alone(c),
            .region = region};
  }

 private:
  /// In plain noise, the background reads up to about 3 by chance.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool stands_alone(const Candidate& c) const {
    const bool speckle = c.background > 4 && !stands_clear(c.snr, c.background, threshold_);
    return !speckle && !is_rough(c.shoulder, c.snr);
  }

  /// A tone or a sweep, however short, gathers its region's energy in one peak, and that is about
  /// half of its height times its width.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool is_noise_like(const Candidate& c,
                                                      const noise::Region& region) const {
    return c.top * c.width < region.energy && !sweeps(c, region);
  }

  /// Whether it stands clear, at a rate that accounts for the width of its region.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool sweeps(const Candidate& c,
                                               const noise::Region& region) const {
    return sweep_of(c.trial) > 4 * region.spread && stands_clear(c.snr, c.background, threshold_);
  }

  /// Adds the leakage from `strong` to `weak`, and tells whether that is now no more than the
  /// threshold's worth of noise on top of all its leakage.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool explain(const Candidate& strong,
                                                const noise::Region& region,
                                                Candidate& weak) const {
    const float noise_ratio = strong.noise / weak.noise;
    if (weak.snr < strong.snr * noise_ratio * 1e-12F) return true;  // Rounding.
    const auto bins = static_cast<float>(rules_.bins);
    const float mismatch = fabsf(rate_between(strong, weak));
    // The closest that the two lines come within the frame.
    const float gap = larger(fabsf(bins_between(strong, weak)) - mismatch / 2, 0.0F);

    // Away from a narrow peak, leakage is smooth, so a cell that stands clear of its own
    // surroundings is not leakage. A sweep that wraps round interferes with itself, and is not.
    const bool beside = strong.width < 24 && gap <= strong.width + rules_.lobe_bins &&
                        mismatch <= 24 * strong.width;
    const bool clear =
        !beside && mismatch < bins / 2 && stands_clear(weak.snr, weak.background, threshold_);
    if (clear && gap > 0) return false;

    // Of a lasting line, the fast trials see only what it has outside its notch, as when it stops.
    float snr = strong.snr;
    if (rules_.slow.excludes(weak.trial) && !rules_.slow.excludes(strong.trial)) {
      snr = smaller(snr, larger(snr / strong.notch, 400 * (strong.background - 3)));
      if (snr < threshold_) return false;
    }

    // Where the lines cross, the power is spread over `mismatch` bins.
    const float amplitude = sqrtf(snr * larger(noise_ratio, 1.0F));
    const float spread = 1.5F * strong.width * (1 + mismatch / bins) / sqrtf(mismatch + 1);
    float leak = amplitude * smaller(spread, 1.0F);
    const float beyond = gap - rules_.lobe_bins;
    if (beyond > 0) {
      // Skirts: the window's own, or those of a signal that starts or stops within the frame. The
      // second kind falls as 1/distance from the level measured beside the peak.
      const float window = window_skirt(beyond + 1.5F);
      const float measured = sqrtf(larger(strong.background - 1, 0.0F) * larger(noise_ratio, 1.0F));
      leak = smaller(leak,
                     larger(amplitude * window, 3 * measured * larger(strong.width, 14.0F) / gap));
    }
    // Past its region, all that it can leak was measured to be about as weak as the noise.
    if (region.energy > 0 && outside(strong, region, weak) > sweep_of(weak.trial) / 2)
      leak = smaller(leak, 1.2F);
    weak.leak += leak * leak;
    // Evenly spaced carriers add up to sharp lines at certain rates, but it takes several.
    if (gap == 0 && strong.width < 24) ++weak.crossings;
    if (clear && weak.crossings < 3) return false;
    return sqrtf(weak.snr) < sqrtf(threshold_) + sqrtf(weak.leak);
  }

  /// A bound on the share of a line's amplitude that the window leaves so many bins from it.
  [[nodiscard]] CHIRPD_HOST_DEVICE float window_skirt(float bins) const {
    return 0.5F / (bins * (rules_.tapered ? bins * bins - 1 : 1));
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float sweep_of(int trial) const {
    return static_cast<float>(fabs(rules_.rate_units[trial]));
  }
  /// Bins by which `other` lies outside the region of `owner`.
  [[nodiscard]] CHIRPD_HOST_DEVICE float outside(const Candidate& owner,
                                                 const noise::Region& region,
                                                 const Candidate& other) const {
    const auto bins = static_cast<float>(rules_.bins);
    const float apart = bins_between(owner, other) - (region.low + region.high) / 2;
    return fabsf(apart - bins * rintf(apart / bins)) - (region.high - region.low) / 2;
  }
  /// A strong chirp that sweeps most of the band raises its own frame's level, which would cap its
  /// SNR near the number of bins. The frames before it show how much of that level is noise.
  [[nodiscard]] CHIRPD_HOST_DEVICE float noise_share_of_level(const Candidate& c) const {
    const auto bins = static_cast<float>(rules_.bins);
    if (fabs(rules_.rate_units[c.trial]) < bins / 3) return 1;
    float usual = 0;
    for (int channel = 0; channel < m_.grid.channels; ++channel) {
      const auto measured = [&](int i) {
        return m_.frames[m_.frame_slot(earlier_ + i, channel)].measured;
      };
      const float level = frames_[channel].level;
      usual += level > 0 ? noise::median_of<float>(earlier_count_, measured) / level : 1;
    }
    usual /= static_cast<float>(m_.grid.channels);
    // If they held such chirps too, only the dechirped spectrum does. Noise alone never reads so
    // low.
    if (usual > 0.8F) {
      if (c.background > 0.15F) return 1;
      usual = 1.5F * c.background;  // So few cells scatter, and a track keeps its best frame.
    }
    // It cannot have added more than its own power, of which the cell may show only an eighth, nor
    // have hidden what surrounds it once dechirped.
    // Ripple in the floor scatters a little of it there.
    const float around = c.background / 3 - c.top / 1000;
    return bounded(larger(usual, larger(1 - 8 * c.top / bins, around)), 1e-12F, 1.0F);
  }
  /// The factor by which a lasting line's own skirts have lifted its floor. That is a median, which
  /// takes them in as they are at half its reach. The noise shows where they have sunk under it.
  [[nodiscard]] CHIRPD_HOST_DEVICE float lift_by_skirts(const Candidate& c) const {
    const noise::Grid& grid = m_.grid;
    const auto skirt = [&](int bands) {  // Over the lifted floor.
      const float share = window_skirt(static_cast<float>(bands << grid.band_shift));
      return c.top * share * share;
    };
    const float most_added = skirt(grid.reach / 2);
    if (most_added < 0.05F) return 1;
    const int band = c.bin >> grid.band_shift;
    float sum = 0;
    float weights = 0;
    for (int channel = 0; channel < grid.channels; ++channel) {
      const float own = m_.row(m_.shape, epoch_slot_ + channel)[band];
      const float* inverse = m_.row(m_.level_weight, epoch_slot_ + channel);
      float beyond = 1;
      for (int away = grid.reach; away < grid.bands / 2; away += away / 2) {
        beyond = 1 / (own * smaller(inverse[wrap_once(band - away, grid.bands)],
                                    inverse[wrap_once(band + away, grid.bands)]));
        if (skirt(away) < beyond / 10) break;
      }
      // A carrier that drifts has left its line behind. With none, the floor is another signal.
      const float* steady = m_.row(m_.steady, epoch_slot_ + channel);
      float line = 0;
      for (int i = -grid.reach / 3; i <= grid.reach / 3; ++i)
        line = larger(line, steady[wrap_once(band + 3 * i, grid.bands)] / own);
      sum += line > 4 ? line / bounded(beyond, 1 - most_added, 1.0F) : line;
      weights += line;
    }
    return sum / weights;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float floor_of(const Candidate& c) const {
    float level = 0;
    for (int channel = 0; channel < m_.grid.channels; ++channel) level += frames_[channel].level;
    return c.noise * static_cast<float>(m_.grid.channels) / level;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float rate_between(const Candidate& from,
                                                      const Candidate& to) const {
    return static_cast<float>(rules_.rate_units[to.trial] - rules_.rate_units[from.trial]);
  }

  const Rules& rules_;
  const noise::Model& m_;
  noise::WhitenedFrame whitened_;
  std::int64_t index_;
  const noise::Frame* frames_;
  std::int64_t epoch_slot_;
  std::int64_t earlier_;  ///< The first of the frames before this one, or of the warm-up.
  int earlier_count_;
  float threshold_;
};

}  // namespace chirpd::dsp::chirp
