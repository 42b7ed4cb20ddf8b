#pragma once

#include <complex>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/core/search.hpp"
#include "dsp/detectors/range_doppler/antennas.hpp"

namespace chirpd::synth {

/// One pulse's samples, times its channels.
inline constexpr std::int64_t kMaxPulseValues = std::int64_t{1} << 24;

/// A point that moves steadily along a straight line. Its place and velocity are those at the first
/// sample.
struct Target {
  double range_m = 0;
  double velocity_m_s = 0;  ///< Positive going away.
  double snr_db = 0;        ///< In one sample of one channel.
  /// With no antennas, the channels are a line along X, half a wavelength apart.
  double azimuth_deg = 0;
  double elevation_deg = 0;
  double across_m_s = 0;  ///< Level, across its line of sight, towards greater azimuths.

  /// The same target, as it is then.
  [[nodiscard]] Target at(double time_s) const;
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
  /// Both take the target as it is at the start of the chirp.
  [[nodiscard]] Samples beat(const Target& target) const;
  [[nodiscard]] Samples echo(const Target& target) const;

  /// `part` is 0 for the component that comes first, and 1 for the other.
  [[nodiscard]] std::int64_t position(int channel, std::int64_t sample, int part) const;

  RadarScene scene_;
  dsp::Input input_;
  int parts_;                                  ///< Components of one value.
  std::vector<std::complex<float>> waveform_;  ///< With a mean power of 1.
  std::int64_t rendered_ = -1;
  std::vector<dsp::radar::ChannelAntenna> antennas_;
  std::vector<double> pulse_;
  Samples sum_;  ///< One chirp of each receiver in turn.
};

/// Along X, half a wavelength apart.
[[nodiscard]] dsp::Antennas antennas_in_line(int count);

/// With a mean power of 1. Throws dsp::SettingError.
[[nodiscard]] std::vector<std::complex<float>> unit_power_samples(const dsp::Waveform& waveform,
                                                                  double sample_rate_hz);

}  // namespace chirpd::synth
