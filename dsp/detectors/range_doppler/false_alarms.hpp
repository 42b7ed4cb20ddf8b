#pragma once

#include <array>
#include <vector>

#include "dsp/core/search.hpp"
#include "dsp/detectors/range_doppler/sharing.hpp"

namespace chirpd::dsp::radar {

/// A set of training cells, by how alike their noise is. With ρ the correlation of two cells:
struct TrainingSet {
  double cells = 0;
  /// [m]: the sum of |ρ|^(2m + 2) over a cell's fellows, averaged over the cells.
  std::array<double, 24> likeness{};
  /// The mean of |ρ|² between the cell under test and the set.
  double coupling = 0;
};

struct Training {
  TrainingSet whole;
  std::array<TrainingSet, 2> halves;  ///< Nearer and farther. Empty unless GO compares them.
  int correlated_axes = 0;
};

/// The chance that a cell of noise exceeds a multiple of its CFAR's level. Probabilities are
/// natural logarithms.
///
/// The level's distribution comes from a saddle-point approximation, which keeps its relative
/// accuracy far into the lower tail, where false alarms come from. The cell's own gamma tail is
/// then averaged over it.
class FalseAlarms {
 public:
  /// `channels` independent powers add in each cell. Good down to `least_log_probability`.
  FalseAlarms(Cfar cfar, const Training& training, double channels, double least_log_probability);

  /// Leaves out the slight coupling between the cell and its training cells.
  [[nodiscard]] double log_probability(double multiplier) const;
  [[nodiscard]] double multiplier_for(double wanted) const;

 private:
  struct Slice {
    double level;
    double log_probability;
  };

  double channels_;
  TrainingSet whole_;
  std::vector<Slice> slices_;
};

/// The power in a cell of noise of mean 1, from channels that are unequal or share noise. It is a
/// sum of independent powers, weighted by the eigenvalues of the channels' covariance. Of the
/// spectra that have their first three moments, this is the one with the longest tail: one large
/// eigenvalue, some equal ones, and zeros. That is exact for one common source, and for silent
/// channels.
class SharedNoise {
 public:
  SharedNoise(EigenMoments moments, int channels);

  /// The equal and independent powers whose mean has the same variance.
  [[nodiscard]] double terms() const { return 1 / (large_ * large_ + rest_ * small_); }
  [[nodiscard]] double log_tail(double snr) const;
  [[nodiscard]] double snr_for_log_tail(double log_probability) const;
  [[nodiscard]] double usual_level(Cfar cfar) const;

 private:
  double large_;
  double small_;
  double rest_;  ///< The sum of the small ones.
};

/// The CFAR's level in noise of mean 1, from many cells.
[[nodiscard]] double usual_level(Cfar cfar, double channels);

}  // namespace chirpd::dsp::radar
