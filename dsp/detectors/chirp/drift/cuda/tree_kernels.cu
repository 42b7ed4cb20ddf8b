#include "dsp/detectors/chirp/drift/cuda/tree_kernels.hpp"

#include <utility>

#include "dsp/cuda/runtime.hpp"

namespace chirpd::dsp::cuda {
namespace {

using drift::Layout;
using drift::TreeSearch;

constexpr int kTreeThreads = 128;
constexpr int kTreeColumns = 2 * kTreeThreads;  ///< Of a block. They divide a tile.
constexpr int kTreePitch = kTreeColumns + drift::kMostRadix;

/// One pass, which joins groups of `size` rows. Row q of a group holds its sums of drift q, and the
/// joined group's drifts from radix · q on take that row of each, sheared by q.
struct TreePass {
  const float* in;
  float* out;  ///< Null in the last pass.
  int size;
  int shear;  ///< Of the plane, in the first pass. Within the plane's cells.
  int first_path;
};

/// The compiler shares the loads and sums that a thread's paths have in common.
template <int kRows, int kDrift, int kColumn, int kRow = 0>
__device__ __forceinline__ float path_sum(const float2* own) {
  if constexpr (kRows == 1) {
    const float2 pair = own[(kRow * kTreePitch + kColumn) / 2];
    return kColumn % 2 == 0 ? pair.x : pair.y;
  } else {
    return path_sum<kRows / 2, kDrift / 2, kColumn, kRow>(own) +
           path_sum<kRows / 2, kDrift / 2, kColumn + (kDrift + 1) / 2, kRow + kRows / 2>(own);
  }
}

/// Whether a tile is searched. Before the last pass, the paths of two tiles before it may reach it.
__device__ bool is_needed(const TreeSearch& search, int tile, bool last) {
  bool needed = search.round == 0;
  for (int back = 0; back < (last ? 1 : 3) && !needed; ++back) {
    const int tiles = search.layout.tiles();
    needed = search.reached[(tile + 2 * tiles - back) % tiles] >= search.round;
  }
  return needed;
}

/// Block (columns, joined group and q). It stages its rows in shared memory, sheared, and each
/// thread sums every drift from two columns.
template <bool kLast, int... kDrifts>
__global__ void __launch_bounds__(kTreeThreads)
    join_rows(const __grid_constant__ TreeSearch search, const __grid_constant__ TreePass pass) {
  constexpr int kRadix = sizeof...(kDrifts);
  __shared__ __align__(8) float staged[kRadix][kTreePitch];
  const Layout& layout = search.layout;
  const int thread = static_cast<int>(threadIdx.x);
  const int first = static_cast<int>(blockIdx.x) * kTreeColumns;
  const int tile = first / layout.tile_cells();
  if (!is_needed(search, tile, kLast)) return;

  const int q = static_cast<int>(blockIdx.y) & (pass.size - 1);
  const int group = (static_cast<int>(blockIdx.y) - q) * kRadix;
  const int cells = layout.cells;
  // All of the loads are in flight before the first store.
  float values[kRadix][3];
  const auto load = [&](auto wrap) {
    const float* row = pass.in + (group + q) * layout.pitch();
    int start = layout.wrap(first + std::int64_t{pass.shear} * group);
#pragma unroll
    for (int j = 0; j < kRadix; ++j) {
      values[j][0] = __ldg(row + wrap(start + thread));
      values[j][1] = __ldg(row + wrap(start + thread + kTreeThreads));
      values[j][2] = thread < j ? __ldg(row + wrap(start + thread + kTreeColumns)) : 0;
      start = wrap(start + q + pass.shear);
      row += pass.size * layout.pitch();
    }
  };
  // A shear and q never come together, and q is under a tile's cells.
  if (cells >= layout.tile_cells()) {
    load([cells](int cell) { return cell < cells ? cell : cell - cells; });
  } else {
    load([cells](int cell) { return cell % cells; });
  }
#pragma unroll
  for (int j = 0; j < kRadix; ++j) {
    staged[j][thread] = values[j][0];
    staged[j][thread + kTreeThreads] = values[j][1];
    if (thread < kRadix) staged[j][thread + kTreeColumns] = values[j][2];
  }
  __syncthreads();

  const int cell = first + 2 * thread;
  if (cell >= cells) return;
  const float2* own = reinterpret_cast<const float2*>(staged[0]) + thread;
  const float2 sums[] = {{path_sum<kRadix, kDrifts, 0>(own), path_sum<kRadix, kDrifts, 1>(own)}...};
  if constexpr (kLast) {
    float highest = 0;
    ((highest = fmaxf(highest, fmaxf(sums[kDrifts].x, sums[kDrifts].y))), ...);
    if (highest < search.threshold) return;
    drift::Key best[2] = {};
#pragma unroll
    for (int r = 0; r < kRadix; ++r) {
      const int path = pass.first_path + q * kRadix + r;
      if (search.wanted[path] == 0) continue;
      if (sums[r].x >= search.threshold) best[0] = max(best[0], drift::key_of(sums[r].x, path));
      if (sums[r].y >= search.threshold) best[1] = max(best[1], drift::key_of(sums[r].y, path));
    }
#pragma unroll
    for (int i = 0; i < 2; ++i) {
      if (best[i] == 0 || cell + i >= cells) continue;
      atomicMax(search.best + cell + i, best[i]);
      search.reached[tile] = static_cast<std::uint8_t>(search.round + 1);
    }
  } else {
    float* out = pass.out + (group + q * kRadix) * layout.pitch() + cell;
    ((*reinterpret_cast<float2*>(out + kDrifts * layout.pitch()) = sums[kDrifts]), ...);
  }
}

template <int... kDrifts>
void launch_pass(std::integer_sequence<int, kDrifts...> /*drifts*/, const TreeSearch& search,
                 const TreePass& pass, cudaStream_t stream) {
  const auto kernel =
      pass.out == nullptr ? join_rows<true, kDrifts...> : join_rows<false, kDrifts...>;
  const dim3 grid(divide_up(search.layout.cells, kTreeColumns),
                  search.layout.rows / sizeof...(kDrifts));
  kernel<<<grid, kTreeThreads, 0, stream>>>(search, pass);
  check_launch("join_rows");
}

}  // namespace

std::int64_t tree_work_floats(const Layout& layout) {
  std::int64_t floats = 0;
  for (int rows = layout.rows; rows > drift::kMostRadix; rows /= drift::kMostRadix)
    floats += layout.floats();
  return floats;
}

void launch_tree(const TreeSearch& search, int tree, int shear, float* work, cudaStream_t stream) {
  const int rows = search.layout.rows;
  TreePass pass{search.plane, work, 1, search.layout.wrap(shear), tree * rows};
  while (true) {
    const int radix = drift::next_radix(rows / pass.size, drift::kMostRadix);
    if (pass.size * radix == rows) pass.out = nullptr;
    if (radix == 2) launch_pass(std::make_integer_sequence<int, 2>(), search, pass, stream);
    if (radix == 4) launch_pass(std::make_integer_sequence<int, 4>(), search, pass, stream);
    if (radix == 8) launch_pass(std::make_integer_sequence<int, 8>(), search, pass, stream);
    if (radix == 16) launch_pass(std::make_integer_sequence<int, 16>(), search, pass, stream);
    if (pass.out == nullptr) return;
    pass = {pass.out, pass.out + search.layout.floats(), pass.size * radix, 0, pass.first_path};
  }
}

}  // namespace chirpd::dsp::cuda
