#include "dsp/detectors/range_doppler/settings_check.hpp"

#include <fmt/core.h>

#include <cmath>

#include "dsp/core/errors.hpp"

namespace chirpd::dsp::radar {
namespace {

constexpr double kShortestPeriodS = 1e-12;

constexpr double kLeastSlopeHzS = 1e-6;

/// Over all channels. These keep an index within a pulse, or within a map, in 32 bits.
constexpr double kMaxPulseValues = 1 << 28;
constexpr double kMaxFrameSamples = 1 << 29;

void check_shape(const RangeDopplerSearch& radar, const Input& input) {
  if (1.0 * radar.pulse_samples * input.channels > kMaxPulseValues) {
    throw SettingError(
        "channels",
        fmt::format("is {}, and pulses of {} samples allow at most {:.0f}", input.channels,
                    radar.pulse_samples, std::floor(kMaxPulseValues / radar.pulse_samples)));
  }
  if (static_cast<double>(radar.frame_samples()) > kMaxFrameSamples) {
    throw SettingError("pulses", fmt::format("is {}, and pulses of {} samples allow at most {:.0f}",
                                             radar.pulses, radar.pulse_samples,
                                             std::floor(kMaxFrameSamples / radar.pulse_samples)));
  }
  const int least = radar.clutter == Clutter::none ? 1 : radar.clutter == Clutter::mti3 ? 3 : 2;
  if (radar.pulses < least) {
    throw SettingError(
        "clutter",
        fmt::format("needs at least {} pulses in a frame, and pulses is {}", least, radar.pulses));
  }
}

void check_timing(const RangeDopplerSearch& radar) {
  if (radar.pulse_period_s < kShortestPeriodS) {
    throw SettingError("pulse-period", fmt::format("is {:g} s, and must be at least {:g}",
                                                   radar.pulse_period_s, kShortestPeriodS));
  }
  if (!radar.frame_period_s) return;

  const double busy_s = radar.pulses * radar.pulse_period_s;
  if (*radar.frame_period_s < busy_s * (1 - 1e-6)) {
    throw SettingError("frame-period",
                       fmt::format("is {:g} s, and must be at least the {:g} s that {} pulses take",
                                   *radar.frame_period_s, busy_s, radar.pulses));
  }
}

void check_transmission(const RangeDopplerSearch& radar, const Input& input) {
  if (radar.slope_hz_s.has_value() == radar.waveform.has_value()) {
    throw SettingError("slope",
                       "or waveform must be set, and not both: slope for FMCW beat "
                       "signals, waveform for a pulsed radar");
  }
  if (radar.waveform) {
    if (input.format.complex) return;
    throw SettingError("waveform", fmt::format("needs complex samples to tell approaching from "
                                               "receding, and {} is real",
                                               to_string(input.format)));
  }
  if (std::abs(*radar.slope_hz_s) < kLeastSlopeHzS) {
    throw SettingError("slope",
                       fmt::format("is {:g} Hz/s, and must be at least {:g}, of either sign",
                                   *radar.slope_hz_s, kLeastSlopeHzS));
  }
  if (radar.taper != Window::rect) {
    throw SettingError("taper", "shapes a pulsed radar's waveform. With slope, set window");
  }
}

void check_pulse_length(const RangeDopplerSearch& radar, const Input& input) {
  // Rates and periods are often given as round figures.
  constexpr double kRounding = 1.05;
  const double pulse_s = radar.pulse_samples / input.sample_rate_hz;
  if (pulse_s <= radar.pulse_period_s * kRounding) return;
  throw SettingError(
      "pulse-period",
      fmt::format("is {:g} s, but a pulse of {} samples at {:g} S/s lasts {:g} s. "
                  "Check it, pulse-samples and sample-rate",
                  radar.pulse_period_s, radar.pulse_samples, input.sample_rate_hz, pulse_s));
}

void check_layout(const RangeDopplerSearch& radar, const Input& input) {
  if (input.channels % radar.transmitters != 0) {
    throw SettingError("transmitters",
                       fmt::format("is {}, which does not divide the {} channels. Set channels to "
                                   "transmitters times receivers",
                                   radar.transmitters, input.channels));
  }
  const int receivers = input.channels / radar.transmitters;
  if (radar.layout == PulseLayout::dca1000_four_lane && receivers != 4) {
    throw SettingError("channels",
                       fmt::format("is {}, but four-lane data holds four lanes for each "
                                   "transmitter, in use or not. Set it to {}",
                                   input.channels, 4 * radar.transmitters));
  }
  if (radar.layout == PulseLayout::dca1000_two_lane && input.format.complex &&
      receivers * radar.pulse_samples % 2 != 0) {
    throw SettingError("layout", fmt::format("stores samples in pairs, and a chirp of {} samples "
                                             "from {} receivers has one left over",
                                             radar.pulse_samples, receivers));
  }
}

void check_cfar(const RangeDopplerSearch& radar) {
  if (!radar.train) return;
  if (radar.train == CfarCells{}) throw SettingError("train", "must be at least 1 along one axis");
  if ((radar.cfar == Cfar::go || radar.cfar == Cfar::so) && radar.train->range == 0) {
    throw SettingError("cfar",
                       "compares nearer cells with farther ones when it is go or so, and "
                       "train has none along range");
  }
}

}  // namespace

void check_carrier(double center_freq_hz) {
  if (center_freq_hz >= 1) return;
  throw SettingError("center-freq", fmt::format("is {:g}, and a radar needs its carrier, of 1 Hz "
                                                "or more, to turn Doppler into velocity",
                                                center_freq_hz));
}

void check_settings(const Search& search) {
  const auto& radar = std::get<RangeDopplerSearch>(search.detector);
  check_shape(radar, search.input);
  check_timing(radar);
  check_transmission(radar, search.input);
  check_layout(radar, search.input);
  check_cfar(radar);
  check_carrier(search.input.center_freq_hz);
  check_pulse_length(radar, search.input);
  if (!search.ignore.empty()) {
    throw SettingError("ignore", "lists frequencies, and a radar's targets have none");
  }
  if (search.reporting.min_chirp_rate_hz_s) {
    throw SettingError("min-chirp-rate", "cannot apply: a radar's targets have no chirp rate");
  }
}

}  // namespace chirpd::dsp::radar
