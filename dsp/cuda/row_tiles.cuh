#pragma once

#include <algorithm>
#include <cstdint>

#include "dsp/core/host_device.hpp"

namespace chirpd::dsp::cuda {

/// Covers `rows` rows of `width` items with one grid. A block takes tiles of a row in turn, so the
/// count is not limited by the grid, and the last tile of a row stops at its end.
struct RowTiles {
  static constexpr int kThreads = 256;
  static constexpr int kTile = 8 * kThreads;

  std::int64_t rows;
  int width;

  [[nodiscard]] __host__ __device__ std::int64_t count() const {
    return rows * divide_up(width, kTile);
  }
  /// At least 1, because a grid of no blocks is an error.
  [[nodiscard]] unsigned blocks() const {
    return static_cast<unsigned>(std::clamp<std::int64_t>(count(), 1, 1 << 20));
  }

  /// Calls `visit(row, first, end)`: this thread's items are first, first + kThreads, … below end.
  template <class Visit>
  __device__ void each(Visit visit) const {
    const int per_row = divide_up(width, kTile);
    for (std::int64_t tile = blockIdx.x; tile < count(); tile += gridDim.x) {
      const std::int64_t row = tile / per_row;
      const int first = static_cast<int>(tile - row * per_row) * kTile;
      visit(row, first + static_cast<int>(threadIdx.x), min(first + kTile, width));
    }
  }
};

}  // namespace chirpd::dsp::cuda
