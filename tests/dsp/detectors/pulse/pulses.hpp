#pragma once

#include <cstdint>
#include <vector>

#include "tests/dsp/scene.hpp"

// Pulses in the band of kRateHz around kCenterHz, where a DM of 1 smears over about 8 samples.
namespace chirpd::dsp::test {

inline constexpr double kCenterHz = 1e9;

[[nodiscard]] Search pulse_search(const PulseSearch& pulse = {});
[[nodiscard]] PulseSearch& pulse_of(Search& search);

/// Each sample has this power over the noise.
[[nodiscard]] Signal burst(std::int64_t samples, double power_db, double offset_hz = 0);
[[nodiscard]] Signal noise_burst(std::int64_t samples, double power_db, unsigned seed);
/// The same shape, with this energy over one sample's noise.
[[nodiscard]] Signal with_energy(Signal x, double energy_db);
[[nodiscard]] Signal sweep(std::int64_t samples, double bandwidth_hz);
[[nodiscard]] Signal binary_code(std::int64_t chips, int chip_samples, unsigned seed);
[[nodiscard]] RecordedWaveform recorded(const Signal& x);

/// The cold plasma's phase in turns, with the centre frequency keeping its time.
[[nodiscard]] double plasma_turns(double dm, double offset_hz);

/// Adds what fits of `pulse`, from `start` on.
void add(Signal& x, std::int64_t start, const Signal& pulse);
/// Likewise after dispersing it, through a transform that holds a smear of 12000 samples.
void add_dispersed(Signal& x, double start, const Signal& pulse, double dm);
/// An impulse at a DM so large that each instant has one frequency.
void add_long_sweep(Signal& x, std::int64_t at, double energy_db, double dm);

/// Every report, in order of time.
[[nodiscard]] std::vector<Detection> pulses_in(const Findings& findings);
[[nodiscard]] const PulseEstimate& pulse_estimate(const Detection& detection);
[[nodiscard]] double middle_of(const Detection& detection);

}  // namespace chirpd::dsp::test
