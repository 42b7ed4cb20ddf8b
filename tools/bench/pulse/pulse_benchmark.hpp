#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dsp/core/search.hpp"
#include "tools/bench/timing.hpp"
#include "tools/synth/ci16_recording.hpp"

namespace chirpd::bench {

/// A pulse that was sent, or that a contender saw.
struct PulseMark {
  std::int64_t sample = 0;  ///< The first, at the centre frequency.
  std::int64_t samples = 1;
  double dm = 0;
  double snr = 0;  ///< Its samples' mean power over that of noise.
};

/// ci16 noise with a few pulses in it: impulses, and bursts that only a co-add finds.
class PulseWorkload {
 public:
  static constexpr int kDms = 256;
  static constexpr int kLevels = 10;  ///< Of a DM search: widths of 1 to 512.

  /// DMs in even steps from 0, up to a smear of nearly a quarter of a block.
  [[nodiscard]] static dsp::Search dm_search(int block_samples);
  [[nodiscard]] static dsp::Search envelope_search();

  /// Takes one of those two searches. The pulses have DMs of its bank.
  PulseWorkload(dsp::Search search, std::int64_t samples, dsp::BackendKind kind);

  [[nodiscard]] const dsp::Search& search() const { return search_; }
  [[nodiscard]] double dm(int trial) const { return dms_[trial]; }
  [[nodiscard]] std::span<const std::byte> samples() const { return recording_.bytes(); }

  /// For a baseline: [trial][bin] of the filters that undo dispersion, scaled so that raw integers
  /// have a noise power of 1 after both transforms.
  [[nodiscard]] std::vector<std::complex<float>> filter_table(int bins) const;
  /// On a sum of that many such powers.
  [[nodiscard]] static float threshold(int width);

  /// A pulse is found if the most significant mark near it has its time and DM.
  [[nodiscard]] Score score(std::span<const PulseMark> marks) const;

 private:
  [[nodiscard]] bool matches(const PulseMark& mark, const PulseMark& pulse) const;

  dsp::Search search_;
  std::vector<double> dms_;  ///< Just 0 for the envelope.
  std::int64_t reach_;       ///< How far from a pulse it can lift a co-add, at any DM.
  synth::Ci16Recording recording_;
  std::vector<PulseMark> sent_;
};

/// The DM search, and on a GPU the cuFFT chain over the same blocks.
[[nodiscard]] Benchmark pulse_benchmark(int block_samples, const dsp::Backend& backend);

/// The envelope search, which has no baseline.
[[nodiscard]] Benchmark envelope_benchmark(const dsp::Backend& backend);

/// How overlap-save cuts a recording.
struct Blocks {
  int count = 0;
  int samples = 0;
  int hop = 0;
};

/// The plain chain of forward cuFFT, multiply kernel, inverse cuFFT and co-add kernel, once for
/// each of several batch sizes. Only in a build with CUDA.
[[nodiscard]] std::vector<Contender> cufft_contenders(
    const std::shared_ptr<const PulseWorkload>& workload, Blocks blocks, int device);

}  // namespace chirpd::bench
