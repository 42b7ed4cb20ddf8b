#pragma once

#include <cstdint>

#include "dsp/core/arena.hpp"
#include "dsp/core/host_device.hpp"
#include "dsp/core/search.hpp"
#include "dsp/front/decode.hpp"

/// The noise of each channel: its DC offset, the shape of its spectrum, and its level.
///
/// Frames are counted from the start of the estimate. A few frames make a group, and four groups an
/// epoch. Each group's offset and each epoch's shape come from the latest groups before it, and
/// each frame has a level of its own. Nothing feeds back, so a batch computes all of its epochs at
/// once and any cutting into batches gives the same numbers.
namespace chirpd::dsp::noise {

inline constexpr int kMostGroupFrames = 8;
inline constexpr int kGroupsPerEpoch = 4;
inline constexpr int kHistoryGroups = 32;

struct Grid {
  int bins = 0;
  int channels = 0;
  int band_shift = 0;  ///< The shape has one value for each band of 2^band_shift bins.
  int bands = 0;
  int band_stride = 0;    ///< Floats between rows of bands.
  int reach = 0;          ///< Bands on either side that are averaged.
  int median_stride = 0;  ///< A frame's median takes every so many bins.
  int outline_shift = 0;  ///< An outline has one value for each 2^outline_shift bands.
  int slices = 0;         ///< Parts in which a frame is summed.
  int group_frames = 0;
  int batch_frames = 0;
  int frame_ring = 0;
  int group_ring = 0;
  int epoch_ring = 0;
  bool remove_dc = true;
  bool integers = false;
  bool retapered = false;     ///< The shape is measured as in retaper.hpp, and not the peaks.
  float band_variance = 0;    ///< Relative, of one frame's band, allowing for overlap.
  float band_cluster = 0;     ///< Neighbouring bands that together count as one independent value.
  float median_variance = 0;  ///< Relative, of one frame's median.
  float frame_cluster = 0;    ///< Overlapping frames that together count as one.

