#pragma once

#include <cstdint>
#include <span>

#include "dsp/detectors/pulse/incoherent/residuals.hpp"

namespace chirpd::dsp::incoherent {

struct Boxcar {
  int first = 0;  ///< After a sweep's start.
  int width = 0;
  double snr = 0;
};

/// A pulse's S/N as the field quotes it: against the noise between the pulses of its own
/// dedispersed series. The search's levels and deviations hold all of a pulsar's pulses, and what
/// it takes from all channels leaves a dip beside each. They are surer, though. So `found` stands,
/// unless the series tells against a mean of 0 and its `deviation`.
///
/// `starts` has the pulse's time in each channel. The series goes up to `reach` either way.
[[nodiscard]] Boxcar against_off_pulse(Residuals& residuals, std::span<const std::int64_t> starts,
                                       int reach, Boxcar found, double deviation);

/// The deviation of a boxcar in the channels from `channel` on, just before a pulse or just after
/// it. That is `expected`, unless one side is clearly noisier.
[[nodiscard]] double deviation_beside(Residuals& residuals, int channel,
                                      std::span<const std::int64_t> starts, int width,
                                      double expected);

}  // namespace chirpd::dsp::incoherent
