#include "dsp/front/noise_model.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/core/window.hpp"

namespace chirpd::dsp::noise {
namespace {

constexpr int kMaxBands = 16384;
constexpr int kMaxMedianCount = 16384;

/// 1 + 2 Σ ρ²: the factor by which correlation raises the variance of a long average of powers.
template <class Offset>
float cluster_size(Window window, int lags, Offset offset) {
  double size = 1;
  for (int lag = 1; lag <= lags; ++lag)
    size += 2 * std::pow(noise_correlation(window, offset(lag)), 2);
  return static_cast<float>(size);
}

}  // namespace

int warm_up_frames(std::int64_t bins) {
  int group_frames = kMostGroupFrames;
  while (group_frames > 1 && bins * group_frames > (1 << 21)) group_frames /= 2;
  return kGroupsPerEpoch * group_frames;
}

Grid make_grid(const Input& input, Window window, int bins, int hop, int batch_frames,
               Skirts skirts) {
  Grid grid;
  grid.bins = bins;
  grid.channels = input.channels;
  grid.remove_dc = input.remove_dc;
  grid.integers = input.format.kind != SampleFormat::Kind::floating;
  grid.retapered = skirts == Skirts::left_out && window == Window::hann;
  while (divide_up(bins, 1 << grid.band_shift) > kMaxBands) ++grid.band_shift;
  grid.bands = divide_up(bins, 1 << grid.band_shift);
  grid.band_stride = round_up(grid.bands, 16);
  // An outline's cell is as wide as a line's main lobe, if the bands are no wider.
  grid.outline_shift = std::max(2 - grid.band_shift, 0);
  grid.reach = std::clamp(grid.bands / 32, 7, 15);
  grid.median_stride = divide_up(bins, kMaxMedianCount) | 1;  // Odd, to miss a comb of spurs.
  grid.slices = std::min(256, divide_up(bins, 16384));

  const int warm_frames = warm_up_frames(bins);
  grid.group_frames = warm_frames / kGroupsPerEpoch;
  grid.batch_frames = batch_frames;
  grid.frame_ring = 2 * batch_frames + warm_frames;
  grid.group_ring = batch_frames / grid.group_frames + kHistoryGroups + 2 * kGroupsPerEpoch;
  grid.epoch_ring = 2 * (batch_frames / warm_frames) + 3;  // A batch may be searched again late.

  const auto across_bins = [](int lag) { return CellOffset{.bins = 1.0 * lag}; };
  const float bin_cluster = cluster_size(window, 8, across_bins);
  // Nuttall's window is within 1% as wide as Blackman-Harris's.
  const float shape_cluster =
      grid.retapered ? cluster_size(Window::blackman_harris, 8, across_bins) : bin_cluster;
  grid.frame_cluster = cluster_size(window, std::min(bins / hop, 256), [&](int lag) {
    return CellOffset{.frames = 1.0 * lag * hop / bins};
  });
  const auto band_bins = static_cast<float>(1 << grid.band_shift);
  const float independent_per_band = std::max(1.0F, band_bins / shape_cluster);
  grid.band_variance = grid.frame_cluster / independent_per_band;
  grid.band_cluster = independent_per_band * shape_cluster / band_bins;
  // The median of n exponential values has a relative variance of 1 / (n ln²2). A real signal's
  // spectrum holds each value twice.
  const float cluster = std::max(1.0F, bin_cluster / static_cast<float>(grid.median_stride));
  grid.median_variance = 2.08F * cluster * (input.format.complex ? 1.0F : 2.0F) /
                         static_cast<float>(grid.median_count());
  return grid;
}

Model::Model(const Grid& design, Arena& arena) : grid(design) {
  const std::int64_t channels = grid.channels;
  const std::int64_t row_floats = channels * grid.band_stride;
  slice_sums = arena.take<SliceSums>(channels * grid.batch_frames * grid.slices);
  frames = arena.take<Frame>(channels * grid.frame_ring);
  groups = arena.take<Group>(channels * grid.group_ring);
  history = arena.take<Group>(channels * grid.group_ring);
  epochs = arena.take<Epoch>(channels * grid.epoch_ring);
  frame_power = arena.take<float>(row_floats * grid.frame_ring);
  history_power = arena.take<float>(row_floats * grid.group_ring);
  for (float** rows : {&steady, &cleaned, &level_weight, &shape, &notched}) {
    *rows = arena.take<float>(row_floats * grid.epoch_ring);
  }
  frame_peak = grid.has_own_peaks() ? arena.take<float>(row_floats * grid.frame_ring) : frame_power;
}

}  // namespace chirpd::dsp::noise
