#pragma once

#include <complex>
#include <cstdint>
#include <numbers>
#include <random>
#include <vector>

#include "dsp/core/search.hpp"

// Test signals, from their physics and not from the detectors' own filters.
namespace chirpd::synth {

inline constexpr double kTurn = 2 * std::numbers::pi;

using Signal = std::vector<std::complex<float>>;

/// A receiver of the hydrogen line: 2.5 MS/s at 1420 MHz.
[[nodiscard]] dsp::Input hydrogen_line(dsp::SampleFormat format);

/// By how many samples cold plasma delays a frequency more than the centre of the band.
[[nodiscard]] double plasma_delay_samples(const dsp::Input& input, double dm, double offset_hz);

/// The phase that it adds there, in turns within [0, 1). Minus its slope is that delay.
[[nodiscard]] double plasma_turns(const dsp::Input& input, double dm, double offset_hz);

/// By how many samples the bottom of the band arrives after the top.
[[nodiscard]] double smear_samples(const dsp::Input& input, double dm);

/// What cold plasma does to bin `bin` of a transform of `bins`. The centre frequency keeps its
/// time.
[[nodiscard]] std::complex<double> plasma_response(const dsp::Input& input, double dm,
                                                   std::int64_t bin, std::int64_t bins);

/// `pulse` after that plasma, delayed by `delay` samples, within `length` samples that wrap round.
[[nodiscard]] Signal dispersed(const Signal& pulse, const dsp::Input& input, double dm,
                               double delay, std::int64_t length);

/// Gaussian noise of power 1.
[[nodiscard]] Signal noise(std::int64_t samples, std::mt19937_64& random);

/// Gaussian noise, scaled to an energy of exactly 1.
[[nodiscard]] Signal noise_burst(std::int64_t samples, std::mt19937_64& random);

/// A linear sweep of energy 1, in cycles a sample: `span` wide about `middle`. It began `early`
/// samples, from 0 up to 1, before its first sample.
[[nodiscard]] Signal sweep(std::int64_t samples, double middle, double span, double early);

}  // namespace chirpd::synth
