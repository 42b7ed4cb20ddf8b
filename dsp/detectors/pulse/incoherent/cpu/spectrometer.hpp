#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "dsp/cpu/fft.hpp"
#include "dsp/detectors/pulse/incoherent/sub_bands.hpp"

namespace chirpd::dsp::cpu {

/// Makes one power spectrum at a time, on one thread.
class Spectrometer {
 public:
  Spectrometer(const Input& input, const incoherent::SubBands& bands);

  /// From sample `first` on, in a circle of whole half frames. `gains` weigh the input's channels
  /// of voltages. A lost spectrum is NaN. Returns the count of non-finite samples.
  int operator()(std::span<const std::byte> circle, std::int64_t first, const float* gains,
                 float* powers);

 private:
  int decode_powers(const std::byte* spectrum, float* powers) const;
  int add_frames(std::span<const std::byte> circle, std::int64_t first, const float* gains,
                 float* powers);

  Input input_;
  incoherent::SubBands bands_;
  int length_;
  Fft fft_;
  Floats frame_;
  Floats window_;
  Floats sums_;
  Floats scratch_;
};

}  // namespace chirpd::dsp::cpu
