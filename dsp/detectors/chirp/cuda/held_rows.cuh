#pragma once

#include <cstdint>

#include "dsp/cuda/fused_shape.cuh"
#include "dsp/detectors/chirp/cuda/candidate_sink.hpp"

// How a block of the fused search finds the candidates in the rows that reach their cutoff.
namespace chirpd::dsp::cuda {

/// A trial's powers in shared memory, padded against the strides in which they are written and
/// scanned.
template <int N>
struct SharedPowers {
  static constexpr int kFloats = N + N / 16;
  float* values;

  __device__ static int place(int bin) { return bin + 2 * (bin >> 5); }
  __device__ float& within(int bin) const { return values[place(bin)]; }
  __device__ float operator()(int bin) const { return within(bin & (N - 1)); }

  /// The bits of the powers from an even bin on. They order as the powers do, and compare faster.
  template <int kCount>
  __device__ void load(int first, int (&bits)[kCount]) const {
#pragma unroll
    for (int i = 0; i < kCount; i += 2) {
      const int2 pair = reinterpret_cast<const int2&>(within((first + i) & (N - 1)));
      bits[i] = pair.x;
      bits[i + 1] = pair.y;
    }
  }
};

/// The block's shared memory. Examining a peak is a chain of loads for which the whole block waits,
/// so the powers of `room` frames are held and examined together. The last of them take the first
/// half of their transform's own array, and the queues take the second half of the first one's.
///
/// Three steps each leave less work, which a queue deals out again to neighbouring threads: a
/// thread finds which of its pieces of 8 cells reach the cutoff; a thread finds a piece's local
/// peaks; and two threads examine a peak, one on either side.
template <int N>
class HeldRows {
 public:
  static constexpr int kMostFrames = 4;

  /// For one of the block's transforms.
  __host__ __device__ static constexpr int floats(int room) {
    return kFftFloats + (room - 1) * SharedPowers<N>::kFloats;
  }

  __device__ explicit HeldRows(int room) : room_(room) {}

  [[nodiscard]] __device__ float* memory(int row) const {
    extern __shared__ float2 all_shared[];
    return reinterpret_cast<float*>(all_shared) + row * floats(room_);
  }

  /// Keeps a thread's share of a frame's powers. The whole block calls it.
  __device__ __forceinline__ void hold(int row, int place, int frame, const FrameGate& gate,
                                       const BlockFft<N>& fft, const float (&power)[16]) const {
    float* first = &powers(row, place).within(fft.bin(0));  // The others lie at fixed distances.
#pragma unroll
    for (int n = 0; n < 16; ++n) first[SharedPowers<N>::place(fft.bin(n) - fft.bin(0))] = power[n];
    if (threadIdx.x == 0) notes().held[place] = {frame, gate.threshold, gate.cutoff};
  }

  /// The whole block calls it, with `frames` held for each of `rows` trials from `trial` on.
  __device__ __forceinline__ void offer(const CandidateSink& sink, int frames, int rows,
                                        int trial) const {
    if (threadIdx.x == 0) notes().pieces = notes().peaks = 0;
    __syncthreads();
    find_pieces(frames, rows);
    __syncthreads();
    for (int i = threadIdx.x; i < notes().pieces; i += Shape::kThreads) find_peaks(pieces()[i]);
    __syncthreads();
    const int count = notes().peaks;
    for (int i = threadIdx.x / 2; i / 16 * 16 < count; i += Shape::kThreads / 2)
      examine(sink, peaks()[min(i, count - 1)], i < count, trial);
    __syncthreads();
  }

 private:
  using Shape = fused::Shape<N>;
  /// A cell's number: (row · kMostFrames + place) · N + bin.
  using Cell = std::uint16_t;

  static constexpr int kPiece = 8;
  static constexpr int kFftFloats = 2 * BlockFft<N>::kSharedPoints;
  static constexpr int kCells = Shape::kRows * kMostFrames * N;
  static_assert(kCells <= 1 << 16);
  static_assert(SharedPowers<N>::kFloats + (kCells / kPiece + kCells / chirp::kPeakReach) / 2 <
                kFftFloats);

  struct Notes {
    struct Frame {
      int index;
      float threshold;
      float cutoff;
    };
    Frame held[kMostFrames];
    int pieces;  ///< In their queue.
    int peaks;
  };

