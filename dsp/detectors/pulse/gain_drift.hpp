#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "dsp/detectors/pulse/tile.hpp"

namespace chirpd::dsp::pulse {

/// Notices a gain that moves smoothly, and follows it while it does. That is where a parabola
/// explains the logarithms of the slices' powers better than any step or flat pulse.
class GainDrift {
 public:
  static constexpr int kGridSlices = 28;  ///< Its tests fall due in a cycle of so many.

  /// Takes each slice as it is measured, some time before its floor is due.
  void add(const TileNoise& slice);

  struct Floor {
    float power;
    float slices;  ///< That it is as good as.
  };
  /// The floor of the next slice in turn. Empty if the gain is steady, or the power has jumped.
  [[nodiscard]] std::optional<Floor> next() {
    const std::int64_t own = next_++;
    if (own >= moves_until_) return std::nullopt;
    return floor_of(own);
  }

  [[nodiscard]] bool moves() const { return next_ < moves_until_; }
  /// Says that the floor has stepped, so the next slice is no jump.
  void forget_level() { level_.reset(); }

 private:
  struct Slice {
    float power = 0;
    float variance = 0;  ///< Relative. 0 for a slice that says nothing.
  };

  [[nodiscard]] static std::size_t place_of(std::int64_t index) { return index & (kKept - 1); }
  [[nodiscard]] const Slice& at(std::int64_t index) const { return slices_[place_of(index)]; }
  [[nodiscard]] float steepest_slope(int stride) const;
  [[nodiscard]] std::optional<Floor> floor_of(std::int64_t own);

  static constexpr std::int64_t kKept = 256;  ///< More than the warm-up, and the longest fit.
  std::array<Slice, kKept> slices_{};
  std::array<Slice, kKept> medians_{};  ///< Of the slices from each point of the slowest fit on.
  std::int64_t added_ = 0;
  std::int64_t next_ = 0;
  std::int64_t moves_until_ = 0;
  float slope_ = 0;             ///< The steepest since it began to move, in nepers a slice.
  std::optional<float> level_;  ///< The logarithm of the latest floor that was followed.
  int held_ = 0;                ///< Slices since then.
};

}  // namespace chirpd::dsp::pulse
