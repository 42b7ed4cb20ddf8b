#pragma once

#include <complex>
#include <vector>

#include "dsp/cpu/host_transform.hpp"
#include "dsp/detectors/burst/fitter.hpp"

namespace chirpd::dsp::burst {

/// Knows what a converter makes of senders that it clips: harmonics, intermodulation and splatter.
/// It finds the signal in their bands that gives a frame when it is clipped, by Landweber's
/// iteration. What that leaves unexplained was on the air.
class Clipping {
 public:
  /// Keeps the references.
  Clipping(const BurstDesign& design, const Spectrogram& map, const Tracks& tracks);

  [[nodiscard]] bool is_in(std::int64_t frame) const {
    return map_.facts(frame).peak >= level_ && map_.facts(frame).peak <= 1;
  }
  /// Whether the track is a product of stronger ones.
  [[nodiscard]] bool made(const Track& track);

 private:
  [[nodiscard]] bool made_in(const Track& track, std::int64_t frame);
  void refine(std::int64_t frame);
  [[nodiscard]] double rest_in(Columns band) const;

  const BurstDesign& design_;
  const Spectrogram& map_;
  const Tracks& tracks_;
  float level_;
  cpu::HostTransform transform_;
  std::vector<float> window_;  ///< Times its length, as the inverse transform leaves it.
  // By column: whether a sender has it, what they sent, and the frame less that after clipping.
  std::vector<bool> is_sent_;
  std::vector<std::complex<float>> sent_;
  std::vector<std::complex<float>> rest_;
};

}  // namespace chirpd::dsp::burst
