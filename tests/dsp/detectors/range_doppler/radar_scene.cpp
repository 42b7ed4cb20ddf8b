#include "tests/dsp/detectors/range_doppler/radar_scene.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

constexpr double kPi = std::numbers::pi;

const RangeDopplerSearch& shape_of(const Search& search) {
  return std::get<RangeDopplerSearch>(search.detector);
}

double cell_m(const Search& search) {
  const RangeDopplerSearch& radar = shape_of(search);
  const double rate_hz = search.input.sample_rate_hz;
  return radar.waveform
             ? kLightMS / (2 * rate_hz)
             : kLightMS * rate_hz / (2 * std::abs(*radar.slope_hz_s) * radar.pulse_samples);
}

double bin_m_s(const Search& search) {
  const RangeDopplerSearch& radar = shape_of(search);
  return kLightMS / (2 * search.input.center_freq_hz * radar.pulse_period_s * radar.pulses);
}

/// One pulse of a target at rest, with an energy of 1 if all of it is there.
Echoes pulse_of(const Search& search, double range_m) {
  const RangeDopplerSearch& radar = shape_of(search);
  const double rate_hz = search.input.sample_rate_hz;
  const double delay_s = 2 * range_m / kLightMS;
  Echoes pulse(radar.pulse_samples);
  for (int n = 0; n < radar.pulse_samples; ++n) {
    if (radar.slope_hz_s) {
      pulse[n] = std::polar(1 / std::sqrt(radar.pulse_samples),
                            2 * kPi * *radar.slope_hz_s * delay_s * n / rate_hz);
    } else if (const auto* lfm = std::get_if<Lfm>(&*radar.waveform)) {
      const double time_s = (n + 1e-6) / rate_hz - delay_s - lfm->duration_s / 2;
      if (std::abs(time_s) > lfm->duration_s / 2) continue;
      pulse[n] = std::polar(1 / std::sqrt(lfm->duration_s * rate_hz),
                            kPi * lfm->bandwidth_hz / lfm->duration_s * time_s * time_s);
    } else {
      const Echoes& code = std::get<RecordedWaveform>(*radar.waveform).samples;
      const std::int64_t chip = n - std::llround(delay_s * rate_hz);
      if (chip < 0 || chip >= std::ssize(code)) continue;
      pulse[n] = code[chip] / std::sqrt(static_cast<float>(code.size()));
    }
  }
  return pulse;
}

/// The values of one transmitter's chirp in the order in which they are stored.
Echoes chirp_of(const std::complex<float>* first, const Search& search) {
  const RangeDopplerSearch& radar = shape_of(search);
  const int receivers = search.input.channels / radar.transmitters;
  const bool by_receiver =
      radar.layout == PulseLayout::planar || radar.layout == PulseLayout::dca1000_two_lane;
  Echoes chirp(static_cast<std::size_t>(receivers) * radar.pulse_samples);
  for (int n = 0; n < radar.pulse_samples; ++n) {
    for (int receiver = 0; receiver < receivers; ++receiver) {
      const auto value = first[n * search.input.channels + receiver];
      chirp[by_receiver ? receiver * radar.pulse_samples + n : n * receivers + receiver] =
          search.input.swap_iq ? std::complex(value.imag(), value.real()) : value;
    }
  }
  const int lanes = radar.layout == PulseLayout::dca1000_two_lane    ? 2
                    : radar.layout == PulseLayout::dca1000_four_lane ? 4
                                                                     : 0;
  if (lanes == 0 || !search.input.format.complex) return chirp;
  Echoes words;
  for (auto group = chirp.begin(); group != chirp.end(); group += lanes) {
    for (int i = 0; i < lanes; i += 2) words.emplace_back(group[i].real(), group[i + 1].real());
    for (int i = 0; i < lanes; i += 2) words.emplace_back(group[i].imag(), group[i + 1].imag());
  }
  return words;
}

}  // namespace

Search fmcw_search(int pulses, int samples, int channels) {
  Search search;
  search.input = {
      .format = {}, .sample_rate_hz = 5e6, .center_freq_hz = 77e9, .channels = channels};
  search.threshold = {Threshold::Kind::pfa, 1e-9};
  search.reporting.max_events_per_s = 1e9;
  search.detector = RangeDopplerSearch{.pulses = pulses,
                                       .pulse_samples = samples,
                                       .pulse_period_s = std::max(100e-6, samples / 5e6),
                                       .slope_hz_s = 20e12};
  return search;
}

