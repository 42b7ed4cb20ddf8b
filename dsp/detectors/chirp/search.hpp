#pragma once

#include <cstdint>
#include <vector>

#include "dsp/core/bank.hpp"
#include "dsp/core/window.hpp"

namespace chirpd::dsp {

struct DetectorKind;

struct ChirpEstimate {
  double offset_hz = 0;  ///< In the middle of the detection's span.
  double freq_hz = 0;    ///< offset_hz plus the centre frequency.
  double rate_hz_s = 0;
  friend bool operator==(const ChirpEstimate&, const ChirpEstimate&) = default;
};

struct ChirpSearch {
  std::int64_t fft_size = 4096;
  double overlap = 0.5;
  Window window = Window::hann;
  Bank rates_hz_s = std::vector<double>{0.0};
  int sum_frames = 1;  ///< Whose power is added along each rate.

  using Estimate = ChirpEstimate;
  [[nodiscard]] static DetectorKind kind();

  friend bool operator==(const ChirpSearch&, const ChirpSearch&) = default;
};

}  // namespace chirpd::dsp
