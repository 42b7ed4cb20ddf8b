#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "dsp/detector.hpp"

// Test signals in double precision, against noise of unit power at 1 MS/s.
namespace chirpd::dsp::test {

using Signal = std::vector<std::complex<double>>;

inline constexpr double kRateHz = 1e6;

/// With --gtest_shuffle, each round of --gtest_repeat has other noise.
[[nodiscard]] unsigned seed_in_this_round(unsigned seed);

[[nodiscard]] Signal noise(std::int64_t samples, unsigned seed);

struct Chirp {
  std::int64_t start = 0;
  std::int64_t samples = 0;
  double middle_hz = 0;
  double rate_hz_s = 0;
  double snr_db = 0;  ///< After an ideal matched filter over one frame.
};
void add(Signal& x, const Chirp& chirp, std::int64_t frame_samples);

/// A plain transform in double precision, of any length, unscaled. `sign` is that of the exponent.
[[nodiscard]] Signal dft(const Signal& x, int sign = -1);

/// Applies an amplitude gain, given as a function of cycles a sample in [-0.5, 0.5).
[[nodiscard]] Signal filtered(const Signal& x, const std::function<double(double)>& gain);

/// Integer types put the noise at a tenth of full scale.
[[nodiscard]] std::vector<std::byte> encode(const Signal& x, SampleFormat format = {});

/// cf32 at kRateHz, with rates up to `widest_units` bins a frame either way.
[[nodiscard]] Search search_of(std::int64_t fft_size, double widest_units = 0);
[[nodiscard]] ChirpSearch& chirp_of(Search& search);

[[nodiscard]] Findings scan(const Search& search, const Backend& backend, const Signal& x);
/// The same in pieces of under `largest` bytes, of which half are drained.
[[nodiscard]] Findings scan_in_pieces(const Search& search, const Backend& backend, const Signal& x,
                                      std::size_t largest);

[[nodiscard]] std::vector<Detection> reports_in(const Findings& findings);
/// The strongest report of each track, in order of time.
[[nodiscard]] std::vector<Detection> tracks_in(const Findings& findings);
[[nodiscard]] const ChirpEstimate& estimate_of(const Detection& detection);

/// Expects the span to a frame, the frequency to a bin and the rate to two bins a frame.
void expect_is(const Detection& detection, const Chirp& chirp, std::int64_t frame_samples);

}  // namespace chirpd::dsp::test
