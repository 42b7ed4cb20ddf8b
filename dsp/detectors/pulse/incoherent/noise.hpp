#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/incoherent/design.hpp"

namespace chirpd::dsp::incoherent {

/// Sums beyond so many deviations are signals, and are left out of the noise.
inline constexpr double kTrim = 3.5;

/// The least sigma of a detection, with the plan's other thresholds. Throws SettingError.
void set_thresholds(const Threshold& threshold, Design& design);

struct Scatter {
  double mean = 0;
  double deviation = 0;
};

/// Of the noise among some values, of which a quarter may be pulses. NaN is left out. Both are 0
/// if there is none.
[[nodiscard]] Scatter scatter_of(std::span<const float> values);

/// The variance of a boxcar for each of its pixels. Neighbouring channels and spectra are seldom
/// independent, so it is measured.
class Variance {
 public:
  /// With a block more: the sum of its squares, what that would be for a variance of 1, and the
  /// count of independent values that it is worth.
  [[nodiscard]] Variance with(double squares, double expected, double independent) const;
  /// `prior`, that of a like boxcar, holds as far as the measurements allow it.
  void settle(double prior, double ceiling = HUGE_VAL);
  /// The most that it can well be.
  [[nodiscard]] double ceiling() const;

  [[nodiscard]] bool measured() const { return expected_ > 0; }
  [[nodiscard]] double value() const { return value_; }

 private:
  double squares_ = 0;
  double expected_ = 0;
  double independent_ = 0;
  double value_ = 1;
};

/// What noise does in each boxcar of a search, and the thresholds that follow.
class Noise {
 public:
  /// Keeps the reference.
  explicit Noise(const Design& design);

  /// Forgets the variances.
  void forget();
  void start_run();
  /// `shared_cut` says that all that the channels share is taken from this block.
  void add_block(std::span<const Common> commons, double skew, bool shared_cut);

  [[nodiscard]] bool shared_cut() const { return shared_cut_; }

  /// Those of Design::zero_widths.
  [[nodiscard]] std::span<Variance> at_dm_zero() { return zero_; }

  /// For ProbeNoise, from group `first` on.
  void trims(const Tier& tier, int first, std::span<Scales> scales);
  /// Takes what it found. False if the trims were far out: `again` then has it called once more.
  bool measure(const Tier& tier, int first, std::span<const Probe> probes, bool again);
  /// For FindPeaks: one over each threshold.
  void gates(const Tier& tier, int first, std::span<Scales> scales) const;

  [[nodiscard]] double variance(const Tier& tier, int group, int index) const {
    return groups_[tier.first_group + group][index].value();
  }
  /// That of the nearest boxcar that is searched.
  [[nodiscard]] double variance_near(double dm, int width) const;
  /// Of a sum of `width` spectra. A part of the band counts as that share of the width.
  [[nodiscard]] double deviation(double variance, double width) const;
  [[nodiscard]] double skew_of(double variance, double width) const;
  [[nodiscard]] double threshold(double variance, int width) const;
  /// The Gaussian equivalent of such a sum.
  [[nodiscard]] double sigma(double sum, double variance, double width) const;

 private:
  using Group = std::array<Variance, kWidths>;

  [[nodiscard]] double prior_for(const Tier& tier, int group) const;
  [[nodiscard]] double live_along(double dm) const;
  [[nodiscard]] double ceiling_for(const Tier& tier, int group, int index) const;

  const Design& design_;
  std::vector<Group> groups_;
  std::vector<Variance> zero_;
  std::vector<Group> before_;        ///< A chunk's, without the latest block.
  std::vector<double> live_before_;  ///< Pixels before each run of kRun spectra, round the history.
  std::int64_t runs_ = 0;
  std::deque<float> most_live_;  ///< In a spectrum of each block that a sweep reaches.
  double live_ = 0;
  double skew_ = 0;
  bool shared_cut_ = false;
};

}  // namespace chirpd::dsp::incoherent
