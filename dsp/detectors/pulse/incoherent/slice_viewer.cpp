#include "dsp/detectors/pulse/incoherent/slice_viewer.hpp"

#include <algorithm>

namespace chirpd::dsp::incoherent {

SliceViewer::SliceViewer(const Design& design, Engine& engine)
    : Viewer({}, design.slice * design.bands.hop), design_(design), engine_(engine) {}

SliceViewer::Drawing SliceViewer::drawing(int points) {
  const int channels = design_.channels();
  moments_.resize(channels);
  peaks_.resize(channels);
  return {{.along = {.size = channels, .shown = channels, .points = std::min(points, channels)},
           .across = {}},
          {std::vector(channels, static_cast<float>(design_.full_scale_gain())), {1}}};
}

void SliceViewer::add_slices(std::int64_t first, int count, std::int64_t origin) {
  if (!watched()) return;
  const Arrays& arrays = engine_.arrays();
  const std::int64_t step = design_.slice * design_.bands.hop;
  begin(origin / step + first, origin + first * step, origin % step);
  for (std::int64_t slice = first; slice < first + count; ++slice) {
    engine_.read<Moments>(moments_, arrays.moments_of(slice));
    std::ranges::transform(moments_, peaks_.begin(), &Moments::peak);
    add(picture::Maps{{&pool_}, peaks_.data(), arrays.channels}, 1);
  }
}

Picture SliceViewer::describe(const Row& row) {
  const SubBands& bands = design_.bands;
  SpectrumRow line = spectrum_row(row, bands.freq_hz(-0.5), bands.freq_hz(bands.channels - 0.5));
  for (int point = 0; point < shape().along.points; ++point) {
    const double mean = moments_[shape().along.middle_cell(point)].mean;
    line.floor_dbfs.push_back(
        picture::decibels(static_cast<float>(mean * design_.full_scale_gain())));
  }
  return line;
}

}  // namespace chirpd::dsp::incoherent
