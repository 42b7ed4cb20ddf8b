#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "dsp/core/input.hpp"
#include "tools/synth/signals.hpp"

namespace chirpd::synth {

struct Transmission {
  std::string_view kind;  ///< `fsk`, `ook`, `qpsk`, `noise-like` or `lora`.
  std::int64_t sample = 0;
  std::int64_t samples = 0;
  double offset_hz = 0;
  double bandwidth_hz = 0;
  double snr_db = 0;  ///< In its own band.
  std::uint64_t seed = 0;
};

/// A recording has room for one transmission in this many samples.
inline constexpr std::int64_t kSamplesPerTransmission = 25'000;

/// Transmissions of every kind at 12 to 35 dB, in order of time. They overlap in time, but never in
/// time and frequency at once. `samples` is at least 20 times kSamplesPerTransmission.
[[nodiscard]] std::vector<Transmission> mixed_band(const dsp::Input& input, std::int64_t samples,
                                                   std::int64_t count, std::uint64_t seed);

/// Against noise of power 1.
[[nodiscard]] Signal transmit(const Transmission& sent, const dsp::Input& input);

}  // namespace chirpd::synth
