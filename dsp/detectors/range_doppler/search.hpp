#pragma once

#include <complex>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "dsp/core/cadence.hpp"
#include "dsp/core/waveform.hpp"
#include "dsp/core/window.hpp"

namespace chirpd::dsp {

struct DetectorKind;

inline constexpr int kMaxCfarCells = 64;  ///< Guard or training cells a side.
inline constexpr int kMaxAntennas = 256;

struct TargetEstimate {
  std::int64_t frame = 0;  ///< From 0 at the origin. Frames that were lost count too.
  double range_m = 0;
  double velocity_m_s = 0;  ///< Positive going away.
  // Where the antennas differ in X: azimuth, x and y. Where they differ in Z: elevation and z.
  std::optional<double> azimuth_deg{};    ///< From straight ahead, towards x.
  std::optional<double> elevation_deg{};  ///< Towards z.
  std::optional<double> x_m{};            ///< Along the antennas' X.
  std::optional<double> y_m{};            ///< Straight ahead.
  std::optional<double> z_m{};            ///< Along their Z.
  friend bool operator==(const TargetEstimate&, const TargetEstimate&) = default;
};

enum class Cfar : std::uint8_t { ca, go, so, os };
enum class Clutter : std::uint8_t { none, mean, mti2, mti3 };

/// How the values of one pulse are stored. A DCA1000 pulse is each transmitter's chirp in turn.
enum class PulseLayout : std::uint8_t {
  interleaved,        ///< Sample, then channel.
  planar,             ///< Channel, then sample.
  dca1000_two_lane,   ///< Receiver, then sample; complex samples go in pairs, as I I Q Q.
  dca1000_four_lane,  ///< Sample, then four lanes of I and four of Q; a receiver is a lane.
};

struct CfarCells {
  int range = 0;
  int doppler = 0;
  friend bool operator==(const CfarCells&, const CfarCells&) = default;
};

/// In half wavelengths. An echo has the phase π(x sin(azimuth) cos(elevation) + z sin(elevation)).
struct Antenna {
  double x = 0;
  double z = 0;
  friend bool operator==(const Antenna&, const Antenna&) = default;
};

/// Has one of the two.
struct Antennas {
  std::string board{};
  std::vector<Antenna> places{};  ///< One for each channel.
  friend bool operator==(const Antennas&, const Antennas&) = default;
};

/// The values that are reported, with both ends.
struct TargetGate {
  double min = 0;
  double max = 0;
  friend bool operator==(const TargetGate&, const TargetGate&) = default;
};

/// Has exactly one of `slope_hz_s` and `waveform`.
struct RangeDopplerSearch {
  int pulses = 0;
  int pulse_samples = 0;
  double pulse_period_s = 0;               ///< Between one transmitter's pulses.
  std::optional<double> frame_period_s{};  ///< Empty is pulses times pulse_period_s.
  std::optional<double> slope_hz_s{};      ///< FMCW beat signals.
  std::optional<Waveform> waveform{};      ///< Pulsed.
  Window window = Window::hann;            ///< Across pulses, and for FMCW along each one too.
  Window taper = Window::rect;             ///< On a pulsed radar's waveform.
  PulseLayout layout = PulseLayout::interleaved;
  int transmitters = 1;  ///< That take turns. Input::channels counts every pair with a receiver.
  std::optional<Cfar> cfar{};  ///< Empty suits the training cells.
  CfarCells guard{2, 2};
  /// Empty suits the radar. Where that is along range alone, there is no guard along Doppler.
  std::optional<CfarCells> train{};
  Clutter clutter = Clutter::none;
  bool blanking = true;     ///< Of other radars' bursts.
  double range_bias_m = 0;  ///< The radar's own delay, which is taken from every range.
  std::optional<TargetGate> ranges_m{};
  std::optional<TargetGate> velocities_m_s{};

  std::optional<Antennas> antennas{};  ///< The rest count only with these.
  /// For each turn, a mask of the board's transmitters that fire. Empty is the board's usual order.
  std::optional<std::vector<unsigned>> firing_order{};
  std::optional<std::vector<int>> receivers{};  ///< Those that are on, from 1. Empty is all.
  /// What each channel is multiplied by. Empty is 1, or -1 where a board inverts a receiver.
  std::optional<std::vector<std::complex<double>>> calibration{};
  bool unfold = true;  ///< Velocities, by the phase between the transmitters' turns.

  [[nodiscard]] std::int64_t frame_samples() const { return std::int64_t{pulses} * pulse_samples; }
  [[nodiscard]] double frame_s() const { return frame_period_s.value_or(pulses * pulse_period_s); }
  [[nodiscard]] Cadence cadence() const {
    return {pulses, pulse_samples, pulse_period_s, frame_s()};
  }

  using Estimate = TargetEstimate;
  [[nodiscard]] static DetectorKind kind();

  friend bool operator==(const RangeDopplerSearch&, const RangeDopplerSearch&) = default;
};

}  // namespace chirpd::dsp
