#pragma once

#include <span>
#include <vector>

namespace chirpd::dsp::burst {

struct FirstFloor {
  std::vector<float> shape;  ///< For each column. Empty if no row is live.
  double frames = 0;         ///< That it was measured over.
};

/// The noise under one channel's spectra, which may hold signals that never stop. Each row is a
/// mean over `frames_each`, or 0 if it is dead. `zero_column` is that of 0 Hz.
[[nodiscard]] FirstFloor first_floor(std::vector<std::span<const float>> rows, int frames_each,
                                     int zero_column);

}  // namespace chirpd::dsp::burst
