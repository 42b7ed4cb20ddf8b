#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/core/arena.hpp"
#include "dsp/cpu/fft.hpp"
#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::cpu {

/// The rings of samples, and pulse::Engine's stages up to the search.
class PulseSamples {
 public:
  /// Keeps the reference. The arena's memory starts as zeros.
  PulseSamples(const pulse::PulseDesign& design, int workers, Arena& arena);
  /// Once the arena's memory is real.
  void fill_window();

  void upload(std::size_t offset, std::span<const std::byte> bytes);
  void survey(pulse::Range tiles, std::int64_t end, ThreadPool& pool);
  [[nodiscard]] const pulse::TileSurvey* surveys() const { return surveys_; }
  void centre(pulse::Range tiles, std::span<const pulse::TileOffset> offsets, ThreadPool& pool);
  std::span<const pulse::TileSpectrum> spectra(std::span<const pulse::TileChoice> choices,
                                               ThreadPool& pool);
  const float* periodograms(std::int64_t start, std::int64_t step, int count, std::int64_t end);
  void set_whitening(int channel, std::span<const float> gains);
  void whiten(pulse::Range hops, std::int64_t end, ThreadPool& pool);
  void measure(pulse::Range tiles, int slot, ThreadPool& pool);
  [[nodiscard]] const pulse::TileNoise* noise(int slot) const { return noise_[slot]; }
  void scale(pulse::Range tiles, std::span<const float> gains, ThreadPool& pool);

  void blank(pulse::Span span);

  /// Copies `count` scaled samples from `position` on.
  void read(int channel, std::int64_t position, std::int64_t count, std::int64_t end,
            Planar out) const {
    read(scaled_, channel, position, count, end, out);
  }

  [[nodiscard]] float* centred() const { return centred_; }

 private:
  [[nodiscard]] Planar at(float* ring, int channel, std::int64_t position) const;
  [[nodiscard]] std::uint64_t& live(std::int64_t tile, int channel) const;
  void read(float* ring, int channel, std::int64_t position, std::int64_t count, std::int64_t end,
            Planar out) const;
  /// Calls `task(tile, channel, row, worker)`.
  template <class Task>
  void each_tile(pulse::Range tiles, ThreadPool& pool, Task task) const;

  /// One worker's arrays.
  struct Scratch {
    Planar values;
    float* fft;
    float* powers;  ///< [tile of a choice][bin]
  };

  const pulse::PulseDesign& design_;
  Fft band_fft_{pulse::kNoiseBands};
  Fft tile_fft_{pulse::kTile};
  Fft whitening_fft_{pulse::kWhiteningSize};
  std::byte* staging_;
  float* centred_;  ///< [channel][re, im][position]
  float* scaled_;   ///< The same array where nothing is whitened.
  std::uint64_t* live_;
  float* window_;
  float* whitening_;
  pulse::TileSurvey* surveys_;
  pulse::TileNoise* noise_[pulse::kNoiseSlots] = {};
  pulse::TileSpectrum* spectra_;
  float* periodograms_;
  std::vector<Scratch> scratch_;
};

}  // namespace chirpd::dsp::cpu
