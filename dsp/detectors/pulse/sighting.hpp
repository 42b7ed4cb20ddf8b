#pragma once

#include "dsp/detectors/pulse/series.hpp"

namespace chirpd::dsp::pulse {

/// The most long pulses that are followed at once.
inline constexpr int kLanes = 8;
/// And the most carriers, whose lanes come after those.
inline constexpr int kMostCarriers = 32;

/// A pulse, or a piece of a long one.
struct Sighting {
  Span span;
  bool continues = false;  ///< The piece before it was open.
  bool open = false;       ///< It goes on past the end of its span.
  int lane = 0;            ///< Which of those it belongs to.
  int trial = 0;
  double snr = 0;
  double sigma = 0;
  double power = 0;      ///< Over full scale.
  double frequency = 0;  ///< In cycles a sample.
};

}  // namespace chirpd::dsp::pulse
