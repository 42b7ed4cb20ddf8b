#pragma once

#include "dsp/detectors/chirp/drift/design.hpp"

namespace chirpd::dsp::drift {

/// The noise of a sum of cells: the gamma distribution with its first three moments. A sum's SNR is
/// the sum over its deviation.
struct SumNoise {
  double deviation = 1;
  double skewness = 0;

  /// Of `frames` cells along a path, each of which has `cell_skewness`.
  [[nodiscard]] static SumNoise of(const DriftDesign& design, int frames, double cell_skewness);

  [[nodiscard]] double terms() const;
  [[nodiscard]] double log_tail(double snr) const;
  [[nodiscard]] double snr_at(double log_probability) const;
};

/// Sets the design's threshold, and its plan's figures of it.
void set_threshold(const Threshold& wanted, DriftDesign& design);

}  // namespace chirpd::dsp::drift
