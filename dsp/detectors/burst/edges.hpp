#pragma once

#include <map>
#include <optional>
#include <vector>

#include "dsp/cpu/host_transform.hpp"
#include "dsp/detectors/burst/track.hpp"

namespace chirpd::dsp::burst {

/// Finds the samples at which a transmission starts and ends. The spectra of a few frames, cut to
/// its band, are transformed back and added up. That gives its envelope, as sharp as its bandwidth
/// allows, since Hann windows that overlap by half add up to 1.
class Edges {
 public:
  /// Keeps the references.
  Edges(const BurstDesign& design, const Spectrogram& map) : design_(design), map_(map) {}

  /// The sample index of its start, for a `direction` of 1, or else of its end.
  [[nodiscard]] std::int64_t operator()(const Track& track, int direction);

 private:
  /// In hops from the start of `frames`.
  [[nodiscard]] std::optional<double> first_rise(const Track& track, Frames frames, int direction);

  const BurstDesign& design_;
  const Spectrogram& map_;
  std::map<int, cpu::HostTransform> transforms_;  ///< By size.
  std::vector<std::complex<float>> samples_;
};

}  // namespace chirpd::dsp::burst
