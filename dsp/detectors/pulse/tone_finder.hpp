#pragma once

#include <complex>
#include <map>
#include <vector>

#include "dsp/cpu/host_transform.hpp"
#include "dsp/detectors/pulse/series.hpp"

namespace chirpd::dsp::pulse {

/// Looks at a pulse's spectrum.
class ToneFinder {
 public:
  /// Keeps the reference.
  explicit ToneFinder(const PulseDesign& design) : design_(design) {}

  struct Tone {
    double frequency =
        0;  ///< In cycles a sample: a line's, or else the mean, or else the band's centre.
    /// The most energy in a unit of bandwidth. For an impulse that is its energy. Infinite for a
    /// pulse too long to say.
    double density = 0;
  };
  /// `noise` is the mean power without the pulse.
  [[nodiscard]] Tone operator()(Series& series, int trial, Span span, double noise);

 private:
  const PulseDesign& design_;
  std::map<std::int64_t, cpu::HostTransform> transforms_;  ///< By size.
  std::vector<std::complex<float>> values_;
  std::vector<float> power_;
};

}  // namespace chirpd::dsp::pulse
