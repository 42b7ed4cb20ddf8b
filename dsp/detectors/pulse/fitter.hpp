#pragma once

#include <cstdint>

#include "dsp/detectors/pulse/claims.hpp"
#include "dsp/detectors/pulse/series.hpp"
#include "dsp/detectors/pulse/thresholds.hpp"

namespace chirpd::dsp::pulse {

/// A stretch of one trial, and its unclaimed samples.
struct Fit {
  Span span;
  double samples = 0;
  double sum = 0;

  [[nodiscard]] double level() const { return samples > 0 ? sum / samples : 0; }
};

/// Finds where a pulse starts and ends. Each sample scores the log of how much likelier its power
/// is with the pulse on than off, and a pulse reaches as far as that adds up. It does not reach
/// over a gap that scores too badly to be a fade, so a keyed train falls into its pulses.
class Fitter {
 public:
  /// Whatever lies this far under a pulse counts as off, so that leakage does not join a train.
  static constexpr double kOnOffRatio = 100;

  /// Looks only within `bounds`. `background` is the mean power with the pulse off, and a gap
  /// under `least_gap` ends nothing. Keeps the references.
  Fitter(Series& series, const Claims& claims, const Thresholds& thresholds, int trial, Span bounds,
         double background, std::int64_t least_gap)
      : series_(series),
        claims_(claims),
        thresholds_(thresholds),
        trial_(trial),
        bounds_(bounds),
        background_(background),
        least_gap_(least_gap) {}

  [[nodiscard]] Fit measure(Span span) const;
  [[nodiscard]] double energy(const Fit& fit) const { return fit.sum - background_ * fit.samples; }
  [[nodiscard]] double margin(const Fit& fit) const {
    return thresholds_.margin(energy(fit), fit.samples);
  }

  /// The pulse that made a window stand out.
  [[nodiscard]] Fit fit_in(Span window) const;
  /// The better of `fit` and a wider, weaker pulse around it that fills the rest of `window`.
  [[nodiscard]] Fit widened(const Fit& fit, Span window) const;
  /// The same pulse, were no gap under `least_gap` to end it.
  [[nodiscard]] Fit bridged(const Fit& fit, std::int64_t least_gap) const;
  /// The part of a strong pulse that is over half its amplitude; all of a weak one.
  [[nodiscard]] Span core_of(const Fit& fit) const;
  [[nodiscard]] std::int64_t peak_of(Span span) const;

 private:
  struct Score;
  template <class Visit>
  void walk(Span span, bool backwards, Visit visit) const;
  template <class Gain>
  [[nodiscard]] Fit best_part(Span span, Gain gain) const;
  [[nodiscard]] Score score_for(double level, double width) const;
  [[nodiscard]] bool is_keyed(const Fit& fit, double level) const;
  [[nodiscard]] Fit extended(Fit fit, const Score& score, float loudest) const;

  Series& series_;
  const Claims& claims_;
  const Thresholds& thresholds_;
  int trial_;
  Span bounds_;
  double background_;
  std::int64_t least_gap_;
};

}  // namespace chirpd::dsp::pulse
