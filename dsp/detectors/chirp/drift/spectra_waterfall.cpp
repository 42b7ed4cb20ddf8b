#include "dsp/detectors/chirp/drift/spectra_waterfall.hpp"

#include <algorithm>
#include <vector>

namespace chirpd::dsp::drift {

void SpectraWaterfall::add_spectra(const picture::Maps& spectra, int count, std::int64_t sample) {
  if (!watched()) return;
  begin(sample, sample);
  add(spectra, count);
}

Picture SpectraWaterfall::of_last(picture::Maps spectra, int count, const PictureRequest& request,
                                  std::int64_t sample) {
  spectra.powers += std::int64_t{count - 1} * spectra.pitch;
  watch(request);
  add_spectra(spectra, 1, sample);
  return take_latest().value();
}

SpectraWaterfall::Drawing SpectraWaterfall::drawing(int points) {
  const int channels = input_.channels;
  return {{.along = {.size = channels, .shown = channels, .points = std::min(points, channels)},
           .across = {},
           .most_steps = most_spectra_},
          {std::vector(channels, 1.0F), {1.0F}}};
}

Picture SpectraWaterfall::describe(const Row& row) {
  const double half_hz = input_.channels * input_.channel_hz / 2;
  SpectrumRow line =
      spectrum_row(row, input_.center_freq_hz - half_hz, input_.center_freq_hz + half_hz);
  line.floor_dbfs = line.power_dbfs;
  const auto middle = line.floor_dbfs.begin() + std::ssize(line.floor_dbfs) / 2;
  std::ranges::nth_element(line.floor_dbfs, middle);
  std::ranges::fill(line.floor_dbfs, float{*middle});
  return line;
}

}  // namespace chirpd::dsp::drift
