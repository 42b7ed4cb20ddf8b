#pragma once

#include "dsp/detectors/burst/baseband.hpp"
#include "dsp/detectors/burst/track.hpp"

namespace chirpd::dsp::burst {

/// Knows a receiver's spurious copy of a signal. It has its source's waveform, or the conjugate of
/// that, at another frequency. Any two plain tones have, so only a modulation shows it.
class Copies {
 public:
  /// Keeps the references.
  Copies(const BurstDesign& design, const Spectrogram& map) : map_(map), baseband_(design, map) {}

  /// From the latest frames that they share.
  [[nodiscard]] bool is_copy_of(const Track& weak, const Track& strong);

 private:
  /// The most of the weak one's energy that a `waveform(i)` explains, at any frequency.
  template <class Waveform>
  [[nodiscard]] double explained_by(Range<std::size_t> samples, Waveform waveform);

  const Spectrogram& map_;
  Baseband baseband_;
  Baseband::Samples weak_, strong_;
  std::map<std::size_t, cpu::HostTransform> transforms_;  ///< By size.
};

}  // namespace chirpd::dsp::burst
