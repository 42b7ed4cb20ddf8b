#pragma once

#include <cstdint>
#include <vector>

#include "dsp/detectors/pulse/incoherent/candidate.hpp"
#include "dsp/detectors/pulse/incoherent/noise.hpp"
#include "dsp/detectors/pulse/incoherent/residuals.hpp"

namespace chirpd::dsp::incoherent {

/// In S/N squared, what the best of all bands must gain over the whole to be more than chance.
inline constexpr double kBandGain = 25;

struct Band : Channels {
  double delay = 0;  ///< Their mean, about which a change of DM turns a sweep.
};

/// A boxcar along a sweep.
struct Fit {
  Band band;
  double dm = 0;
  double start = 0;  ///< At the band's mean delay.
  int width = 0;
  double sum = 0;
  double snr = 0;

  /// The same sweep in other channels.
  [[nodiscard]] Fit within(const Band& other) const {
    return {other, dm, start + dm * (other.delay - band.delay), width, sum, snr};
  }
};

/// Fits boxcars to the residuals, in time, width, DM and band.
class SweepFitter {
 public:
  /// Keeps the references.
  SweepFitter(const Design& design, const Noise& noise, Residuals& residuals);

  /// Sets the noise for the fits that follow, from `variance(width)`.
  template <class VarianceAt>
  void expect(VarianceAt variance) {
    for (std::size_t i = 0; i < widths_.size(); ++i)
      deviations_[i] = noise_.of(variance(widths_[i]), widths_[i]).deviation;
  }

  [[nodiscard]] const Band& whole() const { return whole_; }
  [[nodiscard]] Band band_of(int first, int end) const;
  /// With no sum yet.
  [[nodiscard]] Fit cell_of(const Candidate& candidate) const;
  [[nodiscard]] std::int64_t start_in(const Fit& fit, int channel) const;
  /// In each channel of its band.
  [[nodiscard]] std::vector<std::int64_t> starts_of(const Fit& fit) const;
  [[nodiscard]] double sum_of(const Fit& fit);

  /// Uphill in DM.
  [[nodiscard]] Fit climb(Fit fit);
  /// Into ever more channels round its own.
  [[nodiscard]] Fit grow(Fit fit);
  [[nodiscard]] Fit in_own_band(Fit fit);
  /// The best boxcar at DM 0, in the channels and the time of a sweep.
  [[nodiscard]] Fit at_dm_zero(const Fit& fit);
  /// Whether a boxcar at DM 0 is about as good, and has most of the same power.
  [[nodiscard]] bool explains(const Fit& rival, const Fit& fit);

  /// With its tails, its smear, and whatever else stands out beside it in each channel.
  void clear(Fit fit, const Band& band, bool for_good);

 private:
  [[nodiscard]] Fit best_within(Fit frame);
  [[nodiscard]] Band brightest_band(const Fit& fit);
  [[nodiscard]] bool has_empty_middle(const Fit& fit);
  [[nodiscard]] bool is_two_blips(const Fit& fit);
  [[nodiscard]] bool may_be_two_blips(const Fit& fit);

  const Design& design_;
  const Noise& noise_;
  Residuals& residuals_;
  std::vector<double> delays_;
  Band whole_;
  std::vector<int> widths_;
  std::vector<double> deviations_;  ///< Of the whole band at each width.
  std::vector<float> profile_;
  std::vector<double> totals_;
};

}  // namespace chirpd::dsp::incoherent
