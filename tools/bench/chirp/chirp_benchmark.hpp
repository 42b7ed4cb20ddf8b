#pragma once

#include <complex>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dsp/core/backend.hpp"
#include "dsp/core/search.hpp"
#include "tools/bench/options.hpp"
#include "tools/bench/timing.hpp"
#include "tools/synth/ci16_recording.hpp"

namespace chirpd::bench {

/// A place in the search: where a signal was put, or where a contender saw one.
struct Mark {
  std::int64_t frame = 0;
  double bin = 0;  ///< At the centre of that frame, modulo the number of bins.
  double rate_units = 0;
  double power = 0;
};

/// ci16 noise with a few chirps in it, searched with a Hann window and no overlap.
class ChirpWorkload {
 public:
  /// Such a search with a bank about 0.
  [[nodiscard]] static dsp::Search bank_search(int bins, int trials, double sample_rate_hz);

  /// With no `samples` it is sized to keep the back end busy for some tens of milliseconds.
  /// Throws dsp::SettingError.
  ChirpWorkload(int bins, int trials, const dsp::Backend& backend, std::int64_t samples = 0,
                int channels = 1);

  [[nodiscard]] int bins() const { return bins_; }
  [[nodiscard]] int trials() const { return static_cast<int>(rate_units_.size()); }
  [[nodiscard]] std::int64_t frames() const { return frames_; }
  [[nodiscard]] double cells() const {
    return static_cast<double>(frames_) * bins_ * trials() * search_.input.channels;
  }
  [[nodiscard]] double rate_units(int trial) const { return rate_units_[trial]; }
  [[nodiscard]] const dsp::Search& search() const { return search_; }
  /// Pinned, for a GPU.
  [[nodiscard]] std::span<const std::byte> samples() const { return recording_.bytes(); }

  /// For a baseline: [trial][sample] of window times dechirp, scaled so that raw integers give a
  /// noise power of 1. A baseline is told the noise level, which the detector has to estimate.
  [[nodiscard]] std::vector<std::complex<float>> dechirp_table() const;
  [[nodiscard]] static float threshold();

  /// A signal is found if the strongest mark in its frames has its frequency and rate.
  [[nodiscard]] Score score(std::span<const Mark> marks) const;

 private:
  void add_signals();

  int bins_;
  /// At one frame a second, where a hertz is a bin and a hertz a second is a rate unit.
  dsp::Search search_;
  std::vector<double> rate_units_;
  std::int64_t frames_;
  synth::Ci16Recording recording_;
  std::vector<Mark> sent_;  ///< Each at its first frame.
};

/// The chirp detector, and on a GPU the cuFFT chain.
[[nodiscard]] Benchmark chirp_benchmark(const Options& options, const dsp::Backend& backend);

/// The detector on several channels, beside as many values in one.
[[nodiscard]] Benchmark channels_benchmark(int channels, const dsp::Backend& backend);

/// The detector alone.
[[nodiscard]] Benchmark detector_benchmark(const std::shared_ptr<const ChirpWorkload>& workload,
                                           const dsp::Backend& backend);

/// The plain chain of dechirp kernel, batched cuFFT and threshold kernel, once for each of several
/// batch sizes. Only in a build with CUDA.
[[nodiscard]] std::vector<Contender> cufft_contenders(
    const std::shared_ptr<const ChirpWorkload>& workload, int device);

}  // namespace chirpd::bench