  __device__ static Notes& notes() {
    __shared__ Notes shared;
    return shared;
  }
  __device__ static const typename Notes::Frame& frame_of(unsigned cell) {
    return notes().held[cell / N % kMostFrames];
  }
  [[nodiscard]] __device__ SharedPowers<N> powers(int row, int place) const {
    return {memory(row) + (place + 1 == room_ ? 0 : floats(place + 1))};
  }
  [[nodiscard]] __device__ SharedPowers<N> powers_of(unsigned cell) const {
    return powers(Shape::kRows == 1 ? 0 : cell / (kMostFrames * N), cell / N % kMostFrames);
  }
  [[nodiscard]] __device__ Cell* pieces() const {
    return reinterpret_cast<Cell*>(memory(0) + SharedPowers<N>::kFloats);
  }
  [[nodiscard]] __device__ Cell* peaks() const { return pieces() + kCells / kPiece; }

  /// Queues `cell(i)` for each bit i that is set.
  template <class CellOf>
  __device__ static void push(Cell* queue, int& count, unsigned bits, CellOf cell) {
    if (bits == 0) return;
    for (int at = atomicAdd(&count, __popc(bits)); bits != 0; bits &= bits - 1)
      queue[at++] = static_cast<Cell>(cell(__ffs(static_cast<int>(bits)) - 1));
  }

  __device__ __forceinline__ void find_pieces(int frames, int rows) const {
    const int row = Shape::kRows == 1 ? 0 : threadIdx.x / BlockFft<N>::kThreads;
    const int first = threadIdx.x % BlockFft<N>::kThreads * 2 * kPiece;
    unsigned hot = 0;
#pragma unroll
    for (int place = 0; place < kMostFrames; ++place) {
      if (place >= frames || row >= rows) break;
      int cells[2 * kPiece];
      powers(row, place).load(first, cells);
      int tops[2] = {};
#pragma unroll
      for (int i = 0; i < 2 * kPiece; ++i) tops[i / kPiece] = max(tops[i / kPiece], cells[i]);
      const int cutoff = __float_as_int(notes().held[place].cutoff);
      hot |= (tops[0] >= cutoff ? 1U << 2 * place : 0) | (tops[1] >= cutoff ? 2U << 2 * place : 0);
    }
    push(pieces(), notes().pieces, hot,
         [&](int i) { return (row * kMostFrames + i / 2) * N + first + i % 2 * kPiece; });
  }

  __device__ __forceinline__ void find_peaks(unsigned first) const {
    constexpr int kReach = chirp::kPeakReach;
    int cells[kPiece + 2 * kReach];
    powers_of(first).load(static_cast<int>(first) - kReach, cells);
    const auto cell = [&](int i) { return cells[kReach + i]; };
    const int cutoff = __float_as_int(frame_of(first).cutoff);
    unsigned found = 0;
#pragma unroll
    for (int i = 0; i < kPiece; ++i)
      found |= chirp::may_be_peak(cell, i) && cell(i) >= cutoff ? 1U << i : 0;
    push(peaks(), notes().peaks, found, [&](int i) { return first + i; });
  }

  /// chirp::examine_cell() by two neighbouring threads. Whole warps call it.
  __device__ __forceinline__ void examine(const CandidateSink& sink, unsigned cell, bool wanted,
                                          int trial) const {
    const auto others = [](auto own) { return __shfl_xor_sync(~0U, own, 1); };
    const bool leads = threadIdx.x % 2 == 0;
    const int direction = leads ? -1 : 1;
    const int bin = cell % N;
    const auto power = [bin, row = powers_of(cell)](int offset) { return row(bin + offset); };
    const auto frame = frame_of(cell);

    wanted = wanted && bin <= sink.rules.last_bin && chirp::reaches_valley(power, direction, N);
    wanted = others(int{wanted}) != 0 && wanted;
    if (!__any_sync(~0U, wanted)) return;
    const chirp::Surroundings around =
        wanted ? chirp::surroundings(sink.rules, power, power(0) / frame.threshold)
               : chirp::Surroundings::raised;
    wanted = around != chirp::Surroundings::raised;
    const std::uint32_t place = wanted && leads ? sink.reserve(frame.index) : 0;
    const chirp::Flank own = wanted ? chirp::measure_flank(power, direction, N) : chirp::Flank{};
    const chirp::Flank upper{others(own.fall), others(own.width), others(own.shoulder),
                             others(own.background)};
    if (!wanted || !leads) return;
    sink.put(frame.index, place, trial + cell / (kMostFrames * N),
             chirp::candidate_at(bin, power(0), around, own, upper), frame.threshold);
  }

  int room_;
};

}  // namespace chirpd::dsp::cuda
