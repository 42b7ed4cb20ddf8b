#pragma once

#include "dsp/detectors/chirp/design.hpp"

namespace chirpd::dsp::chirp {

/// The bands of a spectrum, from the lowest frequency up and round the end of a transform.
struct ShownBands {
  int lowest = 0;
  int count = 0;
  double low_hz = 0;  ///< From the centre frequency.
  double high_hz = 0;
  float scale = 0;  ///< Makes the channels' sum relative to full scale.
};
[[nodiscard]] ShownBands shown_bands(const ChirpDesign& design);

}  // namespace chirpd::dsp::chirp