Search pulsed_search(int pulses, int samples, int channels, double bandwidth_hz) {
  Search search = fmcw_search(pulses, samples, channels);
  search.input.center_freq_hz = 3e9;
  radar_of(search).slope_hz_s.reset();
  radar_of(search).waveform = Lfm{bandwidth_hz, 20e-6};
  return search;
}

RangeDopplerSearch& radar_of(Search& search) {
  return std::get<RangeDopplerSearch>(search.detector);
}

Search with_antennas(Search search, const std::vector<Antenna>& places, int transmitters) {
  search.input.channels = static_cast<int>(places.size());
  radar_of(search).antennas = Antennas{.places = places};
  radar_of(search).transmitters = transmitters;
  return search;
}

std::vector<Antenna> line_of(int count) {
  std::vector<Antenna> places(count);
  for (int i = 0; i < count; ++i) places[i].x = i;
  return places;
}

Echoes noise_frames(const Search& search, int frames, unsigned seed) {
  // Rayleigh amplitudes and uniform phases, from tables: the tests need many millions of values.
  static const auto tables = [] {
    std::pair<std::vector<float>, Echoes> made;
    for (int i = 0; i < 1 << 16; ++i) {
      made.first.push_back(static_cast<float>(std::sqrt(-std::log((i + 0.5) / (1 << 16)))));
      made.second.emplace_back(std::polar(1.0, 2 * kPi * i / (1 << 16)));
    }
    return made;
  }();
  std::mt19937 random(seed_in_this_round(seed));
  Echoes x(frames * shape_of(search).frame_samples() * search.input.channels);
  for (auto& value : x) {
    const auto bits = random();
    value = tables.first[bits >> 16] * tables.second[bits & 0xFFFF];
  }
  return x;
}

void share_noise(Echoes& x, const Search& search, float share, int group) {
  const std::size_t channels = search.input.channels;
  const Echoes common = noise_frames(
      search, static_cast<int>(x.size() / channels / shape_of(search).frame_samples()), 2);
  Echoes gains;
  for (std::size_t channel = 0; channel < channels; ++channel)
    gains.push_back(std::polar(std::sqrt(share), static_cast<float>(channel * channel)));
  for (std::size_t i = 0; i < x.size(); ++i)
    x[i] = std::sqrt(1 - share) * x[i] + gains[i % channels] * common[i - i % group];
}

void add(Echoes& x, const Search& search, const Target& target) {
  const RangeDopplerSearch& radar = shape_of(search);
  const Echoes pulse = pulse_of(search, target.range * cell_m(search));
  const std::size_t channels = search.input.channels;
  const double amplitude = std::sqrt(std::pow(10, target.snr_db / 10) / radar.pulses);
  // A beat gains the phase of the longer path, and an echo loses it.
  const double step = (radar.slope_hz_s ? 4 : -4) * kPi * search.input.center_freq_hz / kLightMS *
                      target.velocity * bin_m_s(search) * radar.pulse_period_s;
  const auto phase_at = [&](std::size_t channel) {
    if (!radar.antennas) return target.range * static_cast<double>(channel);
    const Antenna place = radar.antennas->places.at(channel);
    const double azimuth = target.azimuth_deg * kPi / 180;
    const double elevation = target.elevation_deg * kPi / 180;
    const std::size_t turn = channel * radar.transmitters / channels;
    return step * static_cast<double>(turn) / radar.transmitters +
           kPi *
               (place.x * std::sin(azimuth) * std::cos(elevation) + place.z * std::sin(elevation));
  };
  for (std::size_t p = 0; p < x.size() / (channels * pulse.size()); ++p) {
    for (std::size_t channel = 0; channel < channels; ++channel) {
      const std::complex<float> phasor(
          std::polar(amplitude, step * static_cast<double>(p) + phase_at(channel)));
      std::complex<float>* to = &x[p * pulse.size() * channels + channel];
      for (std::size_t n = 0; n < pulse.size(); ++n) to[n * channels] += pulse[n] * phasor;
    }
  }
}

