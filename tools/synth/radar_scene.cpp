#include "tools/synth/radar_scene.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "dsp/core/errors.hpp"
#include "dsp/core/memory.hpp"
#include "dsp/detectors/range_doppler/antennas.hpp"

namespace chirpd::synth {
namespace {

using dsp::PulseLayout;
using std::numbers::pi;

constexpr double kLightSpeed = 299'792'458;
constexpr int kLanes = 4;
constexpr int kHalfTaps = 16;

std::complex<double> phasor(double turns) {
  return std::polar(1.0, 2 * pi * (turns - std::floor(turns)));
}

/// A sinc under a Hann window, which delays by a part of a sample.
double interpolator(double samples) {
  if (samples == 0) return 1;
  return std::sin(pi * samples) / (pi * samples) *
         std::pow(std::cos(pi * samples / (2 * kHalfTaps)), 2);
}

void check(const dsp::RangeDopplerSearch& radar, const dsp::Input& input) {
  if (input.channels % radar.transmitters != 0) {
    throw dsp::SettingError("transmitters", fmt::format("is {}, which does not divide {} channels",
                                                        radar.transmitters, input.channels));
  }
  if (std::int64_t{radar.pulse_samples} * input.channels > kMaxPulseValues) {
    throw dsp::SettingError(
        "pulse-samples",
        fmt::format("times channels may be {} at most in a made scene", kMaxPulseValues));
  }
  if (radar.layout == PulseLayout::dca1000_two_lane && input.format.complex &&
      input.channels / radar.transmitters * radar.pulse_samples % 2 != 0) {
    throw dsp::SettingError("pulse-samples",
                            "times the receivers must be even, since two lanes store pairs");
  }
  if (radar.layout == PulseLayout::dca1000_four_lane &&
      input.channels != kLanes * radar.transmitters) {
    throw dsp::SettingError("channels",
                            "must be 4 for each transmitter, since four lanes are stored");
  }
  if (!(input.center_freq_hz > 0)) {
    throw dsp::SettingError("center-freq",
                            "must be the radar's carrier, which gives a velocity its phase");
  }
}

}  // namespace

std::vector<std::complex<float>> unit_power_samples(const dsp::Waveform& waveform,
                                                    double sample_rate_hz) {
  std::vector<std::complex<float>> samples = dsp::allocating_for(
      "waveform", [&] { return dsp::waveform_samples(waveform, sample_rate_hz); });
  for (auto& sample : samples) sample *= std::sqrt(static_cast<float>(samples.size()));
  return samples;
}

RadarEchoes::RadarEchoes(RadarScene scene, const dsp::Input& input)
    : scene_(std::move(scene)), input_(input), parts_(input.format.complex ? 2 : 1) {
  check(scene_.radar, input);
  if (scene_.radar.waveform)
    waveform_ = unit_power_samples(*scene_.radar.waveform, input.sample_rate_hz);
  auto antennas = dsp::radar::channel_antennas(scene_.radar, input.channels);
  while (std::ssize(antennas) < input.channels)
    antennas.push_back({{static_cast<double>(antennas.size()), 0}, 1});
  for (const Target& target : scene_.targets) {
    for (const auto& [place, gain] : antennas) {
      const auto phase = dsp::radar::steering(place, target.azimuth_deg, target.elevation_deg);
      gains_.push_back(gain == 0.0 ? 0 : std::pow(10, target.snr_db / 20) * phase / gain);
    }
  }
}

std::span<const double> RadarEchoes::components(std::int64_t sample) {
  const int samples = scene_.radar.pulse_samples;
  if (sample / samples != rendered_) render_pulse(sample / samples);
  const auto size = static_cast<std::size_t>(input_.channels) * static_cast<std::size_t>(parts_);
  return std::span(pulse_).subspan(static_cast<std::size_t>(sample % samples) * size, size);
}

void RadarEchoes::render_pulse(std::int64_t pulse) {
  const dsp::RangeDopplerSearch& radar = scene_.radar;
  const int receivers = input_.channels / radar.transmitters;
  const std::int64_t frame = pulse / radar.pulses;
  rendered_ = pulse;
  pulse_.assign(
      static_cast<std::size_t>(std::int64_t{radar.pulse_samples} * input_.channels * parts_), 0);
  for (int turn = 0; turn < radar.transmitters; ++turn) {
    const double pulses =
        static_cast<double>(pulse % radar.pulses) + static_cast<double>(turn) / radar.transmitters;
    const double start_s =
        static_cast<double>(frame) * radar.frame_s() + pulses * radar.pulse_period_s;
    for (std::int64_t index = 0; index < std::ssize(scene_.targets); ++index) {
      const Target& target = scene_.targets[static_cast<std::size_t>(index)];
      const Samples clean = radar.waveform ? echo(target, start_s) : beat(target, start_s);
      for (int channel = turn * receivers; channel < (turn + 1) * receivers; ++channel) {
        const auto gain = gains_[static_cast<std::size_t>(index * input_.channels + channel)];
        for (int n = 0; n < radar.pulse_samples; ++n) {
          const auto value = gain * clean[static_cast<std::size_t>(n)];
          for (int part = 0; part < parts_; ++part) {
            const bool quadrature = parts_ == 2 && (part == 1) != input_.swap_iq;
            pulse_[static_cast<std::size_t>(position(channel, n, part))] +=
                quadrature ? value.imag() : value.real();
          }
        }
      }
    }
  }
}

RadarEchoes::Samples RadarEchoes::beat(const Target& target, double start_s) const {
  const int samples = scene_.radar.pulse_samples;
  Samples clean;
  clean.reserve(static_cast<std::size_t>(samples));
  for (int n = 0; n < samples; ++n) {
    // The ramp passes the centre frequency in the middle of its samples.
    const double ramp_hz = input_.center_freq_hz + scene_.radar.slope_hz_s.value() *
                                                       (n - samples / 2.0) / input_.sample_rate_hz;
    const double delay_s = 2 * target.range_at(start_s + n / input_.sample_rate_hz) / kLightSpeed;
    clean.push_back(phasor(ramp_hz * delay_s));
  }
  return clean;
}

RadarEchoes::Samples RadarEchoes::echo(const Target& target, double start_s) const {
  const std::int64_t samples = scene_.radar.pulse_samples;
  Samples clean(static_cast<std::size_t>(samples));
  const double delay = 2 * target.range_at(start_s) / kLightSpeed * input_.sample_rate_hz;
  if (delay >= static_cast<double>(samples + kHalfTaps)) return clean;
  const auto whole = static_cast<std::int64_t>(delay);
  for (std::int64_t lag = whole - kHalfTaps + 1; lag <= whole + kHalfTaps; ++lag) {
    const double weight = interpolator(static_cast<double>(lag) - delay);
    const std::int64_t end = std::min(samples, lag + std::ssize(waveform_));
    for (std::int64_t n = std::max<std::int64_t>(lag, 0); n < end; ++n) {
      clean[static_cast<std::size_t>(n)] +=
          weight * std::complex<double>(waveform_[static_cast<std::size_t>(n - lag)]);
    }
  }
  for (std::size_t n = 0; n < clean.size(); ++n) {
    if (clean[n] == 0.0) continue;
    const double range_m =
        target.range_at(start_s + static_cast<double>(n) / input_.sample_rate_hz);
    clean[n] *= phasor(-2 * input_.center_freq_hz * range_m / kLightSpeed);
  }
  return clean;
}

std::int64_t RadarEchoes::position(int channel, std::int64_t sample, int part) const {
  const std::int64_t samples = scene_.radar.pulse_samples;
  const int receivers = input_.channels / scene_.radar.transmitters;
  const std::int64_t planar = channel * samples + sample;
  switch (scene_.radar.layout) {
    case PulseLayout::interleaved:
      return ((channel / receivers * samples + sample) * receivers + channel % receivers) * parts_ +
             part;
    case PulseLayout::dca1000_four_lane:
      return ((channel / kLanes * samples + sample) * parts_ + part) * kLanes + channel % kLanes;
    case PulseLayout::dca1000_two_lane:
      if (parts_ == 2) return planar / 2 * 4 + 2 * part + planar % 2;
      break;
    case PulseLayout::planar:
      break;
  }
  return planar * parts_ + part;
}

}  // namespace chirpd::synth
