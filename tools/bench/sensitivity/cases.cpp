#include "tools/bench/sensitivity/cases.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "tools/synth/modulations.hpp"

namespace chirpd::bench {
namespace {

constexpr double kPfa = 1e-9;
constexpr std::int64_t kPulseSlot = 4096;

using synth::uniform;

dsp::Input receiver() { return synth::hydrogen_line({dsp::SampleFormat::Kind::floating, 32}); }

dsp::Search search_for(dsp::DetectorSearch detector) {
  return {receiver(), {dsp::Threshold::Kind::pfa, kPfa}, {}, {}, std::move(detector)};
}

TrialSignal whole(synth::Signal signal) {
  const auto end = std::ssize(signal);
  return {std::move(signal), 0, end};
}

SensitivityCase chirp_case() {
  constexpr std::int64_t kFrame = 1024;
  constexpr double kMostBins = 25;  // Swept in a frame.
  const double bin_hz = receiver().sample_rate_hz / kFrame;
  const double most_hz_s = kMostBins * bin_hz * bin_hz;
  return {"chirp",
          fmt::format("a chirp as long as a frame of {}, of any frequency, rate and start", kFrame),
          search_for(dsp::ChirpSearch{.fft_size = kFrame,
                                      .rates_hz_s = dsp::BankRange{-most_hz_s, most_hz_s, {}}}),
          {1, kPfa},
          12 * kFrame,
          [](std::mt19937_64& random) {
            const double middle = uniform(random, -0.5, 0.5);
            return whole(
                synth::sweep(kFrame, middle, uniform(random, -kMostBins, kMostBins) / kFrame, 0));
          }};
}

/// The carrier is just as long as a sum, so that where the blocks lie counts too.
SensitivityCase drift_case(double least_bins, bool tapered) {
  constexpr std::int64_t kFrame = 512;
  constexpr int kFrames = 16;
  const double unit_hz_s = std::pow(receiver().sample_rate_hz / kFrame, 2);
  return {"drift",
          fmt::format("a carrier of {} frames that drifts by {:g} to {:g} bins in each, {}",
                      kFrames, least_bins, least_bins + 2,
                      tapered ? "at the default window and overlap" : "with no window or overlap"),
          search_for(dsp::ChirpSearch{
              kFrame, tapered ? 0.5 : 0, tapered ? dsp::Window::hann : dsp::Window::rect,
              dsp::BankRange{least_bins * unit_hz_s, (least_bins + 2) * unit_hz_s, {}},
              tapered ? 2 * kFrames - 1 : kFrames}),
          {kFrames, kPfa},
          3 * kFrames * kFrame,
          [least_bins](std::mt19937_64& random) {
            const double middle = uniform(random, -0.5, 0.5);
            const double bins = uniform(random, least_bins, least_bins + 2);
            return whole(synth::sweep(kFrames * kFrame, middle, kFrames * bins / kFrame, 0));
          }};
}

SensitivityCase dispersed_case() {
  constexpr double kLowDm = 50;
  constexpr double kHighDm = 55;
  constexpr std::int64_t kLength = 2048;  // Twice the smear.
  return {
      "dispersed",
      fmt::format("an impulse of any DM from {} to {}, arriving between samples", kLowDm, kHighDm),
      search_for(dsp::PulseSearch{.dm = dsp::BankRange{kLowDm, kHighDm, {}}}),
      {1, kPfa},
      2 * kPulseSlot,
      [](std::mt19937_64& random) {
        constexpr std::int64_t kMiddle = kLength / 2;
        const double dm = uniform(random, kLowDm, kHighDm);
        const double delay = kMiddle + uniform(random, 0, 1);
        return TrialSignal{synth::dispersed({1}, receiver(), dm, delay, kLength), kMiddle,
                           kMiddle + 2};
      }};
}

SensitivityCase wide_case(dsp::Dedispersion method) {
  constexpr int kWidth = 2048;
  constexpr std::int64_t kLength = 16384;  // With the smear.
  return {"wide",
          fmt::format("a noise-like pulse of {} samples, of any DM from 300 to 700, {}", kWidth,
                      method == dsp::Dedispersion::coherent ? "in the voltages" : "in sub-bands"),
          search_for(dsp::PulseSearch{.dm = dsp::BankRange{300, 700, {}},
                                      .min_width{kWidth},
                                      .max_width{2 * kWidth},
                                      .dedispersion = method}),
          {kWidth, kPfa},
          4 * kLength,
          [](std::mt19937_64& random) {
            constexpr std::int64_t kStart = (kLength - kWidth) / 2;
            const double dm = uniform(random, 300, 700);
            return TrialSignal{synth::dispersed(synth::noise_burst(kWidth, random), receiver(), dm,
                                                kStart, kLength),
                               kStart, kStart + kWidth};
          }};
}

SensitivityCase lfm_case() {
  constexpr std::int64_t kLength = 250;
  constexpr double kSpan = 0.8;
  const double rate_hz = receiver().sample_rate_hz;
  return {"lfm",
          fmt::format("an echo of {} samples over {:g}% of the band, arriving between samples",
                      kLength, 100 * kSpan),
          search_for(dsp::PulseSearch{.waveform = dsp::Lfm{kSpan * rate_hz, kLength / rate_hz}}),
          {1, kPfa},
          kPulseSlot,
          [](std::mt19937_64& random) {
            return whole(synth::sweep(kLength, 0, kSpan, uniform(random, 0, 1)));
          }};
}

SensitivityCase envelope_case(int width) {
  return {"envelope",
          fmt::format("a noise-like pulse of {} samples, of any start", width),
          search_for(dsp::PulseSearch{}),
          {width, kPfa},
          std::max<std::int64_t>(kPulseSlot, 64 * width),
          [width](std::mt19937_64& random) { return whole(synth::noise_burst(width, random)); }};
}

/// Its sides lie between those of the boxes that are searched.
SensitivityCase burst_case(int samples, int bins) {
  const double bandwidth = bins / 1024.0;
  return {
      "burst",
      fmt::format("a noise-like transmission of {} samples and {} bins, anywhere", samples, bins),
      search_for(dsp::BurstSearch{}),
      {static_cast<int>(std::lround(samples * bandwidth)), kPfa},
      std::max(1 << 16, 8 * samples),
      [=](std::mt19937_64& random) {
        synth::Signal signal(samples);
        synth::mix_into(signal, 1, 0, synth::band_limited(synth::noise(samples, random), bandwidth),
                        1.0 / samples, uniform(random, 0.1, 0.35));
        return whole(std::move(signal));
      }};
}

}  // namespace

std::vector<SensitivityCase> sensitivity_cases() {
  // The envelope's widths lie midway between two levels, where a co-add fits them worst.
  return {chirp_case(),
          dispersed_case(),
          lfm_case(),
          envelope_case(3),
          envelope_case(23),
          envelope_case(181),
          burst_case(1500, 23),
          burst_case(12'000, 45),
          burst_case(46'000, 3),
          drift_case(-1, true),
          drift_case(2, true),
          drift_case(20, true),
          drift_case(20, false),
          wide_case(dsp::Dedispersion::coherent),
          wide_case(dsp::Dedispersion::incoherent)};
}

}  // namespace chirpd::bench