void add_clutter(Echoes& x, const Search& search, const ClutterPatch& patch) {
  constexpr double kStep = 0.25;  // Between velocities, in deviations.
  const RangeDopplerSearch& radar = shape_of(search);
  const Echoes pulse = pulse_of(search, 0);
  const int length = static_cast<int>(
      std::ranges::count_if(pulse, [](std::complex<float> value) { return value != 0.0F; }));
  const double amplitude =
      std::sqrt(std::pow(10, patch.snr_db / 10) / radar.pulses * kStep / std::sqrt(2 * kPi) / 2);
  std::mt19937 random(seed_in_this_round(100 + patch.first));
  std::normal_distribution<double> normal;
  for (std::size_t frame = 0; frame < x.size(); frame += radar.frame_samples()) {
    for (int cell = patch.first; cell < patch.end; ++cell) {
      Echoes echo(radar.pulses);
      for (int i = -20; i <= 20; ++i) {
        const double bins = patch.velocity + patch.spread * kStep * i;
        const double size = amplitude * std::exp(-std::pow(kStep * i, 2) / 4);
        const std::complex<double> step = std::polar(1.0, -2 * kPi * bins / radar.pulses);
        std::complex<double> phasor{size * normal(random), size * normal(random)};
        for (auto& value : echo) value += std::complex<float>(phasor *= step);
      }
      for (int p = 0; p < radar.pulses; ++p) {
        for (int n = 0; n < std::min(length, radar.pulse_samples - cell); ++n)
          x[frame + p * radar.pulse_samples + cell + n] += echo[p] * pulse[n];
      }
    }
  }
}

std::uint64_t add_bursts(Echoes& x, const Search& search, double share, int length,
                         float amplitude) {
  const int samples = shape_of(search).pulse_samples;
  const int channels = search.input.channels;
  std::mt19937 random(seed_in_this_round(3));
  std::uniform_real_distribution<double> uniform;
  std::uint64_t instants = 0;
  for (std::size_t pulse = 0; pulse < x.size() / channels; pulse += samples) {
    if (uniform(random) >= share) continue;
    const std::size_t first = pulse + random() % (samples - length + 1);
    const double phase = 2 * kPi * uniform(random);
    for (int n = 0; n < length; ++n, ++instants) {
      for (int channel = 0; channel < channels; ++channel) {
        x[(first + n) * channels + channel] += std::polar(
            amplitude, static_cast<float>(phase + kPi * n * (n - length) / length + 1.3 * channel));
      }
    }
  }
  return instants;
}

Echoes scene_of(const Search& search, const std::vector<Target>& targets, int frames) {
  Echoes x = noise_frames(search, frames);
  for (const Target& target : targets) add(x, search, target);
  return x;
}

std::vector<std::byte> stored(const Echoes& x, const Search& search) {
  const RangeDopplerSearch& radar = shape_of(search);
  const std::size_t channels = search.input.channels;
  Signal values;
  for (std::size_t pulse = 0; pulse < x.size(); pulse += channels * radar.pulse_samples) {
    for (std::size_t first = 0; first < channels; first += channels / radar.transmitters) {
      const Echoes chirp = chirp_of(&x[pulse + first], search);
      values.insert(values.end(), chirp.begin(), chirp.end());
    }
  }
  return encode(values, search.input.format);
}

Findings search_bytes(const Search& search, const Backend& backend,
                      std::span<const std::byte> bytes) {
  const auto detector = make_detector(search, backend);
  Findings findings;
  detector->push(bytes, findings);
  detector->finish(findings);
  return findings;
}

std::vector<Detection> targets_in(const Findings& findings) {
  std::vector<Detection> found = reports_in(findings);
  std::ranges::stable_sort(found, {}, [](const Detection& detection) {
    return std::pair(detection.sample, target_of(detection).range_m);
  });
  return found;
}

std::vector<Detection> detect(const Search& search, const Backend& backend, const Echoes& x) {
  const RangeDopplerSearch& radar = shape_of(search);
  const bool plain = search.input.format == SampleFormat{} && !search.input.swap_iq &&
                     radar.layout == PulseLayout::interleaved && radar.transmitters == 1;
  return targets_in(plain ? search_bytes(search, backend, std::as_bytes(std::span(x)))
                          : search_bytes(search, backend, stored(x, search)));
}

const TargetEstimate& target_of(const Detection& detection) {
  return std::get<TargetEstimate>(detection.estimate);
}

void expect_are(const std::vector<Detection>& found, const Search& search,
                const std::vector<Target>& targets, double range_cells) {
  testing::Message seen;
  for (const Detection& detection : found) {
    seen << " (" << target_of(detection).range_m / cell_m(search) << ", "
         << target_of(detection).velocity_m_s / bin_m_s(search) << ", " << detection.snr_db
         << " dB)";
  }
  ASSERT_EQ(found.size(), targets.size()) << seen;
  for (std::size_t i = 0; i < found.size(); ++i) {
    const TargetEstimate& estimate = target_of(found[i]);
    EXPECT_NEAR(estimate.range_m / cell_m(search), targets[i].range, range_cells) << seen;
    EXPECT_NEAR(estimate.velocity_m_s / bin_m_s(search), targets[i].velocity, 0.25) << seen;
  }
}

}  // namespace chirpd::dsp::test
