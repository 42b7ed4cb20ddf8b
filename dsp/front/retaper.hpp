#pragma once

#include "dsp/front/decode.hpp"

namespace chirpd::dsp::noise {

inline constexpr int kRetaperReach = 2;

/// A bin's power through Nuttall's four-term window, from the spectrum through Hann's, of which
/// `near(offset)` gives the bins about it. The one window is the other times three cosines, so this
/// is a convolution. Noise keeps its power, and a tone is 93 dB down from 4 bins on.
template <class Near>
CHIRPD_HOST_DEVICE float retapered_power(Near near) {
  const auto convolve = [&](auto part) {
    return 0.573257F * part(near(0)) - 0.288207F * (part(near(-1)) + part(near(1))) +
           0.030520F * (part(near(-2)) + part(near(2)));
  };
  const float re = convolve([](Sample x) { return x.re; });
  const float im = convolve([](Sample x) { return x.im; });
  return re * re + im * im;
}

}  // namespace chirpd::dsp::noise
