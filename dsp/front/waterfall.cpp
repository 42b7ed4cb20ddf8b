#include "dsp/front/waterfall.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsp/core/window.hpp"

namespace chirpd::dsp::front {
namespace {

/// The bands of a spectrum, from the lowest frequency up and round the end of a transform.
struct ShownBands {
  int lowest = 0;
  int count = 0;
  double low_hz = 0;  ///< From the centre frequency.
  double high_hz = 0;
  float scale = 0;  ///< Makes the channels' sum relative to full scale.
};

ShownBands shown_bands(const Framing& framing) {
  const noise::Grid& grid = framing.grid;
  const bool complex = framing.input.format.complex;
  const int bands = complex ? grid.bands : (grid.bins / 2 >> grid.band_shift) + 1;
  const int lowest = complex ? divide_up(grid.bands, 2) : 0;
  const double lowest_bin = complex ? (lowest << grid.band_shift) - grid.bins : 0;
  const double bins = complex ? grid.bins : bands << grid.band_shift;
  return {lowest, bands, (lowest_bin - 0.5) * framing.bin_hz(),
          (lowest_bin + bins - 0.5) * framing.bin_hz(),
          (complex ? 1.0F : 4.0F) / static_cast<float>(grid.channels)};
}

}  // namespace

Picture Waterfall::of_last_frame(picture::Frames frames, const PictureRequest& request,
                                 std::int64_t sample) {
  frames.run.first += frames.run.frames - 1;
  frames.run.frames = 1;
  watch(request);
  add_run(frames, sample);
  Picture picture = take_latest().value();
  std::get<SpectrumRow>(picture).sample = sample;  // Not only the hop in its middle.
  return picture;
}

void Waterfall::add_run(const picture::Frames& frames, std::int64_t sample) {
  if (!watched()) return;
  // A frame stands for the hop that holds its middle, unless that hop would outlast it.
  begin((sample + std::min(framing_.bins / 2, framing_.bins - framing_.hop)) / framing_.hop,
        sample);
  add(frames, frames.run.frames);
}

Waterfall::Drawing Waterfall::drawing(int points) {
  const ShownBands shown = shown_bands(framing_);
  return {{.along = {.size = framing_.grid.bands,
                     .first = shown.lowest,
                     .shown = shown.count,
                     .points = std::min(points, shown.count)},
           .across = {},
           .floors = true,
           .most_steps = framing_.grid.batch_frames},
          {std::vector(framing_.grid.bands, 1.0F), {shown.scale}}};
}

Picture Waterfall::describe(const Row& row) {
  const ShownBands shown = shown_bands(framing_);
  SpectrumRow line = spectrum_row(row, input_.center_freq_hz + shown.low_hz,
                                  input_.center_freq_hz + shown.high_hz);
  const float* floors = row.points + shape().along.points;
  line.floor_dbfs.assign(floors, floors + shape().along.points);
  line.threshold_dbfs = line.floor_dbfs;
  for (float& level : line.threshold_dbfs) level += static_cast<float>(threshold_db_);
  return line;
}

std::optional<double> noise_dbfs(const Framing& framing, const LatestBands& latest) {
  const noise::Grid& grid = framing.grid;
  double in_bin = 0;
  for (std::size_t channel = 0; channel < latest.channels.size(); ++channel) {
    const float* shape = &latest.shape[channel * grid.band_stride];
    in_bin += std::accumulate(shape, shape + grid.bands, 0.0) * latest.channels[channel].level;
  }
  in_bin /= 1.0 * grid.bands * grid.channels;
  if (!(in_bin > 0)) return std::nullopt;
  return 10 * std::log10(in_bin * grid.bins / noise_bins(framing.window) *
                         (framing.input.format.complex ? 1 : 2));
}

}  // namespace chirpd::dsp::front
