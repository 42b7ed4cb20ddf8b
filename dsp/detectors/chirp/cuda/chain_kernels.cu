#include "dsp/detectors/chirp/cuda/chain_kernels.hpp"

#include <numbers>

#include "dsp/cuda/block_fft.cuh"
#include "dsp/cuda/lanes.cuh"
#include "dsp/cuda/runtime.hpp"

namespace chirpd::dsp::cuda {
namespace {

constexpr float kPi = std::numbers::pi_v<float>;

__global__ void list_rows(const std::uint8_t* marks, std::int64_t count, std::uint32_t* rows,
                          std::uint32_t* listed) {
  const std::int64_t row = std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (row < count && marks[row] != 0) rows[atomicAdd(listed, 1U)] = static_cast<std::uint32_t>(row);
}

/// A warp takes 256 bins of one row, so that short rows leave no lanes idle. The rows are taken
/// backwards, so that cuFFT, which goes forwards, starts with what is freshest in the cache.
struct RowPiece {
  static constexpr int kEach = 8;
  static constexpr int kBins = 32 * kEach;
  static constexpr int kThreads = 256;

  /// At least 1, because a grid of no blocks is an error.
  static unsigned blocks(std::int64_t rows, int bins) {
    return static_cast<unsigned>(larger<std::int64_t>(
        divide_up<std::int64_t>(rows * divide_up(bins, kBins), kThreads / 32), 1));
  }

  /// False for a warp past the last piece.
  __device__ bool find(const BankView& bank, std::int64_t first_row, std::int64_t rows) {
    const unsigned piece = (gridDim.x - 1 - blockIdx.x) * (kThreads / 32) + threadIdx.x / 32;
    const unsigned per_row = divide_up(bank.bins, kBins);
    if (piece >= rows * per_row) return false;
    row = piece / per_row;
    first = static_cast<int>(piece % per_row * kBins + threadIdx.x % 32);
    const auto place = static_cast<std::uint32_t>(first_row + row);
    const std::uint32_t number = bank.listed_rows != nullptr ? bank.listed_rows[place] : place;
    frame = static_cast<int>(number / bank.trials);
    trial = static_cast<int>(number % bank.trials);
    return true;
  }

  std::int64_t row;  ///< In `spectra`.
  int first;         ///< This thread has every 32nd bin from here.
  int frame, trial;
};

__global__ void __launch_bounds__(RowPiece::kThreads, 4)
    dechirp(BankView bank, std::int64_t first_row, std::int64_t rows,
            float2* __restrict__ spectra) {
  RowPiece piece;
  if (!piece.find(bank, first_row, rows)) return;
  const chirp::PhaseStep step = bank.steps[piece.trial];
  const std::int64_t values = std::int64_t{bank.channels} * bank.bins;
  const float2* in = bank.frames_for(piece.trial) + piece.frame * values;
  float2* out = spectra + piece.row * values;
  float2 factors[RowPiece::kEach];
  for (int channel = 0; channel < bank.channels; ++channel, in += bank.bins, out += bank.bins) {
    float2 x[RowPiece::kEach];
#pragma unroll
    for (int i = 0; i < RowPiece::kEach; ++i)
      x[i] = __ldg(in + min(piece.first + 32 * i, bank.bins - 1));
#pragma unroll
    for (int i = 0; i < RowPiece::kEach; ++i) {
      const int n = piece.first + 32 * i;
      if (channel == 0)
        __sincosf(kPi * chirp::dechirp_half_turns(step, n, bank.bins), &factors[i].y,
                  &factors[i].x);
      if (n < bank.bins) out[n] = multiply(x[i], factors[i]);
    }
  }
}

struct SummedPowers {
  const float2* spectra;
  int bins;
  int channels;

  __device__ float operator()(int bin) const { return within(wrap_once(bin, bins)); }

  __device__ float within(int bin) const {
    float sum = 0;
    for (int channel = 0; channel < channels; ++channel) {
      sum += norm(__ldg(spectra + std::int64_t{channel} * bins + bin));
    }
    return sum;
  }
};

template <bool kOneChannel>
__global__ void __launch_bounds__(RowPiece::kThreads, 4)
    threshold(BankView bank, std::int64_t first_row, std::int64_t rows, const float2* spectra,
              const __grid_constant__ CandidateSink sink) {
  RowPiece piece;
  if (!piece.find(bank, first_row, rows)) return;
  const FrameGate gate = sink.gates[piece.frame];
  const SummedPowers powers{spectra + piece.row * bank.channels * bank.bins, bank.bins,
                            kOneChannel ? 1 : bank.channels};
  // All of the loads are in flight before the first branch.
  float highest = 0;
#pragma unroll
  for (int i = 0; i < RowPiece::kBins; i += 32) {
    highest = fmaxf(highest, powers.within(min(piece.first + i, bank.bins - 1)));
  }
  if (highest < gate.cutoff) return;
  for (int bin = piece.first; bin < min(piece.first + RowPiece::kBins, bank.bins); bin += 32) {
    if (powers(bin) < gate.cutoff || !chirp::may_be_peak(powers, bin)) continue;
    if (chirp::Candidate found; chirp::examine_cell(sink.rules, powers, bin, gate.threshold, found))
      sink.put(piece.frame, sink.reserve(piece.frame), piece.trial, found, gate.threshold);
  }
}

}  // namespace

void launch_dechirp(const BankView& bank, std::int64_t first_row, std::int64_t rows,
                    float2* spectra, cudaStream_t stream) {
  dechirp<<<RowPiece::blocks(rows, bank.bins), RowPiece::kThreads, 0, stream>>>(bank, first_row,
                                                                                rows, spectra);
  check_launch("dechirp");
}

void launch_list_rows(const std::uint8_t* marks, std::int64_t count, std::uint32_t* rows,
                      std::uint32_t* listed, cudaStream_t stream) {
  check(cudaMemsetAsync(listed, 0, sizeof *listed, stream), "cudaMemsetAsync");
  const auto blocks = static_cast<unsigned>(divide_up<std::int64_t>(count, RowPiece::kThreads));
  list_rows<<<blocks, RowPiece::kThreads, 0, stream>>>(marks, count, rows, listed);
  check_launch("list_rows");
}

void launch_threshold(const BankView& bank, std::int64_t first_row, std::int64_t rows,
                      const float2* spectra, const CandidateSink& sink, cudaStream_t stream) {
  const auto kernel = bank.channels == 1 ? threshold<true> : threshold<false>;
  kernel<<<RowPiece::blocks(rows, bank.bins), RowPiece::kThreads, 0, stream>>>(bank, first_row,
                                                                               rows, spectra, sink);
  check_launch("threshold");
}

}  // namespace chirpd::dsp::cuda
