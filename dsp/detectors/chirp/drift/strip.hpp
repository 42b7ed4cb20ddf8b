#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "dsp/detectors/chirp/drift/block_noise.hpp"

namespace chirpd::dsp::drift {

/// What one block shows of one signal.
struct Line {
  Footprint footprint;
  /// Whether it stands out from the cells beside it. If not, it is part of something wider, which
  /// is only cleared away.
  bool narrow = false;
  double snr = 0;
  double sigma = 0;
  double power = 0;  ///< In a frame, over full scale.
  double level = 0;  ///< The mean of its cells.
};

/// Measures a hit in the cells beside its path.
class Strip {
 public:
  /// `values` are those that CutStrips gives, and are changed. Keeps the references.
  Strip(const DriftDesign& design, const PlaneNoise& noise, const Path& path, int grain,
        std::span<float> values);

  /// Leaves out what a stronger line has taken.
  void erase(const Footprint& footprint, bool narrow);

  /// Along the path, as the tree would now have it.
  [[nodiscard]] double sum() const { return column_sum(kStripReach, 0, frames_); }

  /// With its power in cells.
  [[nodiscard]] Line measure();

 private:
  [[nodiscard]] float at(int row, int column) const;
  [[nodiscard]] double column_sum(int column, int first, int end) const;
  [[nodiscard]] double linear_sum(int first, int end, bool levelled) const;
  [[nodiscard]] bool stands_out();
  void find_span(Footprint& footprint) const;
  [[nodiscard]] double sum_along(const Footprint& footprint) const;
  void fit(Footprint& footprint) const;
  [[nodiscard]] int find_reach(const Footprint& footprint) const;

  enum class Owner : std::uint8_t { none, wide, line };

  const DriftDesign& design_;
  const PlaneNoise& noise_;
  Path path_;
  int grain_;
  std::span<float> values_;
  int frames_;
  std::vector<double> middles_;  ///< [row]: the path's cell.
  std::vector<double> raised_;   ///< [row]: what its values have been divided by.
  std::vector<Owner> owners_;    ///< Of each value.
};

}  // namespace chirpd::dsp::drift
