#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "dsp/detectors/chirp/drift/block_noise.hpp"

namespace chirpd::dsp::drift {

enum class Shape : std::uint8_t {
  none,
  wide,  ///< Part of something wider, or one of its sidelobes. It is only cleared away.
  narrow,
  tone,  ///< Narrow, with no skirts but those of the window.
};

/// The cross-section of a line, as means over its frames. It tells a signal from a sidelobe.
class Section {
 public:
  /// The line has about `level` in each frame, and `sum` in all. Keeps the reference.
  Section(const PlaneNoise& noise, int block_frames, int lobe_cells, double level, double sum);

  /// A row of its strip. `raised` says that it has been brought down to the noise of the others.
  void add(std::span<const float> values, std::span<const Shape> owners, bool raised);
  /// Call it once, after the last row. `floor_range` is how far the floor rises and falls across
  /// the strip, as a share of that under the line.
  void close(double floor_range);

  /// Whether its power comes and goes, as that of noise does.
  [[nodiscard]] bool flickers() const;

  [[nodiscard]] bool is_tone() const;

  /// The columns within which it falls away, if it is a signal of its own.
  [[nodiscard]] std::optional<int> width() const;

 private:
  using Columns = std::array<float, kStripColumns>;

  [[nodiscard]] static double mean(const Columns& columns, int offset, int count);
  [[nodiscard]] double height(int offset, int count) const {
    return mean(cells_, offset, count) - base_;
  }
  [[nodiscard]] double covariance(int offset) const;
  [[nodiscard]] bool is_steady() const;
  [[nodiscard]] bool is_cluttered() const;
  [[nodiscard]] bool passes_beyond(int distance) const;
  [[nodiscard]] bool is_sharp() const;
  [[nodiscard]] bool is_echo() const;

  const PlaneNoise& noise_;
  int block_frames_;
  int edge_;    ///< The column in which a carrier has fallen to a tenth.
  float most_;  ///< That a cell counts, so that whatever crosses the line adds little.
  double sum_;
  Columns cells_{};
  Columns unclaimed_{};  ///< Without the signals that have been found.
  Columns products_{};   ///< With the line's own cell.
  Columns squares_{};
  int frames_ = 0;
  int raised_frames_ = 0;
  double floor_range_ = 0;
  double base_ = 0;   ///< Of the valleys.
  double error_ = 0;  ///< Of a column, in noise.
  bool cluttered_ = false;
};

}  // namespace chirpd::dsp::drift
