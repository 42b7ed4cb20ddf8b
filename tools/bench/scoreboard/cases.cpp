#include "tools/bench/scoreboard/cases.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dsp/core/statistics.hpp"
#include "tools/synth/modulations.hpp"
#include "tools/synth/radar_scene.hpp"

namespace chirpd::bench::scoreboard {
namespace {

using synth::log_uniform;
using synth::uniform;

constexpr std::int64_t kSceneSamples = 1 << 19;
constexpr double kHannBins = 1.5;  ///< The window's equivalent noise bandwidth.

double real(std::int64_t count) { return static_cast<double>(count); }

dsp::Input receiver() { return synth::hydrogen_line({dsp::SampleFormat::Kind::floating, 32}); }

dsp::Search search_with(dsp::DetectorSearch detector) {
  dsp::Search search;
  search.input = receiver();
  search.detector = std::move(detector);
  return search;
}

double cell_threshold(const Stage& stage) { return std::pow(10, stage.plan.threshold_db / 10); }

// The chirp detector.

constexpr std::int64_t kFrame = 1024;
constexpr double kBin = 1.0 / kFrame;
constexpr double kBankBins = 48;  ///< That the fastest trial sweeps in a frame.

/// One of each kind. A signal that is spread over bins has the margin in each of them.
void fill_spectrum(Stage& stage, double most_bins) {
  auto& random = stage.random;
  const double tone = cell_threshold(stage) * kHannBins / kFrame;
  const auto frames = [&](double low, double high) {
    return log_uniform(random, low * kFrame, high * kFrame);
  };
  const auto send = [&](Transmission sent) {
    const std::int64_t ramp = std::min(kFrame, std::ssize(sent.samples)) / 8;
    sent.samples = synth::ramped(std::move(sent.samples), ramp);
    stage.place(sent);
  };
  send({"tone", synth::carrier(frames(2, 64)), tone, 0});
  const std::int64_t brief = frames(0.25, 1);
  send({"burst", synth::carrier(brief), tone * std::pow(kFrame / real(brief), 2), 2 / real(brief)});

  std::int64_t length = frames(2, 16);
  const double bins = std::min(most_bins * real(length) / kFrame, 96.0);
  const double span = uniform(random, -bins, bins) * kBin;
  send({"sweep", synth::carrier(length, span), tone, 0, span});
  length = frames(32, 96);
  const double drift = uniform(random, 2, 10) * kBin;
  send({"drifting", synth::drifting_carrier(length, drift, random), tone, drift});

  const auto packet = [&](std::string_view kind, const auto& make) {
    const std::int64_t symbol = log_uniform(random, 64, 256);
    const double width = 2 / real(symbol);
    send({kind, synth::band_limited(make(frames(4, 32), symbol), width),
          tone * width / kBin / kHannBins, width});
  };
  packet("fsk",
         [&](auto n, auto symbol) { return synth::fsk(n, symbol, 1 / real(symbol), random); });
  packet("ook", [&](auto n, auto symbol) { return synth::ook(n, symbol, random); });
  packet("qpsk", [&](auto n, auto symbol) { return synth::psk(n, symbol, 4, random); });
  packet("noise-like", [&](auto n, auto /*symbol*/) { return synth::noise(n, random); });
  if (most_bins < kBankBins) return;

  constexpr int kChirps = 4;
  const std::int64_t symbol = frames(2, 4);
  const double band = uniform(random, 64, 96) * kBin;
  Transmission lora{"lora", synth::repeated_chirps(kChirps, symbol, band), tone, 0, band};
  for (int i = 0; i < kChirps; ++i) lora.parts.push_back({i * symbol, (i + 1) * symbol});
  send(std::move(lora));
}

Case chirp_case(std::string_view name, bool has_bank) {
  const double most_hz_s = kBankBins * std::pow(receiver().sample_rate_hz * kBin, 2);
  dsp::ChirpSearch chirp{.fft_size = kFrame};
  if (has_bank) chirp.rates_hz_s = dsp::BankRange{-most_hz_s, most_hz_s, {}};
  return {name,
          search_with(chirp),
          kSceneSamples,
          {8 * kFrame, 16 * kBin, 4 * kBin, kFrame, 2 * kFrame, true},
          [has_bank](Stage& stage) {
            for (int i = 0; i < 4; ++i) fill_spectrum(stage, has_bank ? kBankBins : 2);
          }};
}

// The pulse detector.

/// The power in each sample that lifts the best co-add of a pulse to its threshold.
double coadd_threshold(const Stage& stage, std::int64_t width) {
  const auto& levels = stage.plan.pulses.value();
  const double window = real(std::clamp(width, levels.min_width, levels.max_width));
  const double ratio =
      dsp::snr_for_log_tail(std::log(stage.plan.pfa), window * stage.input.channels);
  return (ratio - 1) * std::max(1.0, window / real(width));
}

/// The stretches in which a keyed signal is on.
std::vector<Interval> marks_of(const synth::Signal& keyed) {
  std::vector<Interval> marks;
  for (std::int64_t n = 0; n < std::ssize(keyed); ++n) {
    if (keyed[n] == 0.0F) continue;
    if (marks.empty() || marks.back().end != n) marks.push_back({n, n});
    ++marks.back().end;
  }
  return marks;
}

void fill_envelope(Stage& stage) {
  auto& random = stage.random;
  const std::int64_t least = stage.plan.pulses.value().min_width;
  const auto send = [&](std::string_view kind, synth::Signal signal, double bandwidth) {
    const std::int64_t width = std::ssize(signal);
    stage.place(
        {kind, std::move(signal), coadd_threshold(stage, width), bandwidth + 2 / real(width)});
  };
  const auto width = [&](std::int64_t low) {
    return log_uniform(random, real(std::max(low, least)), 4096);
  };
  send("plain", synth::carrier(width(1)), 0);
  const double span = uniform(random, 0.02, 0.15);
  send("sweep", synth::carrier(width(64), span), span);
  send("noise-like", synth::flat_noise(width(4), 1, random), 1);
  const std::int64_t symbol = log_uniform(random, 16, 48);
  send("fsk", synth::fsk(width(512), symbol, 1 / real(symbol), random), 2 / real(symbol));
  send("qpsk", synth::psk(width(512), symbol, 4, random), 2 / real(symbol));

  // Gaps of under half of min-width do not part two pulses, and long ones do.
  const bool whole = least > 4 * symbol;
  const std::int64_t key = whole ? symbol : 6 * symbol;
  Transmission keyed{"ook", synth::ook((whole ? 64 : 8) * key, key, random), 0, 2 / real(key)};
  keyed.threshold_power = whole ? 2 * coadd_threshold(stage, least) : coadd_threshold(stage, key);
  if (!whole) keyed.parts = marks_of(keyed.samples);
  stage.place(keyed);
}

Case envelope_case(std::string_view name, const dsp::PulseSearch& pulse, std::int64_t slack) {
  return {name, search_with(pulse), kSceneSamples, {4096, 1, 0.02, slack, 2048}, [](Stage& stage) {
            for (int i = 0; i < 4; ++i) fill_envelope(stage);
          }};
}

void send_dispersed(Stage& stage, double dm) {
  constexpr std::int64_t kLength = 2048;
  const std::int64_t width = log_uniform(stage.random, 4, 128);
  const double dm_per_sample = 1 / synth::smear_samples(stage.input, 1);
  stage.place({.kind = dm == 0 ? "spark" : "dispersed",
               .samples = synth::dispersed(synth::flat_noise(width, 1, stage.random), stage.input,
                                           dm, kLength / 2.0, kLength),
               .threshold_power = coadd_threshold(stage, width),
               .parts = {{kLength / 2, kLength / 2 + width}},
               .trial = dm,
               .trial_reach = real(width + 16) * dm_per_sample / stage.fault.band_edge(),
               .intruder = dm == 0});
}

Case dm_case() {
  return {.name = "dm",
          .search = search_with(
              dsp::PulseSearch{.dm = dsp::BankRange{40, 60, {}}, .min_width{8}, .max_width{256}}),
          .samples = kSceneSamples / 2,
          .spacing = {2048, 1, 0, 32, 2048},
          .fill =
              [](Stage& stage) {
                for (int i = 0; i < 24; ++i)
                  send_dispersed(stage, i % 8 == 0 ? 0 : uniform(stage.random, 40, 60));
              },
          .trial_key = "dm"};
}

Case waveform_case(std::string_view name, const dsp::Waveform& waveform) {
  const synth::Signal echo = synth::unit_power_samples(waveform, receiver().sample_rate_hz);
  const std::int64_t length = std::ssize(echo);
  return {
      name,
      search_with(dsp::PulseSearch{.waveform = waveform}),
      kSceneSamples,
      {2048, 1, 0, length, 2048},
      [echo, length](Stage& stage) {
        const double cell = cell_threshold(stage);
        for (int i = 0; i < 20; ++i) stage.place({"echo", echo, cell / real(length)});
        stage.place({.kind = "spark", .samples = {1}, .threshold_power = cell, .intruder = true});
        stage.place({.kind = "plain",
                     .samples = synth::carrier(length),
                     .threshold_power = cell / real(length),
                     .intruder = true});
      }};
}

dsp::Waveform binary_code() {
  std::mt19937_64 random(1);
  return dsp::RecordedWaveform{"code.cf32", synth::psk(256, 2, 2, random), {}};
}

// The burst detector.

/// One of each kind, from 10 dB over the noise in its own band.
void fill_band(Stage& stage) {
  auto& random = stage.random;
  const auto send = [&](std::string_view kind, synth::Signal signal, double bandwidth) {
    const auto ramp = std::min<std::int64_t>(std::llround(1 / bandwidth), std::ssize(signal) / 8);
    // The stage adds 6 dB or more.
    stage.place(
        {kind, synth::ramped(std::move(signal), ramp), std::pow(10, 0.4) * bandwidth, bandwidth});
  };
  const auto packet = [&](std::string_view kind, double symbols_wide, const auto& make) {
    const std::int64_t symbol = log_uniform(random, 16, 400);
    const double width = symbols_wide / real(symbol);
    const std::int64_t length = std::min(symbol * log_uniform(random, 64, 1000), kSceneSamples / 4);
    send(kind, synth::band_limited(make(length, symbol), width), width);
  };
  packet("fsk", 2.5,
         [&](auto n, auto symbol) { return synth::fsk(n, symbol, 1 / real(symbol), random); });
  packet("ook", 2, [&](auto n, auto symbol) { return synth::ook(n, symbol, random); });
  packet("qpsk", 1.3, [&](auto n, auto symbol) { return synth::psk(n, symbol, 4, random); });
  packet("noise-like", 2, [&](auto n, auto /*symbol*/) { return synth::noise(n, random); });
  send("tone", synth::carrier(log_uniform(random, 16 * kFrame, 128 * kFrame)), 2 * kBin);
  const double band = uniform(random, 16, 96) * kBin;
  send("lora", synth::repeated_chirps(8, log_uniform(random, kFrame, 8 * kFrame), band), band);
  send("sweep", synth::carrier(log_uniform(random, 1024, 16 * kFrame), band), band);
}

Case burst_case() {
  return {"burst",
          search_with(dsp::BurstSearch{}),
          kSceneSamples,
          {24 * kFrame, 16 * kBin, 2 * kBin, kFrame, 2 * kFrame, false},
          [](Stage& stage) {
            for (int i = 0; i < 4; ++i) fill_band(stage);
          }};
}

// The range-Doppler detector.

/// Targets of its own in one frame. Beats are positive, so a mirror image meets no target.
void fill_frame(Stage& stage, const dsp::RangeDopplerSearch& radar, Interval frame) {
  constexpr double kApart = 6;  // Cells.
  constexpr double kReach = 1.5;
  const dsp::Plan::Radar& map = stage.plan.radar.value();
  const double cell_m = map.range_resolution_m;
  const double cell_m_s = map.velocity_resolution_m_s;
  const double last_m = 0.95 * stage.fault.band_edge() * radar.pulse_samples * cell_m;
  const double fastest_m_s = map.max_velocity_m_s - kApart / 2 * cell_m_s;
  const double power = cell_threshold(stage) * kHannBins * kHannBins / real(frame.size()) *
                       stage.fault.noise_rise(frame);
  synth::RadarScene scene{radar};
  for (int i = 0; i < 4; ++i) {
    const double margin_db = stage.draw_margin_db();
    const synth::Target target{uniform(stage.random, kApart * cell_m, last_m),
                               uniform(stage.random, -fastest_m_s, fastest_m_s),
                               10 * std::log10(power) + margin_db, uniform(stage.random, -60, 60)};
    const auto too_near = [&](const synth::Target& other) {
      return std::abs(other.range_m - target.range_m) < kApart * cell_m &&
             std::abs(other.velocity_m_s - target.velocity_m_s) < kApart * cell_m_s;
    };
    if (std::ranges::any_of(scene.targets, too_near)) continue;
    scene.targets.push_back(target);
    const Locus locus{frame, target.at(radar.frame_s() / 2).range_m, 0, target.velocity_m_s};
    stage.truth.signals.push_back({"target", locus, kReach * cell_m, kReach * cell_m_s, margin_db});
  }
  synth::RadarEchoes echoes(scene, stage.input);
  std::int64_t at = frame.begin * stage.input.channels;
  for (std::int64_t n = 0; n < frame.size(); ++n) {
    const auto parts = echoes.components(n);
    for (std::size_t i = 0; i < parts.size(); i += 2)
      stage.samples[at++] += std::complex<float>(std::complex(parts[i], parts[i + 1]));
  }
}

Case radar_case() {
  constexpr int kFrames = 16;
  const dsp::RangeDopplerSearch radar{.pulses = 32,
                                      .pulse_samples = 256,
                                      .pulse_period_s = 125e-6,
                                      .slope_hz_s = 1e13,
                                      .cfar = dsp::Cfar::os};
  const std::int64_t frame = radar.frame_samples();
  dsp::Search search = search_with(radar);
  search.input.center_freq_hz = 77e9;
  return {"range-doppler",
          search,
          kFrames * frame,
          {.click_slack = frame, .bridges_losses = true},
          [radar, frame](Stage& stage) {
            for (int i = 0; i < kFrames; ++i) {
              const Interval span{i * frame, (i + 1) * frame};
              if (stage.hears(span)) fill_frame(stage, radar, span);
            }
          },
          "range_m",
          "velocity_m_s"};
}

}  // namespace

std::vector<Case> cases() {
  const double rate_hz = receiver().sample_rate_hz;
  return {chirp_case("chirp", false),
          chirp_case("chirp-bank", true),
          envelope_case("envelope", {}, 32),
          envelope_case("packets", {.min_width{256}, .max_width{4096}}, 256),
          dm_case(),
          waveform_case("lfm", dsp::Lfm{0.8 * rate_hz, 256 / rate_hz}),
          waveform_case("code", binary_code()),
          radar_case(),
          burst_case()};
}

}  // namespace chirpd::bench::scoreboard
