#pragma once

#include <atomic>
#include <cmath>
#include <cstdint>

#include "dsp/detectors/chirp/drift/tree.hpp"

// What both back ends do to a plane before and after its trees. A step is called for each row and
// column of some grid, in any order.
namespace chirpd::dsp::drift {

/// The frames of a block, which lie in a ring of DriftDesign::sum_frames.
struct Block {
  int first_slot = 0;
  int frames = 0;
  int ring = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t slot(int row) const {
    return wrap_once(first_slot + row, ring);
  }
};

/// Turns a row's whitened power into cells.
struct RowScale {
  float gain = 0;
  float mean = 0;

  /// Next to no power is a dead frame or an ignored band, which says nothing either way.
  [[nodiscard]] CHIRPD_HOST_DEVICE float operator()(float power) const {
    return power > 1e-6F ? power * gain - mean : 0;
  }
};

/// Above the knee a cell counts by its logarithm. A strong signal still has its best path, but adds
/// little to the many that only cross it.
CHIRPD_HOST_DEVICE float compress(float cell, float knee) {
  return cell > knee ? knee + log1pf(cell - knee) : cell;
}

/// [row][cell]
struct Compress {
  Layout layout;
  int frames;
  float knee;
  const float* in;
  float* out;

  CHIRPD_HOST_DEVICE void operator()(int row, int cell) const {
    const std::int64_t at = row * layout.pitch() + cell;
    out[at] = row < frames ? compress(in[at], knee) : 0;
  }
};

/// The cells that a line has taken.
struct Footprint {
  double start = 0;  ///< In row 0.
  double rate = 0;
  int reach = 0;
  int first = 0;
  int end = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t middle(int row) const {
    return llrint(fma(rate, static_cast<double>(row), start));
  }
};

/// [row][footprint]
struct Erase {
  Layout layout;
  const Footprint* footprints;
  float* plane;

  CHIRPD_HOST_DEVICE void operator()(int row, int index) const {
    const Footprint& print = footprints[index];
    if (row < print.first || row >= print.end) return;
    const int lowest = layout.wrap(print.middle(row) - print.reach);
    for (int i = 0; i < smaller(2 * print.reach + 1, layout.cells); ++i)
      plane[row * layout.pitch() + wrap_once(lowest + i, layout.cells)] = 0;
  }
};

/// A hit is listed if it is the best within so many cells.
inline constexpr int kCrestCells = 4;

/// [0][cell]
struct ListCrests {
  int cells;
  const Key* best;
  Hit* hits;
  int* count;

  CHIRPD_HOST_DEVICE void operator()(int /*row*/, int cell) const {
    const Key own = best[cell];
    if (own == 0) return;
    for (int step = -kCrestCells; step <= kCrestCells; ++step) {
      const int other = wrap_once(cell + step, cells);
      if (best[other] > own || (best[other] == own && other < cell)) return;
    }
#ifdef __CUDA_ARCH__
    const int place = atomicAdd(count, 1);
#else
    const int place = std::atomic_ref(*count)++;
#endif
    hits[place] = {same_bits<float>(static_cast<std::uint32_t>(own >> 32)), cell,
                   static_cast<int>(own & 0xFFFFFFFF)};
  }
};

/// A strip is [frame][column]: the cells beside a path, which runs down its middle column.
inline constexpr int kStripReach = 48;
inline constexpr int kStripColumns = 2 * kStripReach + 1;

/// [path · frames + row][column]
struct CutStrips {
  Layout layout;
  int frames;
  int grain;  ///< Cells from one column to the next.
  const float* plane;
  const Path* paths;
  float* strips;

  CHIRPD_HOST_DEVICE void operator()(int line, int column) const {
    const int row = line % frames;
    const std::int64_t cell =
        paths[line / frames].cell(layout.rows, row) + (column - kStripReach) * grain;
    strips[line * kStripColumns + column] = plane[row * layout.pitch() + layout.wrap(cell)];
  }
};

}  // namespace chirpd::dsp::drift
