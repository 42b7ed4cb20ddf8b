#include <memory>

#include "dsp/cuda/runtime.hpp"
#include "tools/bench/dedispersion/dedispersion_benchmark.hpp"

namespace chirpd::bench {
namespace {

using dsp::incoherent::RowSums;
using dsp::incoherent::Term;

constexpr int kWarp = 32;
constexpr int kStaged = 16;  ///< Channels in shared memory at once.

/// A block has kWarps · kTrials trials and 32 · kUnits times. A thread keeps kTrials · kUnits sums
/// in registers. Offsets fall as the trial rises, so a block's last trial starts each window.
template <int kWarps, int kTrials, int kUnits>
__global__ void __launch_bounds__(kWarp* kWarps) brute_force(RowSums sums) {
  constexpr int kRows = kWarps * kTrials;
  constexpr int kWindow = kWarp * kUnits + kRows;
  __shared__ float windows[kStaged][kWindow];
  __shared__ int shifts[kStaged][kRows];
  const int first_row = blockIdx.y * kRows;
  const int last_row = min(first_row + kRows, sums.rows) - 1;
  const int time = blockIdx.x * kWarp * kUnits;
  const int lane = threadIdx.x;
  float totals[kTrials][kUnits] = {};
  for (int first = 0; first < sums.count; first += kStaged) {
    __syncthreads();
    for (int i = threadIdx.y; i < kStaged; i += kWarps) {
      const float* source = sums.source(last_row, first + i) + time;
#pragma unroll
      for (int at = 0; at < kWindow; at += kWarp) windows[i][at + lane] = source[at + lane];
    }
    for (int at = threadIdx.y * kWarp + lane; at < kStaged * kRows; at += kWarp * kWarps) {
      const Term* terms = sums.terms + first + at % kStaged;
      shifts[at % kStaged][at / kStaged] =
          terms[min(first_row + at / kStaged, last_row) * sums.count].offset -
          terms[last_row * sums.count].offset;
    }
    __syncthreads();
#pragma unroll 2
    for (int i = 0; i < kStaged; ++i) {
#pragma unroll
      for (int trial = 0; trial < kTrials; ++trial) {
        const float* window = windows[i] + shifts[i][threadIdx.y * kTrials + trial] + lane;
#pragma unroll
        for (int unit = 0; unit < kUnits; ++unit) totals[trial][unit] += window[kWarp * unit];
      }
    }
  }
#pragma unroll
  for (int trial = 0; trial < kTrials; ++trial) {
    const int row = first_row + threadIdx.y * kTrials + trial;
#pragma unroll
    for (int unit = 0; unit < kUnits; ++unit) {
      if (row <= last_row)
        sums.to[row * sums.width + time + kWarp * unit + lane] = totals[trial][unit];
    }
  }
}

template <int kWarps, int kTrials, int kUnits>
std::pair<std::string, BruteForce> with_tile(RowSums sums,
                                             const std::shared_ptr<std::byte>& terms) {
  const dim3 grid(sums.width / (kWarp * kUnits), dsp::divide_up(sums.rows, kWarps * kTrials));
  return {
      "brute force, " + std::to_string(kWarps * kTrials) + " by " + std::to_string(kWarp * kUnits),
      [sums, grid, terms](int repeats) {
        for (int i = 0; i < repeats; ++i) {
          brute_force<kWarps, kTrials, kUnits>
              <<<grid, dim3(kWarp, kWarps), 0, cudaStreamPerThread>>>(sums);
          dsp::cuda::check_launch("brute_force");
        }
        dsp::cuda::await(cudaStreamPerThread, "brute force");
      }};
}

}  // namespace

std::vector<std::pair<std::string, BruteForce>> brute_force_kernels(RowSums sums,
                                                                    std::span<const Term> terms) {
  const std::shared_ptr<std::byte> table = dsp::cuda::make_device_memory(terms.size_bytes());
  dsp::cuda::copy_now(table.get(), terms.data(), terms.size_bytes(), cudaStreamPerThread);
  sums.terms = reinterpret_cast<const Term*>(table.get());
  return {with_tile<8, 4, 8>(sums, table), with_tile<16, 4, 8>(sums, table),
          with_tile<8, 8, 4>(sums, table), with_tile<16, 4, 16>(sums, table),
          with_tile<16, 8, 8>(sums, table)};
}

}  // namespace chirpd::bench
