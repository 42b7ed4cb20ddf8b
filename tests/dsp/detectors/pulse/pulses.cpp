#include "tests/dsp/detectors/pulse/pulses.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

namespace chirpd::dsp::test {
namespace {

constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kDelay = 4.148808e15;  // Seconds times Hz², for a DM of 1.

std::complex<double> turned(double turns) {
  return std::polar(1.0, kTurn * (turns - std::round(turns)));
}

}  // namespace

Search pulse_search(const PulseSearch& pulse) {
  Search search;
  search.input.sample_rate_hz = kRateHz;
  search.input.center_freq_hz = kCenterHz;
  search.reporting.max_events_per_s = 1e6;
  search.detector = pulse;
  return search;
}

PulseSearch& pulse_of(Search& search) { return std::get<PulseSearch>(search.detector); }

Signal burst(std::int64_t samples, double power_db, double offset_hz) {
  Signal x(samples);
  const double amplitude = std::pow(10, power_db / 20);
  for (std::int64_t n = 0; n < samples; ++n)
    x[n] = amplitude * turned(offset_hz / kRateHz * static_cast<double>(n));
  return x;
}

Signal noise_burst(std::int64_t samples, double power_db, unsigned seed) {
  return with_energy(noise(samples, seed),
                     power_db + 10 * std::log10(static_cast<double>(samples)));
}

Signal with_energy(Signal x, double energy_db) {
  double energy = 0;
  for (const auto value : x) energy += std::norm(value);
  const double gain = std::sqrt(std::pow(10, energy_db / 10) / energy);
  for (auto& value : x) value *= gain;
  return x;
}

Signal sweep(std::int64_t samples, double bandwidth_hz) {
  Signal x(samples);
  const auto length = static_cast<double>(samples);
  for (std::int64_t n = 0; n < samples; ++n) {
    x[n] = turned(bandwidth_hz / kRateHz / length *
                  std::pow(static_cast<double>(n) - length / 2, 2) / 2);
  }
  return x;
}

Signal binary_code(std::int64_t chips, int chip_samples, unsigned seed) {
  std::mt19937 random(seed_in_this_round(seed));
  Signal x;
  for (std::int64_t chip = 0; chip < chips; ++chip)
    x.insert(x.end(), chip_samples, random() % 2 == 0 ? 1.0 : -1.0);
  return x;
}

RecordedWaveform recorded(const Signal& x) { return {"code", {x.begin(), x.end()}, {}}; }

double plasma_turns(double dm, double offset_hz) {
  // The integral of the delay over frequency, from the centre.
  return kDelay * dm *
         (1 / (kCenterHz + offset_hz) - 1 / kCenterHz + offset_hz / (kCenterHz * kCenterHz));
}

void add(Signal& x, std::int64_t start, const Signal& pulse) {
  for (std::int64_t n = std::max<std::int64_t>(0, -start);
       n < std::min(std::ssize(pulse), std::ssize(x) - start); ++n)
    x[start + n] += pulse[n];
}

void add_dispersed(Signal& x, double start, const Signal& pulse, double dm) {
  constexpr std::int64_t kSize = 16384;
  const double whole = std::floor(start);
  Signal around(kSize);
  add(around, kSize / 2, pulse);
  Signal spectrum = dft(around);
  for (std::int64_t bin = 0; bin < kSize; ++bin) {
    const double frequency = static_cast<double>(bin < kSize / 2 ? bin : bin - kSize) / kSize;
    spectrum[bin] *=
        turned(plasma_turns(dm, frequency * kRateHz) - frequency * (start - whole)) / double{kSize};
  }
  add(x, std::llround(whole) - kSize / 2, dft(spectrum, 1));
}

void add_long_sweep(Signal& x, std::int64_t at, double energy_db, double dm) {
  const double amplitude = std::sqrt(std::pow(10, energy_db / 10) * std::pow(kCenterHz, 3) /
                                     (2 * kDelay * std::abs(dm) * kRateHz * kRateHz));
  for (std::int64_t n = 0; n < std::ssize(x); ++n) {
    const double late_s = static_cast<double>(n - at) / kRateHz;
    const double offset_hz =
        1 / std::sqrt(late_s / (kDelay * dm) + 1 / (kCenterHz * kCenterHz)) - kCenterHz;
    if (std::abs(offset_hz) < kRateHz / 2)
      x[n] += amplitude * turned(plasma_turns(dm, offset_hz) + offset_hz * late_s);
  }
}

std::vector<Detection> pulses_in(const Findings& findings) {
  std::vector<Detection> reports = reports_in(findings);
  std::ranges::stable_sort(reports, {}, &Detection::sample);
  return reports;
}

const PulseEstimate& pulse_estimate(const Detection& detection) {
  return std::get<PulseEstimate>(detection.estimate);
}

double middle_of(const Detection& detection) {
  return static_cast<double>(detection.sample) + static_cast<double>(detection.samples) / 2;
}

}  // namespace chirpd::dsp::test
