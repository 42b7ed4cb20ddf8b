#pragma once

#include <bit>
#include <cstdint>

#include "dsp/core/host_device.hpp"

/// Sums of power along straight lines through time and frequency, by Taylor's tree (1974).
///
/// A block's frames make a *plane* of rows, whose *cells* lie half a bin apart and wrap round. In
/// noise a cell has mean 0 and variance 1. A *tree* shears the plane by whole cells a row, and then
/// sums the paths that drift by a further 0 to rows - 1 cells from the first row to the last.
namespace chirpd::dsp::drift {

/// The most rows that one pass of a tree joins.
inline constexpr int kMostRadix = 16;

/// A plane is [rows][pitch] floats.
struct Layout {
  int cells = 0;
  int rows = 0;  ///< A power of two. Those past a block's frames are zero.

  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t pitch() const { return round_up(cells, 32) + 32; }
  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t floats() const { return rows * pitch(); }
  /// Paths are searched, or left out, in tiles of the cells where they start.
  [[nodiscard]] CHIRPD_HOST_DEVICE int tile_cells() const { return larger(512, 2 * rows); }
  [[nodiscard]] CHIRPD_HOST_DEVICE int tiles() const { return divide_up(cells, tile_cells()); }

  [[nodiscard]] CHIRPD_HOST_DEVICE int wrap(std::int64_t cell) const {
    return static_cast<int>(wrap_once<std::int64_t>(cell % cells, cells));
  }
};

struct Path {
  int start = 0;
  int shear = 0;
  int drift = 0;

  /// Its cell in a row, unwrapped.
  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t cell(int rows, int row) const {
    std::int64_t at = start + std::int64_t{shear} * row;
    for (int half = rows / 2, left = drift; half > 0; half /= 2, left /= 2)
      at += (row & half) != 0 ? (left + 1) / 2 : 0;
    return at;
  }

  /// In cells a row.
  [[nodiscard]] double rate(int rows) const { return shear + 1.0 * drift / (rows - 1); }
};

/// The rows that a tree's next pass joins, when `groups` sums of rows are left. The passes are as
/// few as `most` allows, and about equal.
[[nodiscard]] inline int next_radix(int groups, int most) {
  const int stages = std::countr_zero(static_cast<unsigned>(groups));
  return 1 << (stages / divide_up(stages, std::countr_zero(static_cast<unsigned>(most))));
}

/// Orders positive sums as an integer, which an atomic maximum can take.
using Key = unsigned long long;

CHIRPD_HOST_DEVICE Key key_of(float sum, int path) {
  return Key{same_bits<std::uint32_t>(sum)} << 32 | static_cast<std::uint32_t>(path);
}

/// The best path from one cell.
struct Hit {
  float sum;
  int cell;
  int path;  ///< tree · rows + drift
};

/// The search of one plane. A view of the back end's memory.
struct TreeSearch {
  Layout layout;
  const float* plane = nullptr;
  const std::uint8_t* wanted = nullptr;  ///< [path]: whether the bank has it.
  float threshold = 0;                   ///< Above 0.
  Key* best = nullptr;                   ///< [cell]
  /// [tile]. Only those that have reached `round` are searched, and a hit takes them to the next.
  std::uint8_t* reached = nullptr;
  int round = 0;
};

}  // namespace chirpd::dsp::drift
