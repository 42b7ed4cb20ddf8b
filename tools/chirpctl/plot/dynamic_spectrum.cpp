#include "tools/chirpctl/plot/dynamic_spectrum.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dsp/core/host_device.hpp"
#include "dsp/front/decode.hpp"

namespace chirpd::chirpctl::plot {
namespace {

/// Of those that are not NaN.
float median_cell(std::span<const float> cells) {
  std::vector<float> known(cells.begin(), cells.end());
  std::erase_if(known, [](float cell) { return std::isnan(cell); });
  if (known.empty()) return NAN;
  std::nth_element(known.begin(), known.begin() + std::ssize(known) / 2, known.end());
  return known[known.size() / 2];
}

/// The bandpass is a running median over rows, so that a steady line stays in the picture.
void normalise(Grid& grid) {
  constexpr int kReach = 2;
  const auto row_at = [&](std::size_t row) {
    return std::span(grid.dbfs).subspan(row * grid.columns, grid.columns);
  };
  std::vector<float> levels(grid.rows);
  for (int row = 0; row < grid.rows; ++row) levels[row] = median_cell(row_at(row));
  std::vector<float> sizes;
  for (int row = 0; row < grid.rows; ++row) {
    const int reach = std::min({kReach, row, grid.rows - 1 - row});
    const float bandpass = median_cell(std::span(levels).subspan(row - reach, 2 * reach + 1));
    for (float& cell : row_at(row)) {
      cell -= bandpass;
      if (std::abs(cell) > 0) sizes.push_back(std::abs(cell));
    }
  }
  if (sizes.empty()) return;
  const float deviation = 1.4826F * median_cell(sizes);
  for (float& cell : grid.dbfs) cell /= deviation;
}

}  // namespace

Grid dynamic_spectrum(const Survey& survey, const View& view, Box area) {
  const dsp::Input& input = survey.input();
  const auto channel_at = [&](double offset_hz) {
    return std::clamp<double>(offset_hz / input.channel_hz + input.channels / 2.0, 0,
                              input.channels);
  };
  const int first = std::min(static_cast<int>(channel_at(view.band_hz.low)), input.channels - 1);
  const int shown = std::max(static_cast<int>(std::ceil(channel_at(view.band_hz.high))) - first, 1);
  const int row_channels = dsp::divide_up(shown, area.height);
  const auto column_spectra = dsp::divide_up<std::int64_t>(view.span.size(), area.width);

  Grid grid;
  grid.rows = dsp::divide_up(shown, row_channels);
  grid.columns = static_cast<int>(dsp::divide_up(view.span.size(), column_spectra));
  grid.x = {static_cast<double>(view.span.first),
            static_cast<double>(view.span.first + grid.columns * column_spectra)};
  grid.y = {input.channel_offset_hz(first - 0.5),
            input.channel_offset_hz(first + grid.rows * row_channels - 0.5)};
  grid.dbfs.assign(static_cast<std::size_t>(grid.rows) * grid.columns, NAN);

  std::vector<double> sums(shown);
  std::int64_t column = 0;
  double count = 0;
  const auto end_column = [&] {
    for (int i = 0; i < shown && count > 0; ++i) {
      float& cell = grid.dbfs[std::int64_t{i / row_channels} * grid.columns + column];
      cell = std::fmax(cell, static_cast<float>(std::exchange(sums[i], 0) / count));
    }
    count = 0;
  };
  survey.read(view.span, [&](std::int64_t position, std::span<const std::byte> bytes) {
    for (; !bytes.empty(); bytes = bytes.subspan(input.sample_bytes()), ++position) {
      if (const std::int64_t now = (position - view.span.first) / column_spectra; now != column) {
        end_column();
        column = now;
      }
      for (int i = 0; i < shown; ++i)
        sums[i] +=
            dsp::decode(&bytes[(first + i) * input.format.bytes()], input.format).or_zero().re;
      ++count;
    }
  });
  end_column();
  normalise(grid);
  return grid;
}

}  // namespace chirpd::chirpctl::plot
