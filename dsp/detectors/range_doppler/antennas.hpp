#pragma once

#include <complex>
#include <string>
#include <vector>

#include "dsp/core/settings/setting.hpp"
#include "dsp/detectors/range_doppler/search.hpp"

namespace chirpd::dsp::radar {

/// `antennas` and the settings that go with it.
[[nodiscard]] SettingList antenna_settings();

struct ChannelAntenna {
  Antenna place;
  std::complex<double> gain;  ///< From the calibration. 0 for a channel that is left out.
};

/// One for each of the channels, which the transmitters must divide; none without `antennas`.
/// Throws SettingError.
[[nodiscard]] std::vector<ChannelAntenna> channel_antennas(const RangeDopplerSearch& radar,
                                                           int channels);

/// The phase that an echo has at an antenna.
[[nodiscard]] std::complex<double> steering(Antenna place, double azimuth_deg,
                                            double elevation_deg);

/// A board with its firing order, or else `as listed`.
[[nodiscard]] std::string describe_antennas(const RangeDopplerSearch& radar);

}  // namespace chirpd::dsp::radar
