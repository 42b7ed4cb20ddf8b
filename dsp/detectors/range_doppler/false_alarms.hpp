#pragma once

#include <array>
#include <vector>

#include "dsp/core/search.hpp"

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
  std::array<TrainingSet, 2> halves;  ///< Nearer and farther. Empty where they are not compared.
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

/// The CFAR's level in noise of mean 1, from many cells.
[[nodiscard]] double usual_level(Cfar cfar, double channels);

}  // namespace chirpd::dsp::radar
