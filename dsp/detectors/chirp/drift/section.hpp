#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>

#include "dsp/detectors/chirp/drift/block_noise.hpp"

namespace chirpd::dsp::drift {

enum class Shape : std::uint8_t {
  none,
  wide,  ///< Part of something wider, or one of its sidelobes. It starts no track.
  narrow,
  tone,  ///< Narrow, with no skirts but those of the window.
};

/// The columns on either side that a signal may fill. The lobes beside it are then in the strip.
inline constexpr int kWidestLobe = kStripReach / 3;

/// The cross-section of a line, as means over its frames. It tells a signal from a sidelobe.
class Section {
 public:
  using Columns = std::array<float, kStripColumns>;

  /// The line has about `level` in each frame, and `sum` in all. Keeps the reference.
  Section(const PlaneNoise& noise, int block_frames, int lobe_cells, double level, double sum);

  /// A row of its strip.
  void add(std::span<const float> values, std::span<const Shape> owners);
  /// Call it once, after the last row, with the floor over that under the line.
  void close(const Columns& floor);

  /// Whether its power comes and goes, as that of noise does.
  [[nodiscard]] bool flickers() const;

  [[nodiscard]] bool is_tone() const;
  /// How far the gain that whitens one of its bins is from the mean of the two beside it, as a
  /// share.
  [[nodiscard]] double roughness() const;

  /// The columns within which it falls away, if it is a signal of its own.
  [[nodiscard]] std::optional<int> width() const;
  /// Whether it may be a speckle on a lobe as high as one that lies past its `width`.
  [[nodiscard]] bool has_peers(int width) const;

 private:
  [[nodiscard]] static double mean(const Columns& columns, int offset, int count);
  [[nodiscard]] double height(int offset, int count) const {
    return mean(cells_, offset, count) - base_;
  }
  [[nodiscard]] double covariance(int offset) const;
  [[nodiscard]] bool is_steady() const;
  [[nodiscard]] bool is_cluttered() const;
  [[nodiscard]] double hump_beyond(int distance) const;
  [[nodiscard]] double lobe_beyond(int distance, int side) const;
  [[nodiscard]] bool passes_on(double hump) const;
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
  Columns floor_{};
  int frames_ = 0;
  double base_ = 0;   ///< Of the valleys.
  double error_ = 0;  ///< Of a column, in noise.
  bool cluttered_ = false;
};

}  // namespace chirpd::dsp::drift
