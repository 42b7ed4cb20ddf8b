#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <span>

#include "dsp/core/backend.hpp"
#include "dsp/core/sample_format.hpp"

namespace chirpd::synth {

/// White Gaussian noise as ci16, the same every time, for signals to be added to.
class Ci16Recording {
 public:
  static constexpr dsp::SampleFormat kFormat{dsp::SampleFormat::Kind::signed_integer, 16};
  static constexpr double kNoiseCounts = 1000;  ///< RMS of a complex sample.

  /// Pinned, for a GPU.
  Ci16Recording(std::int64_t samples, dsp::BackendKind kind);

  /// `value` is in units of the noise's RMS, and must stay under 25 of them.
  void add(std::int64_t sample, std::complex<double> value);

  [[nodiscard]] std::span<const std::byte> bytes() const { return memory_.bytes(); }

 private:
  [[nodiscard]] std::int16_t* values() const;

  dsp::SampleMemory memory_;
};

}  // namespace chirpd::synth