  [[nodiscard]] CHIRPD_HOST_DEVICE int outline_cells() const {
    return divide_up(bands, 1 << outline_shift);
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE bool has_own_peaks() const {
    return band_shift > 0 || retapered;
  }
  /// The most groups that one run completes.
  [[nodiscard]] int batch_groups() const {
    return batch_frames / group_frames + 2 * kGroupsPerEpoch;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int median_count() const {
    return divide_up(bins, median_stride);
  }
};

struct BandPower {
  float mean = 0;
  float peak = 0;
};

/// Over the bins of one band, whose powers `power(bin)` gives.
template <class Power>
CHIRPD_HOST_DEVICE BandPower band_power(const Grid& grid, int band, Power power) {
  const int first = band << grid.band_shift;
  const int count = smaller(1 << grid.band_shift, grid.bins - first);
  BandPower result;
  for (int bin = first; bin < first + count; ++bin) {
    const float value = power(bin);
    result.mean += value;
    result.peak = larger(result.peak, value);
  }
  result.mean /= static_cast<float>(count);
  return result;
}

/// Frames gathered before the first estimate. Long frames need fewer: a band holds many bins.
[[nodiscard]] int warm_up_frames(std::int64_t bins);

/// Whether the shape takes in the skirts that Hann's window gives a strong line. Those of one that
/// is 60 dB up fill half of the bands that are averaged, and so lift the floor all about it.
enum class Skirts : std::uint8_t { taken_in, left_out };

[[nodiscard]] Grid make_grid(const Input& input, Window window, int bins, int hop, int batch_frames,
                             Skirts skirts = Skirts::taken_in);

/// Consecutive frames that are processed together.
struct Run {
  std::int64_t first = 0;
  int frames = 0;
  int group_frames = 0;
  int warm_frames = 0;  ///< The first run is at least this long.
  std::int64_t epoch_frames = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t epoch_of(int frame) const {
    return (first + frame) / epoch_frames;
  }
  /// The groups that this run completes.
  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t first_group() const { return first / group_frames; }
  [[nodiscard]] int groups() const {
    return static_cast<int>((first + frames) / group_frames - first_group());
  }
  /// The epochs that start in this run.
  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t first_epoch() const {
    return divide_up(first, epoch_frames);
  }
  [[nodiscard]] int epochs() const {
    return static_cast<int>(divide_up(first + frames, epoch_frames) - first_epoch());
  }
};

/// Window-weighted sums over part of a frame, taken relative to the frame's first sample. A
/// stretch of zeros is left out of the offset, and stays zero when that is removed.
struct SliceSums {
  float origin_re, origin_im;
  float re, im;
  float weight;
  float flips;      ///< Changes between zero and not zero.
  float variation;  ///< 0 for a constant frame, zeros included. Such a frame is dead.
  float peak;       ///< The largest magnitude of a component.
};

struct Frame {
  float dc_re, dc_im;
  float peak;        ///< As in SliceSums.
  float dc_weight;   ///< 0 for a dead frame.
  bool zeros_count;  ///< They are scattered, so they are values of a coarse converter.
  float least;       ///< Noise-free input is given this much noise, 130 dB under the signal.
  float gain;        ///< From the median of the raw spectrum; makes frames comparable.
  float measured;    ///< From the median of the spectrum over the shape.
  float level;       ///< Noise power is level times shape. 0 leaves the frame unsearched.
  float variance;    ///< Relative, of that product.
  float contrast;    ///< With another channel: see shared_noise.hpp. 0 if it was not measured.
  float shared;      ///< The square of its noise's correlation with the other channels'.

  /// A frame that is nearly all zeros is searched, but says too little about the noise.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool informative() const { return dc_weight > 0.05F; }
};

/// An estimate of the offset. Its variance is in proportion to `loudness`.
struct Offset {
  float re, im;
  float loudness;  ///< Frame::least of the frames behind it. 0 if there is no estimate.
};

struct Group {
  Offset own;
  Offset followed;  ///< From the history up to this group.
  int live_frames;
  std::int64_t live_groups;  ///< Up to and including this one. Only they enter the history.
};

struct Epoch {
  Offset warm_up;  ///< Serves the first two epochs.
  int groups;      ///< In its history, which ends before live group `end`.
  float variance;  ///< Relative, of one band of `steady`.
  std::int64_t end;
};

/// A view of the arrays, which live in the back end's memory. Each is [ring slot][channel], and
/// those of floats have a row of bands there.
struct Model {
  Grid grid;
  SliceSums* slice_sums = nullptr;  ///< [frame of the run][channel][slice]
  Frame* frames = nullptr;
  Group* groups = nullptr;
  Group* history = nullptr;  ///< The live groups.
  Epoch* epochs = nullptr;
  float* frame_power = nullptr;  ///< Over the frame's gain.
  float* history_power = nullptr;
  float* steady = nullptr;        ///< The history without its transients.
  float* cleaned = nullptr;       ///< And without its narrow lines.
  float* level_weight = nullptr;  ///< 1 / an unbiased shape, against which levels are measured.
  float* shape = nullptr;         ///< Errs upwards at steep edges.
  float* notched = nullptr;       ///< The shape with its narrow lines.
  float* frame_peak = nullptr;    ///< Its highest bin; the same array where those are equal.

  Model() = default;
  Model(const Grid& design, Arena& arena);

  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t frame_slot(std::int64_t frame, int channel) const {
    return frame % grid.frame_ring * grid.channels + channel;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t group_slot(std::int64_t group, int channel) const {
    return group % grid.group_ring * grid.channels + channel;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t epoch_slot(std::int64_t epoch, int channel) const {
    return epoch % grid.epoch_ring * grid.channels + channel;
  }
  /// What to take from a frame of the run. That is its own mean if there is no estimate, or only
  /// one from so much louder frames that it says less.
  [[nodiscard]] CHIRPD_HOST_DEVICE Sample offset(const Run& run, int frame, int channel) const {
    if (!grid.remove_dc) return {};
    const std::int64_t index = run.first + frame;
    const std::int64_t epoch = run.epoch_of(frame);
    const Offset& known = epoch < 2
                              ? epochs[epoch_slot(epoch, channel)].warm_up
                              : groups[group_slot(index / run.group_frames - 1, channel)].followed;
    const Frame& own = frames[frame_slot(index, channel)];
    if (known.loudness > 0 && known.loudness < 100 * own.least) return {known.re, known.im};
    return {own.dc_re, own.dc_im};
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float* row(float* rows, std::int64_t slot) const {
    return rows + slot * grid.band_stride;
  }
};

}  // namespace chirpd::dsp::noise
