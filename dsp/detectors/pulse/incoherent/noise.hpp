#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/incoherent/design.hpp"

namespace chirpd::dsp::incoherent {

struct Scatter {
  double mean = 0;
  double deviation = 0;
};

/// Of the noise among some values, of which a quarter may be pulses. NaN is left out. Both are 0
/// if there is none.
[[nodiscard]] Scatter scatter_of(std::span<const float> values);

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
  /// Those that count in the latest block have a weight and a spread.
  void add_channels(std::span<const float> weights, std::span<const Grade> grades);

  [[nodiscard]] bool shared_cut() const { return shared_cut_; }
  /// Whether the latest block is the first since forget().
  [[nodiscard]] bool is_fresh() const { return blocks_ == 1; }
  /// For Arrays::live_under.
  [[nodiscard]] std::span<const int> live_under() const { return live_under_; }

  /// Those of Design::zero_widths.
  [[nodiscard]] std::span<Variance> at_dm_zero() { return zero_; }

  /// For ProbeNoise, from group `first` on.
  void trims(const Tier& tier, int first, std::span<Gate> out);
  /// Takes what it found. False if the trims were far out: `again` then has it called once more.
  bool measure(const Tier& tier, int first, std::span<const Probe> probes, bool again);
  /// For FindPeaks: one over each threshold.
  void gates(const Tier& tier, int first, std::span<Gate> out) const;

  /// The variance of the nearest boxcar that is searched.
  [[nodiscard]] double variance_near(double dm, int width) const;
  /// In a sum of `width` spectra, over the whole band.
  [[nodiscard]] SumNoise of(double variance, int width) const {
    return {variance, live_ * width, skew_};
  }
  /// Over some channels.
  [[nodiscard]] SumNoise of(double variance, int width, Channels channels) const {
    return {variance, live_ * width * share_of(channels), skew_};
  }
  /// Of the channels that count.
  [[nodiscard]] double share_of(Channels channels) const;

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
  std::int64_t blocks_ = 0;
  std::vector<int> live_for_;  ///< The blocks for which each channel may still be in a sweep.
  std::vector<int> live_under_;
  std::deque<float> most_live_;  ///< In a spectrum of each block that a sweep reaches.
  double live_ = 0;
  double skew_ = 0;
  bool shared_cut_ = false;
};

}  // namespace chirpd::dsp::incoherent
