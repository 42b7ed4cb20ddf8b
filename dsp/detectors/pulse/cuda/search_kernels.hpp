#pragma once

#include "dsp/detectors/pulse/cuda/rings.hpp"
#include "dsp/detectors/pulse/engine.hpp"

/// The pulse search. Spectra are kept conjugated, so that a forward transform gives the conjugate
/// of a trial's outputs, which has the same power.
namespace chirpd::dsp::cuda {

/// A long block is `radix` transforms of this length and a last pass across them.
inline constexpr int kPartSize = 4096;
inline constexpr int kMaxRadix = 16;

/// Views of device memory.
struct PulseBank {
  float2* spectra = nullptr;      ///< [block of the ring][channel][place], times the response.
  const double* turns = nullptr;  ///< [place]
  const double* dms = nullptr;
  int size = 0;
  int radix = 1;  ///< Bin radix · k + r has place r · size / radix + k.
  int channels = 0;
  int ring_blocks = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE int place_of(int bin) const {
    return bin % radix * (size / radix) + bin / radix;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float2* spectrum(std::int64_t block, int channel) const {
    return spectra + (block % ring_blocks * channels + channel) * size;
  }
};

struct PulseRow {
  std::int64_t block;
  int trial;
  friend bool operator==(const PulseRow&, const PulseRow&) = default;
};

/// The rows of one launch: row r is trial first_trial + r % trials of block first + r / trials.
struct PulseRows {
  std::int64_t batch_first = 0;  ///< The batch's first block.
  int first = 0;                 ///< Within the batch.
  int blocks = 0;
  int first_trial = 0;
  int trials = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE int count() const { return blocks * trials; }
};

/// Co-adds go in stages. The first has the levels up to 16 samples, and leaves sums of 16. Each
/// further one has the next four levels, and leaves sums of 16 of its inputs.
inline constexpr int kCoAddStages = 6;

struct CoAdds {
  pulse::Cells cells;
  const pulse::Gate* gates = nullptr;  ///< [block of the batch]
  pulse::Slot* slots = nullptr;        ///< [block of the batch][slot]
  float* sums[kCoAddStages] = {};      ///< [row][stride(stage)]; null if no stage needs them.
  /// [block of the batch][trial], from a screen. Only rows with a mark are searched. Null for all.
  const std::uint8_t* marks = nullptr;
  int trials = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE bool is_marked(std::int64_t block, int trial) const {
    return marks == nullptr || marks[block * trials + trial] != 0;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int groups(int stage) const {
    return ((cells.span() - 1) >> (4 * stage + 4)) + 1;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int stride(int stage) const {
    return round_up(groups(stage), 16) + 8;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int stages() const {
    return pulse::group_shift(cells.max_level) / 4;
  }
};

// Around the forward transform, on `rows` of [block][channel][size].
void launch_gather_blocks(const SampleRing& ring, std::int64_t first_start, int hop, int blocks,
                          int size, int lead, std::int64_t end, float2* rows, cudaStream_t stream);
void launch_store_spectra(const float2* rows, const float2* response, const PulseBank& bank,
                          pulse::Range blocks, cudaStream_t stream);

/// Whether the whole search of such a block is one kernel on this GPU.
[[nodiscard]] bool pulse_block_fits(int size, int device);
/// How many clusters of thread blocks the current GPU runs at once, with a long block in each. 0 if
/// it has none.
[[nodiscard]] int resident_pulse_clusters(int radix, int device);

// Five ways to the first stage of co-adds. `work` is [row][channel][size].
void launch_fused_pulses(const PulseBank& bank, PulseRows rows, const CoAdds& adds,
                         int multiprocessors, cudaStream_t stream);
void launch_clustered_pulses(const PulseBank& bank, PulseRows rows, const CoAdds& adds,
                             int resident_clusters, cudaStream_t stream);
void launch_two_pass_pulses(const PulseBank& bank, PulseRows rows, float2* work, const CoAdds& adds,
                            int multiprocessors, cudaStream_t stream);
/// For rows that launch_dedisperse() and a transform have filled.
void launch_output_co_adds(const PulseBank& bank, PulseRows rows, const float2* work,
                           const CoAdds& adds, cudaStream_t stream);
/// Block 0 of the batch starts at `first_start`.
void launch_envelope_co_adds(const SampleRing& ring, std::int64_t first_start, std::int64_t end,
                             PulseRows rows, const CoAdds& adds, cudaStream_t stream);

/// Spectra times factors, with the bins in order.
void launch_dedisperse(const PulseBank& bank, PulseRows rows, float2* work, cudaStream_t stream);
void launch_dedisperse(const PulseBank& bank, const PulseRow* rows, int count, float2* work,
                       cudaStream_t stream);

/// The further stages.
void launch_wide_co_adds(PulseRows rows, const CoAdds& adds, cudaStream_t stream);

/// Empties the slots of `blocks` blocks. Their clusters' leaders go to `out`, and add to `count`.
void launch_collect_triggers(const CoAdds& adds, int blocks, pulse::Trigger* out, unsigned* count,
                             cudaStream_t stream);

}  // namespace chirpd::dsp::cuda
