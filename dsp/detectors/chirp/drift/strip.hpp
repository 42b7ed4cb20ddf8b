#pragma once

#include <array>
#include <span>
#include <vector>

#include "dsp/detectors/chirp/drift/section.hpp"

namespace chirpd::dsp::drift {

/// What one block shows of one signal.
struct Line {
  Footprint footprint;
  int plane = 0;
  Shape shape = Shape::none;
  bool has_peers = false;
  bool fleeting = false;  ///< Its power lies in a few frames.
  double width = 0;       ///< In cells, from its middle to where it has fallen away.
  int below = 0;          ///< The cells that it takes on each side. The footprint has the greater.
  int above = 0;
  double roughness = 0;  ///< See Section.
  double snr = 0;        ///< 0 unless it stands out from its strip.
  double sigma = 0;
  double power = 0;  ///< In a frame, over full scale.
  double level = 0;  ///< The mean of its cells.
  double noise = 0;  ///< The power that a level of 1 stands for, with all that lies over it.
};

/// Measures a hit in the cells beside its path.
class Strip {
 public:
  /// `values` are those that CutStrips gives, and are changed. Keeps the references.
  Strip(const DriftDesign& design, const BlockNoise& block_noise, const PlaneNoise& noise,
        int plane, const Path& path, std::span<float> values);

  /// Leaves out what a stronger line has taken.
  void erase(const Footprint& footprint, Shape shape);

  /// Along the path, as the tree would now have it.
  [[nodiscard]] double sum() const { return path_sum(0, frames_); }

  /// A path that is only `foreseen` is first moved to the best line near it.
  [[nodiscard]] Line measure(bool foreseen);

 private:
  [[nodiscard]] float at(int row, int column) const;
  /// The path's cell, or 0 if a line has taken it.
  [[nodiscard]] double own(int row) const;
  /// The same with its noise, as it was before its frame was levelled.
  [[nodiscard]] double power_in(int row) const { return (1 + own(row)) * raised_[row]; }
  [[nodiscard]] double path_sum(int first, int end) const;
  [[nodiscard]] double linear_sum(int first, int end) const;
  [[nodiscard]] double level_of(const Footprint& footprint) const;
  [[nodiscard]] std::array<double, 2> beside(float knee) const;
  void level_frames();
  [[nodiscard]] bool stands_out();
  void find_span(Footprint& footprint) const;
  [[nodiscard]] bool is_fleeting(const Footprint& footprint) const;
  void keep_strongest_blip(Footprint& footprint);
  [[nodiscard]] double place_of(const Footprint& footprint, int row) const;
  [[nodiscard]] double sum_along(const Footprint& footprint) const;
  void fit(Footprint& footprint) const;
  void centre_on(const Footprint& footprint);
  [[nodiscard]] Section::Columns floor_across(const Footprint& footprint) const;
  [[nodiscard]] Section section_of(const Footprint& footprint) const;
  void find_shape(Line& line) const;
  [[nodiscard]] int find_reach(const Line& line, int side) const;
  void set_power(Line& line) const;

  const DriftDesign& design_;
  const BlockNoise& block_noise_;
  const PlaneNoise& noise_;
  Path path_;
  int plane_;
  int grain_;
  std::span<float> values_;
  int frames_;
  float knee_;
  std::vector<double> middles_;  ///< [row]: the path's cell.
  std::vector<double> raised_;   ///< [row]: what its values have been divided by.
  std::vector<Shape> owners_;    ///< Of the line that has taken each value.
};

}  // namespace chirpd::dsp::drift
