#include "tools/synth/radar_scene.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "dsp/core/errors.hpp"
#include "dsp/core/memory.hpp"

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

dsp::Antennas antennas_in_line(int count) {
  dsp::Antennas line;
  for (int x = 0; x < count; ++x) line.places.push_back({static_cast<double>(x), 0});
  return line;
}

Target Target::at(double time_s) const {
  const double along_m = range_m + velocity_m_s * time_s;
  const double across_m = across_m_s * time_s;
  Target later = *this;
  later.range_m = std::hypot(along_m, across_m);
  if (later.range_m == 0) return later;
  later.velocity_m_s = (velocity_m_s * along_m + across_m_s * across_m) / later.range_m;
  later.across_m_s = across_m_s * range_m / later.range_m;
  const double level_m = std::abs(along_m) * std::cos(elevation_deg * pi / 180);
  const double height_m = std::abs(along_m) * std::sin(elevation_deg * pi / 180);
  later.azimuth_deg += std::atan2(across_m, level_m) * 180 / pi;
  later.elevation_deg = std::atan2(height_m, std::hypot(level_m, across_m)) * 180 / pi;
  return later;
}

RadarEchoes::RadarEchoes(RadarScene scene, const dsp::Input& input)
    : scene_(std::move(scene)), input_(input), parts_(input.format.complex ? 2 : 1) {
  check(scene_.radar, input);
  if (scene_.radar.waveform)
    waveform_ = unit_power_samples(*scene_.radar.waveform, input.sample_rate_hz);
  antennas_ = dsp::radar::channel_antennas(scene_.radar, input.channels);
  while (std::ssize(antennas_) < input.channels)
    antennas_.push_back({{static_cast<double>(antennas_.size()), 0}, 1});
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
  const auto samples = static_cast<std::size_t>(radar.pulse_samples);
  rendered_ = pulse;
  pulse_.assign(
      static_cast<std::size_t>(std::int64_t{radar.pulse_samples} * input_.channels * parts_), 0);
  for (int turn = 0; turn < radar.transmitters; ++turn) {
    const double pulses =
        static_cast<double>(pulse % radar.pulses) + static_cast<double>(turn) / radar.transmitters;
    const double start_s =
        static_cast<double>(frame) * radar.frame_s() + pulses * radar.pulse_period_s;
    sum_.assign(receivers * samples, 0);
    for (const Target& first : scene_.targets) {
      const Target target = first.at(start_s);
      const Samples clean = radar.waveform ? echo(target) : beat(target);
      for (int receiver = 0; receiver < receivers; ++receiver) {
        const auto& [place, correction] = antennas_[turn * receivers + receiver];
        if (correction == 0.0) continue;
        // The channel has the error that the radar's calibration would put right.
        const auto gain = std::pow(10, target.snr_db / 20) / correction *
                          dsp::radar::steering(place, target.azimuth_deg, target.elevation_deg);
        for (std::size_t n = 0; n < samples; ++n) sum_[receiver * samples + n] += gain * clean[n];
      }
    }
    for (int receiver = 0; receiver < receivers; ++receiver) {
      for (int n = 0; n < radar.pulse_samples; ++n) {
        const auto value = sum_[receiver * samples + n];
        for (int part = 0; part < parts_; ++part) {
          const bool quadrature = parts_ == 2 && (part == 1) != input_.swap_iq;
          pulse_[static_cast<std::size_t>(position(turn * receivers + receiver, n, part))] =
              quadrature ? value.imag() : value.real();
        }
      }
    }
  }
}

RadarEchoes::Samples RadarEchoes::beat(const Target& target) const {
  const int samples = scene_.radar.pulse_samples;
  // The ramp passes the centre frequency in the middle of its samples.
  const double hz_a_sample = scene_.radar.slope_hz_s.value() / input_.sample_rate_hz;
  const double s_a_sample = 2 * target.velocity_m_s / input_.sample_rate_hz / kLightSpeed;
  // The phase is quadratic, so two products give the next sample. Their errors grow, hence runs.
  constexpr int kRun = 256;
  const auto bend = phasor(2 * hz_a_sample * s_a_sample);
  Samples clean(static_cast<std::size_t>(samples));
  for (int first = 0; first < samples; first += kRun) {
    const double ramp_hz = input_.center_freq_hz + hz_a_sample * (first - samples / 2.0);
    const double delay_s = 2 * target.range_m / kLightSpeed + s_a_sample * first;
    auto value = phasor(ramp_hz * delay_s);
    auto step = phasor(ramp_hz * s_a_sample + hz_a_sample * (delay_s + s_a_sample));
    for (int n = first; n < std::min(first + kRun, samples); ++n, value *= step, step *= bend)
      clean[static_cast<std::size_t>(n)] = value;
  }
  return clean;
}

RadarEchoes::Samples RadarEchoes::echo(const Target& target) const {
  const std::int64_t samples = scene_.radar.pulse_samples;
  Samples clean(static_cast<std::size_t>(samples));
  const double delay = 2 * target.range_m / kLightSpeed * input_.sample_rate_hz;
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
        target.range_m + target.velocity_m_s * static_cast<double>(n) / input_.sample_rate_hz;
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
