#pragma once

#include <complex>
#include <map>
#include <vector>

#include "dsp/cpu/host_transform.hpp"
#include "dsp/detectors/pulse/series.hpp"
#include "dsp/detectors/pulse/stop_bands.hpp"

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
    bool line = false;  ///< Most of it is one frequency.
  };
  /// `noise` is the mean power without the pulse.
  [[nodiscard]] Tone operator()(Series& series, int trial, Span span, double noise);
  /// Whether it has only got past one of `stops`. `span` should hold its ringing too.
  [[nodiscard]] bool is_splatter(const StopBands& stops, Series& series, int trial, Span span,
                                 double noise);

 private:
  /// Fills `power_`. Returns the sum of the turns from each sample to the next.
  std::complex<double> transform(Series& series, int trial, Span span);

  const PulseDesign& design_;
  std::map<std::int64_t, cpu::HostTransform> transforms_;  ///< By size.
  std::vector<std::complex<float>> values_;
  std::vector<float> power_;
};

}  // namespace chirpd::dsp::pulse
