#include "dsp/cuda/chain_kernels.hpp"

#include "dsp/cuda/block_fft.cuh"
#include "dsp/cuda/row_tiles.cuh"
#include "dsp/cuda/runtime.hpp"

namespace chirpd::dsp::cuda {
namespace {

__global__ void dechirp(BankView bank, std::int64_t first_row, RowTiles tiles,
                        float2* __restrict__ spectra) {
  tiles.each([&](std::int64_t row, int first, int end) {
    const std::int64_t frame = (first_row + row) / bank.trials;
    const auto trial = static_cast<int>(first_row + row - frame * bank.trials);
    const chirp::PhaseStep step = bank.steps[trial];
    for (int channel = 0; channel < bank.channels; ++channel) {
      const float2* in = bank.frames_for(trial) + (frame * bank.channels + channel) * bank.bins;
      float2* out = spectra + (row * bank.channels + channel) * bank.bins;
#pragma unroll 4
      for (int n = first; n < end; n += RowTiles::kThreads) {
        float2 factor;
        sincospif(chirp::dechirp_half_turns(step, n, bank.bins), &factor.y, &factor.x);
        out[n] = multiply(__ldg(in + n), factor);
      }
    }
  });
}

struct SummedPowers {
  const float2* spectra;
  int bins;
  int channels;

  __device__ float operator()(int bin) const {
    float sum = 0;
    for (int channel = 0; channel < channels; ++channel) {
      const float2 x = __ldg(spectra + std::int64_t{channel} * bins + bin);
      sum += fmaf(x.x, x.x, x.y * x.y);
    }
    return sum;
  }
};

template <bool kOneChannel>
__global__ void __launch_bounds__(RowTiles::kThreads, 4)
    threshold(BankView bank, std::int64_t first_row, RowTiles tiles, const float2* spectra,
              const __grid_constant__ CandidateSink sink) {
  tiles.each([&](std::int64_t row, int first, int end) {
    const auto frame = static_cast<int>((first_row + row) / bank.trials);
    const auto trial = static_cast<int>(first_row + row - std::int64_t{frame} * bank.trials);
    const float cutoff = sink.gates[frame].cutoff;
    const SummedPowers powers{spectra + row * bank.channels * bank.bins, bank.bins,
                              kOneChannel ? 1 : bank.channels};
    // All of the loads are in flight before the first branch.
    float highest = 0;
#pragma unroll
    for (int i = 0; i < RowTiles::kTile; i += RowTiles::kThreads) {
      highest = fmaxf(highest, powers(min(first + i, end - 1)));
    }
    if (highest < cutoff) return;
    for (int bin = first; bin < end; bin += RowTiles::kThreads) {
      if (powers(bin) >= cutoff) sink.offer(powers, frame, trial, bin);
    }
  });
}

}  // namespace

void launch_dechirp(const BankView& bank, std::int64_t first_row, std::int64_t rows,
                    float2* spectra, cudaStream_t stream) {
  const RowTiles tiles{rows, bank.bins};
  dechirp<<<tiles.blocks(), RowTiles::kThreads, 0, stream>>>(bank, first_row, tiles, spectra);
  check_launch("dechirp");
}

void launch_threshold(const BankView& bank, std::int64_t first_row, std::int64_t rows,
                      const float2* spectra, const CandidateSink& sink, cudaStream_t stream) {
  const RowTiles tiles{rows, bank.bins};
  const auto kernel = bank.channels == 1 ? threshold<true> : threshold<false>;
  kernel<<<tiles.blocks(), RowTiles::kThreads, 0, stream>>>(bank, first_row, tiles, spectra, sink);
  check_launch("threshold");
}

}  // namespace chirpd::dsp::cuda
