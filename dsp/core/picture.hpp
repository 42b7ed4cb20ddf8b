#pragma once

#include <cstddef>
#include <cstdint>
#include <variant>
#include <vector>

// What a detector sees, reduced to a size that people can look at.
namespace chirpd::dsp {

inline constexpr std::size_t kMaxPicturePoints = 8192;
inline constexpr int kMaxMapVelocities = 512;
/// Pictures that are not taken wait in this much memory, or in that of six batches' pictures if it
/// is more. Then the oldest are dropped. A caller that takes them after each Plan::batch_bytes
/// loses none.
inline constexpr std::size_t kWaitingPictureBytes = std::size_t{64} << 20;

struct PictureRequest {
  std::size_t points = 1024;     ///< The most along frequency or range.
  std::int64_t row_samples = 0;  ///< Rounded to whole hops, frames or tiles; one at least.
  friend bool operator==(const PictureRequest&, const PictureRequest&) = default;
};

/// One line of a waterfall, from the lowest frequency up. A point holds the peak of its bins over
/// the span. The points share `low_hz` to `high_hz` evenly; both include the centre frequency.
struct SpectrumRow {
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  double low_hz = 0;
  double high_hz = 0;
  std::vector<float> power_dbfs;
  std::vector<float> floor_dbfs;  ///< The mean power of noise in a bin.
  /// Where a steady tone would be detected. Empty if the search has no threshold in this picture.
  std::vector<float> threshold_dbfs;
};

/// A radar's cells, with the peak of the frames in the span. The edges are those of the outer
/// cells.
struct RadarMap {
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  std::int64_t frame = 0;  ///< The span's last.
  std::size_t ranges = 0;
  std::size_t velocities = 0;
  double near_m = 0;
  double far_m = 0;
  double low_m_s = 0;
  double high_m_s = 0;
  std::vector<float> power_dbfs;  ///< [velocity][range], both rising.
};

using Picture = std::variant<SpectrumRow, RadarMap>;
using Pictures = std::vector<Picture>;

}  // namespace chirpd::dsp
