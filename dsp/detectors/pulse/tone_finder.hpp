#pragma once

#include <map>
#include <span>

#include "dsp/cpu/fft.hpp"
#include "dsp/detectors/pulse/noise_record.hpp"
#include "dsp/detectors/pulse/series.hpp"

namespace chirpd::dsp::pulse {

/// Looks at a pulse's spectrum.
class ToneFinder {
 public:
  /// Keeps the reference.
  explicit ToneFinder(const PulseDesign& design);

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
  /// Whether a pulse with this mean `excess` over the noise has only got past the whitening
  /// filter. It may read within `bounds`.
  [[nodiscard]] bool is_splatter(const NoiseRecord& record, Series& series, int trial, Span span,
                                 Span bounds, double excess, double noise);

 private:
  /// Over all channels, and valid until the next call.
  std::span<const float> periodogram(Series& series, int trial, Span span);

  const PulseDesign& design_;
  std::map<std::int64_t, cpu::Fft> transforms_;  ///< By size.
  cpu::Floats values_;
  cpu::Floats power_;
  cpu::Floats scratch_;
};

}  // namespace chirpd::dsp::pulse
