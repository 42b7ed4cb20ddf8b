#include "dsp/detectors/chirp/drift/cpu/kernels.hpp"

#include <algorithm>
#include <array>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/detectors/chirp/drift/cpu/kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/cpu/complex-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {
namespace {

using drift::Layout;
using drift::TreeSearch;

/// The sums of so many rows fit the registers.
constexpr int kRadix = 8;
using Rows = std::array<const float*, kRadix>;

/// The compiler shares what the paths of one column have in common.
template <int kRows, int kDrift, int kRow = 0, int kColumn = 0>
HWY_INLINE Vector path_sum(const Rows& rows, int column) {
  if constexpr (kRows == 1) {
    return hn::LoadU(kTag, rows[kRow] + column + kColumn);
  } else {
    return hn::Add(path_sum<kRows / 2, kDrift / 2, kRow, kColumn>(rows, column),
                   path_sum<kRows / 2, kDrift / 2, kRow + kRows / 2, kColumn + (kDrift + 1) / 2>(
                       rows, column));
  }
}

/// Where the sums of some rows go: to rows of `out`, or in the last pass to the search's hits.
struct Joined {
  float* out;
  std::int64_t pitch;
  const TreeSearch& search;
  int first_path;
  int tile;
};

void offer(const Joined& to, const float* sums, int drifts, int column, int count) {
  const TreeSearch& search = to.search;
  drift::Key* best = search.best + std::int64_t{to.tile} * search.layout.tile_cells() + column;
  for (int path = to.first_path; path < to.first_path + drifts; ++path, sums += kLanes) {
    if (search.wanted[path] == 0) continue;
    for (int lane = 0; lane < count; ++lane) {
      if (!(sums[lane] >= search.threshold)) continue;
      best[lane] = std::max(best[lane], drift::key_of(sums[lane], path));
      search.reached[to.tile] = static_cast<std::uint8_t>(search.round + 1);
    }
  }
}

template <int... kDrifts>
void join(std::integer_sequence<int, kDrifts...> /*drifts*/, const Rows& from, int columns,
          const Joined& to) {
  constexpr int kRows = sizeof...(kDrifts);
  const Rows rows = from;
  float* const out = to.out;
  const std::int64_t pitch = to.pitch;
  const Vector threshold = hn::Set(kTag, to.search.threshold);
  for (int column = 0; column < columns; column += kLanes) {
    const Vector sums[] = {path_sum<kRows, kDrifts>(rows, column)...};
    if (out != nullptr) {
      (hn::StoreU(sums[kDrifts], kTag, out + kDrifts * pitch + column), ...);
      continue;
    }
    Vector highest = sums[0];
    ((highest = hn::Max(highest, sums[kDrifts])), ...);
    if (hn::AllFalse(kTag, hn::Ge(highest, threshold))) continue;
    float spilled[kRows * kLanes];
    (hn::StoreU(sums[kDrifts], kTag, spilled + kDrifts * kLanes), ...);
    offer(to, spilled, kRows, column, std::min<int>(kLanes, columns - column));
  }
}

/// `count` cells of a row from `first` on, which are copied to `spare` if they wrap round.
const float* unwrapped(const float* row, int cells, int first, int count, float* spare) {
  if (first + count <= cells) return row + first;
  for (int done = 0; done < count; first = 0) {
    const int part = std::min(count - done, cells - first);
    std::copy_n(row + first, part, spare + done);
    done += part;
  }
  return spare;
}

/// A pass joins `radix` groups of `size` rows. Row q of a group holds its sums of drift q, and the
/// joined group's drifts from radix · q on take that row of each, sheared by q.
void sum_tile(const TreeSearch& search, int tree, int shear, int tile, float* scratch) {
  const Layout& layout = search.layout;
  const std::int64_t pitch = tree_scratch_floats(layout) / (2 * layout.rows + kRadix);
  const int first = tile * layout.tile_cells();
  float* in = scratch + kRadix * pitch;
  float* out = in + layout.rows * pitch;
  for (int size = 1; size < layout.rows; std::swap(in, out)) {
    const int radix = drift::next_radix(layout.rows / size, kRadix);
    const int joined = size * radix;
    const int columns = std::min(layout.tile_cells(), layout.cells - first) + layout.rows - joined;
    for (int part = 0; part < layout.rows / radix; ++part) {
      const int group = part / size * joined;
      const int q = part % size;
      Rows rows{};
      for (int j = 0; j < radix; ++j) {
        const int row = group + j * size + q;
        rows[j] = size > 1 ? in + row * pitch + j * q
                           : unwrapped(search.plane + row * layout.pitch(), layout.cells,
                                       layout.wrap(first + std::int64_t{shear} * row),
                                       columns + radix, scratch + j * pitch);
      }
      const Joined to{joined < layout.rows ? out + (group + q * radix) * pitch : nullptr, pitch,
                      search, tree * layout.rows + q * radix, tile};
      if (radix == 2) join(std::make_integer_sequence<int, 2>(), rows, columns, to);
      if (radix == 4) join(std::make_integer_sequence<int, 4>(), rows, columns, to);
      if (radix == 8) join(std::make_integer_sequence<int, 8>(), rows, columns, to);
    }
    size = joined;
  }
}

void interleave_cells(const float* on, const float* between, drift::RowScale scale, float* cells,
                      int bins) {
  for (int bin = 0; bin < bins; ++bin) {
    cells[2 * bin] = scale(on[bin]);
    cells[2 * bin + 1] = scale(between[bin]);
  }
}

void smear_cells(const float* channels, drift::Smear smear, float* cells, int count) {
  const int taps = 2 * smear.reach + 1;
  for (int channel = 0; channel < count; channel += kLanes) {
    Vector on = hn::Zero(kTag);
    Vector between = on;
    for (int tap = 0; tap < taps; ++tap) {
      const Vector value = hn::LoadU(kTag, channels + channel + tap - smear.reach);
      on = hn::MulAdd(value, hn::Set(kTag, smear.taps[tap]), on);
      between = hn::MulAdd(value, hn::Set(kTag, smear.taps[taps + tap]), between);
    }
    hn::StoreInterleaved2(on, between, kTag, cells + 2 * channel);
  }
}

}  // namespace
}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace chirpd::dsp::cpu {

HWY_EXPORT(sum_tile);
HWY_EXPORT(interleave_cells);
HWY_EXPORT(smear_cells);

std::int64_t tree_scratch_floats(const drift::Layout& layout) {
  return (2 * layout.rows + HWY_NAMESPACE::kRadix) * padded(layout.tile_cells() + layout.rows);
}

void sum_tile(const drift::TreeSearch& search, int tree, int shear, int tile, float* scratch) {
  HWY_DYNAMIC_DISPATCH(sum_tile)(search, tree, shear, tile, scratch);
}
void interleave_cells(const float* on, const float* between, drift::RowScale scale, float* cells,
                      int bins) {
  HWY_DYNAMIC_DISPATCH(interleave_cells)(on, between, scale, cells, bins);
}
void smear_cells(const float* channels, drift::Smear smear, float* cells, int count) {
  HWY_DYNAMIC_DISPATCH(smear_cells)(channels, smear, cells, count);
}

}  // namespace chirpd::dsp::cpu
#endif
