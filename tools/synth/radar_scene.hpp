#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/core/search.hpp"

namespace chirpd::synth {

/// One pulse's samples, times its channels.
inline constexpr std::int64_t kMaxPulseValues = std::int64_t{1} << 24;

/// A point that moves steadily along its line of sight.
struct Target {
  double range_m = 0;       ///< At the first sample.
  double velocity_m_s = 0;  ///< Positive going away.
  double snr_db = 0;        ///< In one sample of one channel.
  /// With no antennas, the channels are a line along X, half a wavelength apart.
  double azimuth_deg = 0;
  double elevation_deg = 0;

  [[nodiscard]] double range_at(double time_s) const {
    return std::abs(range_m + velocity_m_s * time_s);
  }
};

struct RadarScene {
  dsp::RangeDopplerSearch radar;
  std::vector<Target> targets{};
};

/// What a radar receives from its targets, against noise of unit power.
class RadarEchoes {
 public:
  /// Throws dsp::SettingError for a pulse that cannot be stored as the settings say.
  RadarEchoes(RadarScene scene, const dsp::Input& input);

  /// One sample's worth of components, in the order in which they are stored; valid until the next
  /// call. Samples are asked for in rising order.
  [[nodiscard]] std::span<const double> components(std::int64_t sample);

 private:
  using Samples = std::vector<std::complex<double>>;

  void render_pulse(std::int64_t pulse);
  [[nodiscard]] Samples beat(const Target& target, double start_s) const;
  [[nodiscard]] Samples echo(const Target& target, double start_s) const;

  /// `part` is 0 for the component that comes first, and 1 for the other.
  [[nodiscard]] std::int64_t position(int channel, std::int64_t sample, int part) const;

  RadarScene scene_;
  dsp::Input input_;
  int parts_;                                  ///< Components of one value.
  std::vector<std::complex<float>> waveform_;  ///< With a mean power of 1.
  std::int64_t rendered_ = -1;
  Samples gains_;  ///< [target][channel]. Each is what the radar's calibration would put right.
  std::vector<double> pulse_;
};

/// With a mean power of 1. Throws dsp::SettingError.
[[nodiscard]] std::vector<std::complex<float>> unit_power_samples(const dsp::Waveform& waveform,
                                                                  double sample_rate_hz);

}  // namespace chirpd::synth
