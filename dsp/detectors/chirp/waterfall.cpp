#include "dsp/detectors/chirp/waterfall.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsp/core/window.hpp"
#include "dsp/detectors/chirp/shown_bands.hpp"

namespace chirpd::dsp::chirp {

void Waterfall::add_run(Engine& engine, const noise::Run& run, std::int64_t sample) {
  if (!watched()) return;
  // A frame stands for the hop that holds its middle, unless that hop would outlast it.
  begin((sample + std::min(design_.bins / 2, design_.bins - design_.hop)) / design_.hop, sample);
  add(engine.frames(run), run.frames);
}

Waterfall::Drawing Waterfall::drawing(int points) {
  const ShownBands shown = shown_bands(design_);
  return {{.along = {.size = design_.grid.bands,
                     .first = shown.lowest,
                     .shown = shown.count,
                     .points = std::min(points, shown.count)},
           .across = {},
           .floors = true,
           .most_steps = design_.batch_frames},
          {std::vector(design_.grid.bands, 1.0F), {shown.scale}}};
}

Picture Waterfall::describe(const Row& row) {
  const ShownBands shown = shown_bands(design_);
  SpectrumRow line = spectrum_row(row, input_.center_freq_hz + shown.low_hz,
                                  input_.center_freq_hz + shown.high_hz);
  const float* floors = row.points + shape().along.points;
  line.floor_dbfs.assign(floors, floors + shape().along.points);
  line.threshold_dbfs = line.floor_dbfs;
  for (float& level : line.threshold_dbfs) level += static_cast<float>(design_.plan.threshold_db);
  return line;
}

std::optional<double> noise_dbfs(const ChirpDesign& design, const LatestBands& latest) {
  const noise::Grid& grid = design.grid;
  double in_bin = 0;
  for (std::size_t channel = 0; channel < latest.channels.size(); ++channel) {
    const float* shape = &latest.shape[channel * grid.band_stride];
    in_bin += std::accumulate(shape, shape + grid.bands, 0.0) * latest.channels[channel].level;
  }
  in_bin /= 1.0 * grid.bands * grid.channels;
  if (!(in_bin > 0)) return std::nullopt;
  constexpr int kTaps = 16;  // Enough for a sum of four cosines.
  double bandwidth_bins = 0;
  for (const float tap : window_taps(design.window, kTaps)) bandwidth_bins += kTaps * tap * tap;
  return 10 *
         std::log10(in_bin * grid.bins / bandwidth_bins * (design.input.format.complex ? 1 : 2));
}

}  // namespace chirpd::dsp::chirp
