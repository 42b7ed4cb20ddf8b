#pragma once

#include <map>
#include <vector>

#include "dsp/cpu/host_transform.hpp"
#include "dsp/detectors/burst/spectrogram.hpp"

namespace chirpd::dsp::burst {

/// Gives a band's own samples. Spectra that are cut to it are transformed back and added up, which
/// undoes Hann windows that overlap by half.
class Baseband {
 public:
  using Samples = std::vector<std::complex<float>>;

  /// Keeps the references.
  Baseband(const BurstDesign& design, const Spectrogram& map) : design_(design), map_(map) {}

  /// With `size` samples to a frame, a power of two that the band fits in. The first and the last
  /// hop are tapered.
  void operator()(Frames frames, Columns band, int size, Samples& samples);

 private:
  const BurstDesign& design_;
  const Spectrogram& map_;
  std::map<int, cpu::HostTransform> transforms_;  ///< By size.
};

}  // namespace chirpd::dsp::burst
