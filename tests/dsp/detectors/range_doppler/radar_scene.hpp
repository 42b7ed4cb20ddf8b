#pragma once

#include <complex>
#include <cstddef>
#include <span>
#include <vector>

#include "dsp/detector.hpp"

// Radar scenes from their physics, against noise of unit power at 5 MS/s.
namespace chirpd::dsp::test {

inline constexpr double kLightMS = 299'792'458;

/// 77 GHz, 20 MHz/µs and 100 µs from pulse to pulse, or as long as a pulse takes, as cf32, with a
/// pfa of 1e-9.
[[nodiscard]] Search fmcw_search(int pulses = 64, int samples = 256, int channels = 1);
/// The same at 3 GHz, with a sweep of 100 samples.
[[nodiscard]] Search pulsed_search(int pulses = 32, int samples = 500, int channels = 1,
                                   double bandwidth_hz = 4e6);
[[nodiscard]] RangeDopplerSearch& radar_of(Search& search);
/// With a channel for each place.
[[nodiscard]] Search with_antennas(Search search, const std::vector<Antenna>& places,
                                   int transmitters = 1);
/// `count` places along X, half a wavelength apart.
[[nodiscard]] std::vector<Antenna> line_of(int count);

/// In cells: the range is a bin of the beat, or a delay in samples, and the velocity a Doppler bin.
struct Target {
  double range = 0;
  double velocity = 0;     ///< Positive going away.
  double snr_db = 0;       ///< In each channel, after an ideal matched filter.
  double azimuth_deg = 0;  ///< These count only where the search lists its antennas.
  double elevation_deg = 0;
};

/// Values as [frame][pulse][sample][channel].
using Echoes = std::vector<std::complex<float>>;

[[nodiscard]] Echoes noise_frames(const Search& search, int frames, unsigned seed = 1);
/// Gives each run of `group` channels a source of noise in common, which has `share` of their power
/// and a phase of its own in each.
void share_noise(Echoes& x, const Search& search, float share, int group);
/// To every frame.
void add(Echoes& x, const Search& search, const Target& target);
/// Scatterers in each of a pulsed radar's range cells from `first` to before `end`, drawn afresh
/// for each frame. Their velocities are Gaussian, in Doppler bins. `snr_db` is each cell's, as a
/// Target's.
struct ClutterPatch {
  int first = 0;
  int end = 0;
  double velocity = 0;
  double spread = 0;
  double snr_db = 0;
};
void add_clutter(Echoes& x, const Search& search, const ClutterPatch& patch);
/// Another radar's sweep, for `length` samples at a random place in about `share` of the pulses.
/// Returns how many instants it covers.
std::uint64_t add_bursts(Echoes& x, const Search& search, double share, int length,
                         float amplitude);
[[nodiscard]] Echoes scene_of(const Search& search, const std::vector<Target>& targets,
                              int frames = 1);

/// In the search's format and layout. Integer types put the noise at a tenth of full scale.
[[nodiscard]] std::vector<std::byte> stored(const Echoes& x, const Search& search);

[[nodiscard]] Findings search_bytes(const Search& search, const Backend& backend,
                                    std::span<const std::byte> bytes);
/// By frame, and then by range.
[[nodiscard]] std::vector<Detection> targets_in(const Findings& findings);
[[nodiscard]] std::vector<Detection> detect(const Search& search, const Backend& backend,
                                            const Echoes& x);
[[nodiscard]] const TargetEstimate& target_of(const Detection& detection);

/// Expects these targets in order of range, each to a quarter of a cell, and nothing else.
void expect_are(const std::vector<Detection>& found, const Search& search,
                const std::vector<Target>& targets, double range_cells = 0.25);

}  // namespace chirpd::dsp::test
