#pragma once

#include <cstdint>
#include <random>

#include "tools/synth/signals.hpp"

// Transmissions about 0 Hz, with a power of 1 while they are on. Frequencies are in cycles a
// sample.
namespace chirpd::synth {

[[nodiscard]] double uniform(std::mt19937_64& random, double low, double high);

/// A whole number that is as likely in one octave as in another.
[[nodiscard]] std::int64_t log_uniform(std::mt19937_64& random, double low, double high);

/// A linear sweep over `span`, or with none a tone.
[[nodiscard]] Signal carrier(std::int64_t samples, double span = 0);

/// A carrier that wanders smoothly within `span`.
[[nodiscard]] Signal drifting_carrier(std::int64_t samples, double span, std::mt19937_64& random);

/// Two tones `shift` apart, with a continuous phase. `symbol` is in samples.
[[nodiscard]] Signal fsk(std::int64_t samples, std::int64_t symbol, double shift,
                         std::mt19937_64& random);

/// Manchester coded, so no gap outlasts two symbols. It starts and ends on.
[[nodiscard]] Signal ook(std::int64_t samples, std::int64_t symbol, std::mt19937_64& random);

/// Square symbols of random phase: 2 `phases` make a binary code, and 4 make QPSK.
[[nodiscard]] Signal psk(std::int64_t samples, std::int64_t symbol, int phases,
                         std::mt19937_64& random);

/// Gaussian noise that is flat over most of `bandwidth`, as OFDM is.
[[nodiscard]] Signal flat_noise(std::int64_t samples, double bandwidth, std::mt19937_64& random);

/// A LoRa preamble: equal sweeps over `span`, with no pause and no jump in phase.
[[nodiscard]] Signal repeated_chirps(int chirps, std::int64_t symbol, double span);

/// Through a filter that is flat up to `pass`, and falls as a raised cosine to an amplitude of
/// `rest` at `stop`.
[[nodiscard]] Signal low_passed(Signal signal, double pass, double stop, double rest = 0);

/// With nothing outside `bandwidth`, and a mean power of 1.
[[nodiscard]] Signal band_limited(Signal signal, double bandwidth);

/// Rising over its first `ramp` samples and falling over its last, as a raised cosine.
[[nodiscard]] Signal ramped(Signal signal, std::int64_t ramp);

/// Adds `signal` at this power and frequency to every channel, from `start` on. It must fit.
void mix_into(Signal& samples, int channels, std::int64_t start, const Signal& signal, double power,
              double frequency);

}  // namespace chirpd::synth
