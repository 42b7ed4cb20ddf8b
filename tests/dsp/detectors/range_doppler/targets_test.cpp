#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <random>
#include <set>
#include <tuple>

#include "dsp/detectors/range_doppler/false_alarms.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/range_doppler/radar_scene.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

constexpr Window kWindows[] = {Window::rect, Window::hann, Window::blackman_harris};
constexpr Cfar kCfars[] = {Cfar::ca, Cfar::go, Cfar::so, Cfar::os};
constexpr Clutter kFilters[] = {Clutter::mean, Clutter::mti2, Clutter::mti3};
constexpr float kNan = std::numeric_limits<float>::quiet_NaN();

#define TRACE(choice) SCOPED_TRACE(#choice " " + std::to_string(static_cast<int>(choice)))

class RadarTargets : public OnEachBackend {
 protected:
  void expect_finds(const Search& search, const std::vector<Target>& targets,
                    double range_cells = 0.25) {
    expect_are(detect(search, backend, scene_of(search, targets)), search, targets, range_cells);
  }
};
CHIRPD_ON_EACH_BACKEND(RadarTargets);

TEST_P(RadarTargets, HaveTheirRangeAndSignedVelocityInFramesOfAnyShape) {
  for (const auto& [pulses, samples, channels] : {std::tuple{16, 256, 1},
                                                  {32, 1024, 2},
                                                  {128, 512, 8},
                                                  {256, 64, 17},
                                                  {23, 101, 3},
                                                  {60, 96, 1}}) {
    TRACE(pulses);
    expect_finds(fmcw_search(pulses, samples, channels),
                 {{10.3, 5.4, 55}, {30.5, -3.5, 32}, {samples - 12.2, 0, 32}});
  }
}

TEST_P(RadarTargets, AreFoundInAFrameOf190SamplesBy230PulsesBy180Channels) {
  expect_finds(fmcw_search(230, 190, 180), {{40.4, -71.3, 8}, {151.7, 20.2, 25}});
}

TEST_P(RadarTargets, AreFoundInTinyFrames) {
  expect_finds(fmcw_search(1, 256), {{100.3, 0, 45}});
  expect_finds(fmcw_search(4, 128), {{50.3, 1, 45}});
  Search one_sample = fmcw_search(256, 1);
  expect_finds(one_sample, {{0, -40.3, 45}});
}

TEST_P(RadarTargets, AtTheEdgesOfTheMapAreFoundOnce) {
  for (const Cfar cfar : kCfars) {
    TRACE(cfar);
    Search search = fmcw_search();
    radar_of(search).cfar = cfar;
    expect_finds(search, {{0.1, 12, 60}, {80, 31.6, 34}, {160.5, -31.5, 34}, {255.4, -12, 60}});
  }
}

TEST_P(RadarTargets, AreNearerByTheRangeBias) {
  Search search = fmcw_search();
  const Echoes x = scene_of(search, {{1, 12, 40}, {80.3, -7, 40}});
  radar_of(search).range_bias_m = 2.5 * kLightMS * 5e6 / (2 * 20e12 * 256);
  expect_are(detect(search, backend, x), search, {{0, 12, 40}, {77.8, -7, 40}});
}

TEST_P(RadarTargets, AreReportedOnlyWithinTheGates) {
  Search search = fmcw_search();  // A cell is 0.146 m by 0.304 m/s.
  const Target inside{70.3, 9.4, 35};
  const Echoes x =
      scene_of(search, {{10.2, 9.4, 35}, inside, {100, -20.5, 35}, {130, 20, 35}, {200.4, 0, 35}});
  radar_of(search).ranges_m = TargetGate{2, 25};
  radar_of(search).velocities_m_s = TargetGate{-5, 5};
  expect_are(detect(search, backend, x), search, {inside});
}

TEST_P(RadarTargets, KeepTheirSignsWithAFallingSlopeAndWithRealSamples) {
  for (const double slope_hz_s : {20e12, -20e12}) {
    for (const char* format : {"cf32", "rf32", "ri16"}) {
      SCOPED_TRACE(format);
      Search search = fmcw_search();
      search.input.format = *parse_sample_format(format);
      radar_of(search).slope_hz_s = slope_hz_s;
      expect_finds(search, {{0.4, 20, 40}, {30.3, 7.4, 45}, {90.6, -11.2, 36}, {127.6, -24, 40}});
    }
  }
}

TEST_P(RadarTargets, AtRestInTheOutermostCellsOfRealSamplesOutweighTheirImages) {
  Search search = fmcw_search(64, 255);
  search.input.format.complex = false;
  const std::vector<Target> targets{{1, 0, 50}, {127, 0, 50}};
  std::vector<Target> in_each_frame;
  for (int frame = 0; frame < 12; ++frame)
    in_each_frame.insert(in_each_frame.end(), targets.begin(), targets.end());
  expect_are(detect(search, backend, scene_of(search, targets, 12)), search, in_each_frame, 1);
}

TEST_P(RadarTargets, AreTheSameInEveryLayoutAndIqOrder) {
  for (const char* format : {"ci16", "ri16", "cf32", "ci16_be"}) {
    Search search = fmcw_search(16, 67, 12);
    search.input.format = *parse_sample_format(format);
    const std::vector<Target> targets{{8.3, 3.2, 30}, {25.6, -5.4, 26}};
    const Echoes x = scene_of(search, targets);
    const auto plain = detect(search, backend, x);
    expect_are(plain, search, targets);
    radar_of(search).transmitters = 3;
    for (const PulseLayout layout :
         {PulseLayout::interleaved, PulseLayout::planar, PulseLayout::dca1000_two_lane,
          PulseLayout::dca1000_four_lane}) {
      for (const bool swapped : {false, search.input.format.complex}) {
        radar_of(search).layout = layout;
        search.input.swap_iq = swapped;
        TRACE(layout);
        const auto found = detect(search, backend, x);
        expect_are(found, search, targets);
        EXPECT_NEAR(found.at(0).snr_db, plain.at(0).snr_db, 1e-3);
      }
    }
  }
}

TEST_P(RadarTargets, HaveTheSnrAndPowerThatWereSent) {
  for (const Search& search : {fmcw_search(64, 256, 4), pulsed_search(64, 500, 4)}) {
    const bool pulsed = search.input.center_freq_hz < 77e9;
    const double window_loss_db = (pulsed ? 1 : 2) * 10 * std::log10(1.5);
    const auto found = detect(search, backend, scene_of(search, {{50, 9, 70}, {200, -20, 30}}));
    ASSERT_EQ(found.size(), 2);
    EXPECT_NEAR(found[0].snr_db, 70 - window_loss_db, 1);
    EXPECT_NEAR(found[1].snr_db, 30 - window_loss_db, 1.6);
    EXPECT_NEAR(found[0].power_dbfs, 70 - 10 * std::log10(64 * (pulsed ? 100 : 256)), 0.05);
  }
}

TEST_P(RadarTargets, LeaveNoSidelobesAtAnyStrength) {
  for (const Window window : kWindows) {
    for (const Cfar cfar : {Cfar::ca, Cfar::so, Cfar::os}) {
      TRACE(window);
      TRACE(cfar);
      for (Search search : {fmcw_search(), pulsed_search(64)}) {
        RangeDopplerSearch& radar = radar_of(search);
        radar.window = window;
        radar.cfar = cfar;
        if (radar.waveform) radar.taper = window;
        Echoes x;
        std::vector<Target> targets;
        for (const double snr_db : {45, 60, 80, 100}) {
          targets.push_back({100 + snr_db / 7, snr_db / 9, snr_db});
          std::ranges::copy(scene_of(search, {targets.back()}), std::back_inserter(x));
        }
        expect_are(detect(search, backend, x), search, targets);
      }
    }
  }
}

TEST_P(RadarTargets, WithoutNoiseAreFoundAlone) {
  for (const Search& search : {fmcw_search(), pulsed_search()}) {
    for (const Target& target : {Target{100, 8, 60}, Target{77.3, -5.6, 60}}) {
      Echoes x(noise_frames(search, 1).size());
      add(x, search, target);
      expect_are(detect(search, backend, x), search, {target});
    }
  }
}

TEST_P(RadarTargets, BesideAStrongOneAreKeptByEveryCfar) {
  for (const Cfar cfar : kCfars) {
    TRACE(cfar);
    Search search = fmcw_search();
    radar_of(search).cfar = cfar;
    expect_finds(search, {{60.4, 10.3, 60}, {66.4, 10.3, 32}});
  }
  expect_finds(fmcw_search(), {{60.4, 10.3, 80}, {85.4, 10.3, 32}, {86, -20, 28}});
}

TEST_P(RadarTargets, AmongStrongOnesAreKeptByDefault) {
  expect_finds(fmcw_search(64, 256, 4), {{68.3, 9.9, 45}, {74.4, 9.9, 20}});
  expect_finds(fmcw_search(64, 256, 4), {{62.2, 8.4, 45}, {68.3, 9.9, 24}, {74.4, 12.3, 45}});
  expect_finds(fmcw_search(), {{100.2, -5.3, 50}, {101, 1.4, 28}});
  Search pulsed = pulsed_search();
  radar_of(pulsed).taper = Window::hann;
  expect_finds(pulsed, {{200, 6.3, 50}, {222, 6.3, 30}}, 0.5);
}

// The rotor's two tips swing through 40 Doppler bins, 6 cells from the walker.
TEST_P(RadarTargets, BesideARotorAreKept) {
  const Search search = fmcw_search(64, 256, 4);
  const Target walker{74.4, 4.3, 22};
  Echoes rotor(std::size_t{64} * 256 * 4);
  add(rotor, search, {68.3, 0, 35});
  Echoes x = scene_of(search, {walker});
  for (std::size_t i = 0; i < x.size(); ++i) {
    const std::size_t pulse = i / (x.size() / 64);
    x[i] +=
        rotor[i] * static_cast<float>(std::sqrt(2) *
                                      std::cos(100 * std::sin(0.02 * static_cast<double>(pulse))));
  }
  const auto found = detect(search, backend, x);
  ASSERT_GE(found.size(), 2);
  expect_are({found.back()}, search, {walker});
}

// The lorry fills so much of one side that no ordered statistic would leave it out.
TEST_P(RadarTargets, BesideALargeOneAreKeptBySo) {
  Search search = fmcw_search();
  radar_of(search).cfar = Cfar::so;
  Echoes x = scene_of(search, {{100, 10, 30}});
  for (int range = 104; range < 110; range += 2) {
    for (int velocity = 2; velocity < 20; velocity += 3)
      add(x, search, {1.0 * range, 1.0 * velocity, 40});
  }
  const auto found = detect(search, backend, x);
  ASSERT_FALSE(found.empty());
  expect_are({found[0]}, search, {{100, 10, 30}});
}

TEST_P(RadarTargets, InARowAtOneVelocityAreAllFound) {
  Search search = fmcw_search();
  radar_of(search).cfar = Cfar::os;
  std::vector<Target> posts;
  for (int i = 1; i < 40; ++i) posts.push_back({6.1 * i, 0, 40});
  expect_finds(search, posts);
}

TEST_P(RadarTargets, ThatMoveAreAllThatAClutterFilterLeaves) {
  for (const Clutter clutter : kFilters) {
    TRACE(clutter);
    for (Search search : {fmcw_search(), fmcw_search(50, 200), pulsed_search(64)}) {
      radar_of(search).clutter = clutter;
      const std::vector<Target> movers{{70.3, -12.4, 32}, {120.6, 20.3, 80}, {170.2, 4.3, 36}};
      Echoes x = scene_of(search, movers);
      for (int i = 0; i < 12; ++i) add(x, search, {5 + 16.3 * i, 0, 80});
      expect_are(detect(search, backend, x), search, movers);
    }
  }
}

TEST_P(RadarTargets, ThatCreepAreFoundOnceAfterTheMeanIsRemoved) {
  Search search = fmcw_search();
  radar_of(search).clutter = Clutter::mean;
  expect_finds(search, {{30, 0.7, 60}, {80, -1, 60}, {130, 1.4, 60}, {180, -2.2, 60}});
}

TEST_P(RadarTargets, ThatOnlySwayAreRemovedByMti3) {
  Search search = fmcw_search();
  radar_of(search).clutter = Clutter::mti3;
  EXPECT_TRUE(detect(search, backend, scene_of(search, {{50, 0.1, 70}, {90, -0.3, 50}})).empty());
}

TEST_P(RadarTargets, OfAPulsedRadarAreFoundFromTheFirstSampleToEchoesThatAreCutShort) {
  for (const Window taper : {Window::rect, Window::hann}) {
    Search search = pulsed_search();
    radar_of(search).taper = taper;
    radar_of(search).cfar = Cfar::os;
    const std::vector<Target> whole{
        {0, 3.3, 50}, {200.5, -9.4, 32}, {400, 12, 34}, {430.3, -4, 70}};
    Echoes x = scene_of(search, whole);
    // Too little of these two is there to search.
    add(x, search, {-30, -13, 60});
    add(x, search, {480, 7, 60});
    expect_are(detect(search, backend, x), search, whole);
  }
}

// The ground is 50 dB above the noise in each pulse. One target is between it and the rain, one is
// beside the rain, and one has the rain's velocity beyond its end.
TEST_P(RadarTargets, OfAPulsedRadarAreFoundInGroundClutterAndRain) {
  constexpr int kFrames = 4;
  Search search = pulsed_search(64);
  radar_of(search).taper = Window::hann;
  const std::vector<Target> movers{{60, -6, 30}, {130, 6, 30}, {200, 20, 30}, {350, 13, 30}};
  Echoes x = scene_of(search, movers, kFrames);
  add_clutter(x, search, {.first = 10, .end = 300, .velocity = 0, .spread = 0.04, .snr_db = 68});
  add_clutter(x, search, {.first = 90, .end = 260, .velocity = 13, .spread = 1, .snr_db = 35});
  std::vector<Target> in_each_frame;
  for (int frame = 0; frame < kFrames; ++frame)
    in_each_frame.insert(in_each_frame.end(), movers.begin(), movers.end());
  for (const Clutter clutter : kFilters) {
    TRACE(clutter);
    radar_of(search).clutter = clutter;
    expect_are(detect(search, backend, x), search, in_each_frame, 0.5);
  }
}

TEST_P(RadarTargets, OfAnyWaveformAreFoundOnce) {
  for (const double bandwidth_hz : {5e6, -2e6, 0.5e6, 0.0}) {
    SCOPED_TRACE(bandwidth_hz);
    expect_finds(pulsed_search(32, 1000, 1, bandwidth_hz), {{250.3, 6.4, 80}, {700.6, -7.3, 40}},
                 1);
  }
  Search barker = pulsed_search();
  radar_of(barker).waveform =
      RecordedWaveform{"barker", {1, 1, 1, 1, 1, -1, -1, 1, 1, -1, 1, -1, 1}, {}};
  radar_of(barker).cfar = Cfar::os;
  expect_finds(barker, {{100, 6.4, 80}, {300, -7.3, 32}});
}

TEST_P(RadarTargets, OfLongWaveformsAreFound) {
  for (const int length : {300, 1000, 5000}) {
    Search search = pulsed_search(16, 9000, 2);
    radar_of(search).waveform = Lfm{4e6, length / 5e6};
    expect_finds(search, {{700.4, 3.3, 60}, {3097, -4.4, 32}, {9000.0 - length, 7, 32}});
  }
}

TEST_P(RadarTargets, AreNotHiddenByAConstantOffsetWhichIsOnlyFoundIfKept) {
  for (Search search : {pulsed_search(), fmcw_search()}) {
    const std::vector<Target> targets{{5.3, 0, 34}, {150, 0, 34}};
    Echoes x = scene_of(search, targets);
    for (auto& value : x) value += std::complex(30.0F, -20.0F);
    expect_are(detect(search, backend, x), search, targets);
    if (radar_of(search).waveform) continue;
    search.input.remove_dc = false;
    expect_are(detect(search, backend, x), search, {{0, 0, 0}, targets[0], targets[1]});
  }
}

TEST_P(RadarTargets, AreTheSameAtAnyScaleOfInput) {
  const Search search = fmcw_search();
  const std::vector<Target> targets{{50.3, 9.4, 60}, {200.6, -20.2, 30}};
  for (const float scale : {1e-14F, 1e11F}) {
    Echoes x = scene_of(search, targets);
    for (auto& value : x) value *= scale;
    expect_are(detect(search, backend, x), search, targets);
  }
}

TEST_P(RadarTargets, AreNotMadeOfZerosConstantsOrNan) {
  for (Search search : {fmcw_search(), fmcw_search(30, 100), pulsed_search()}) {
    for (const Clutter clutter : {Clutter::none, Clutter::mean, Clutter::mti3}) {
      radar_of(search).clutter = clutter;
      Echoes x;
      for (const float value : {0.0F, 0.3F, kNan, std::numeric_limits<float>::infinity()}) {
        x.insert(x.end(), radar_of(search).frame_samples(), {value, value});
      }
      expect_are(detect(search, backend, x), search, {});
    }
  }
}

TEST_P(RadarTargets, SurviveLostPulsesWithoutGhosts) {
  for (const Cfar cfar : kCfars) {
    TRACE(cfar);
    Search search = fmcw_search();
    radar_of(search).cfar = cfar;
    const std::vector<Target> targets{{50.3, 9.4, 70}, {200.6, -20.2, 34}};
    Echoes x = scene_of(search, targets);
    std::fill_n(x.begin() + 20 * 256, 256, kNan);
    std::fill_n(x.begin() + 41 * 256, 512, 0.0F);
    expect_are(detect(search, backend, x), search, targets);
  }
}

// A jitter of 0.05 rad raises a ridge 42 dB below the target, and a lost pulse one of about 35 dB.
TEST_P(RadarTargets, LeaveNoGhostsOnTheRidgeOfJitterOrOfLostPulses) {
  constexpr int kFrames = 60;
  constexpr int kSamples = 32;
  const Target strong{15.3, 10.4, 75};
  std::mt19937 random(seed_in_this_round(4));
  std::normal_distribution<float> jitter(0, 0.05F);
  std::bernoulli_distribution is_lost(0.03);
  Search search = fmcw_search(64, kSamples);
  const auto expect_only = [&](const std::vector<Target>& targets, const auto& gain) {
    Echoes x = scene_of(search, targets, kFrames);
    for (auto pulse = x.begin(); pulse != x.end(); pulse += kSamples) {
      const std::complex<float> factor = gain();
      for (auto& value : std::span(pulse, kSamples)) value *= factor;
    }
    EXPECT_EQ(detect(search, backend, x).size(), kFrames * targets.size());
  };
  const auto jittered = [&] { return std::polar(1.0F, jitter(random)); };
  const auto lost = [&] { return is_lost(random) ? 0.0F : 1.0F; };
  expect_only({strong, {15.3, -14, 57}}, jittered);
  expect_only({strong}, lost);
  radar_of(search).window = Window::rect;
  radar_of(search).cfar = Cfar::os;
  expect_only({strong}, jittered);
  expect_only({strong}, lost);
}

/// Adds echoes at rest, each with a `gain` of its own in each pulse. Every other channel is
/// inverted, so that they come from another direction than a Target at their range.
void add_unsteady(Echoes& x, const Search& search, const std::vector<double>& ranges, double snr_db,
                  const std::function<std::complex<float>()>& gain) {
  const auto& radar = std::get<RangeDopplerSearch>(search.detector);
  for (const double range : ranges) {
    Echoes pulse(static_cast<std::size_t>(radar.pulse_samples) * search.input.channels);
    add(pulse, search, {range, 0, snr_db});
    for (std::size_t i = 1; search.input.channels > 1 && i < pulse.size(); i += 2) pulse[i] *= -1;
    for (std::size_t first = 0; first < x.size(); first += pulse.size()) {
      const std::complex<float> factor = gain();
      for (std::size_t i = 0; i < pulse.size(); ++i) x[first + i] += factor * pulse[i];
    }
  }
}

// The ridges are about as high as the noise. A third of a false alarm is asked for.
TEST_P(RadarTargets, LeaveNoGhostsOnARidgeAsHighAsTheNoise) {
  constexpr int kFrames = 40;
  Search search = fmcw_search(64, 128, 4);
  search.threshold.value = 1e-6;
  const std::vector<double> ranges{10, 25, 40, 55, 70, 85, 100, 115};
  std::mt19937 random(seed_in_this_round(5));
  std::normal_distribution<float> jitter(0, 0.05F);
  Echoes x = noise_frames(search, kFrames);
  add_unsteady(x, search, ranges, 44, [&] { return std::polar(1.0F, jitter(random)); });
  EXPECT_NEAR(detect(search, backend, x).size(), kFrames * ranges.size() + 3, 3);
  radar_of(search).clutter = Clutter::mean;
  EXPECT_LE(detect(search, backend, x).size(), 6);
}

// The ridges are 25 dB above the noise.
TEST_P(RadarTargets, AreNotMadeOfTheJitterOfWhatAFilterRemoves) {
  std::mt19937 random(seed_in_this_round(6));
  std::normal_distribution<float> jitter(0, 0.05F);
  for (auto [search, frames, format] : {std::tuple{fmcw_search(64, 128), 60, "cf32"},
                                        {fmcw_search(32, 256, 2), 10, "rf32"},
                                        {pulsed_search(32, 300), 6, "cf64"}}) {
    SCOPED_TRACE(format);
    search.input.format = *parse_sample_format(format);
    radar_of(search).clutter = Clutter::mti2;
    if (radar_of(search).waveform) radar_of(search).taper = Window::hann;
    Echoes x = noise_frames(search, frames);
    add_unsteady(x, search, {10, 25, 40, 55, 70, 85, 100, 115}, 71,
                 [&] { return std::polar(1.0F, jitter(random)); });
    EXPECT_LE(detect(search, backend, x).size(), 1);
  }
}

TEST_P(RadarTargets, AreNotDrownedByClutterWhereSamplesWereLost) {
  for (const Clutter clutter : kFilters) {
    TRACE(clutter);
    for (Search search : {fmcw_search(), fmcw_search(60, 256)}) {
      radar_of(search).clutter = clutter;
      const Target mover{120.6, 20.3, 32};
      Echoes x = scene_of(search, {mover, {40.2, 0, 80}, {121, 0, 80}});
      std::fill_n(x.begin() + 5000, 1456, 0.0F);
      x[0] = x[8300] = kNan;
      expect_are(detect(search, backend, x), search, {mover});
    }
  }
}

// The bursts raise the noise by 27 dB or more. The wall is stronger than they are.
TEST_P(RadarTargets, AreNotDrownedByAnotherRadarsBursts) {
  for (Search search :
       {fmcw_search(64, 256, 4), fmcw_search(50, 200), fmcw_search(256, 256), pulsed_search(64)}) {
    const Target mover{60.3, 12.4, 30};
    const Target wall{150, 0, 95};
    Echoes x = scene_of(search, {mover, wall});
    add_bursts(x, search, 0.4, 16, 200);
    expect_are(detect(search, backend, x), search, {mover, wall});
    radar_of(search).clutter = Clutter::mti3;
    const auto kept = detect(search, backend, x);
    expect_are(kept, search, {mover});
    radar_of(search).blanking = false;
    const double mover_m = target_of(kept.at(0)).range_m;
    for (const Detection& found : detect(search, backend, x))
      EXPECT_GT(std::abs(target_of(found).range_m / mover_m - 1), 0.01);
  }
}

// In the middle of the frame, the burst raises the noise by 20 dB or more.
TEST_P(RadarTargets, AreNotDrownedByABurstInOneOfAFewPulses) {
  for (const auto& [pulses, complex] :
       {std::pair{6, true}, {8, true}, {8, false}, {11, true}, {13, false}}) {
    TRACE(pulses);
    TRACE(complex);
    Search search = fmcw_search(pulses, 256);
    search.input.format.complex = complex;
    const Target mover{60.3, 2, 32};
    Echoes x = scene_of(search, {mover});
    for (int n = 0; n < 10; ++n)
      x[pulses / 2 * 256 + 120 + n] += std::polar(200.0F, 0.3F * static_cast<float>(n * n));
    expect_are(detect(search, backend, x), search, {mover});
  }
}

// Three quarters of the samples round to 0.
TEST_P(RadarTargets, AreNotDrownedByBurstsInNoiseOfLessThanAStep) {
  Search search = fmcw_search();
  search.input.format = *parse_sample_format("ci8");
  const Target mover{60.3, 12.4, 32};
  Echoes x = scene_of(search, {mover}, 4);
  for (auto& value : x) value *= 0.037F;
  add_bursts(x, search, 0.3, 16, 9);
  expect_are(detect(search, backend, x), search, {mover, mover, mover, mover});
}

TEST_P(RadarTargets, AreNotBlankedAndBurstsAreCounted) {
  const auto blanked_in = [&](const Search& search, const Echoes& x) {
    const auto detector = make_detector(search, backend);
    Findings findings;
    detector->push(stored(x, search), findings);
    detector->finish(findings);
    return static_cast<double>(detector->blanked_samples());
  };
  for (Search search : {fmcw_search(128, 256, 3), fmcw_search(100, 200), pulsed_search(64)}) {
    for (const char* format : {"cf32", "ci16", "ci8"}) {
      SCOPED_TRACE(format);
      search.input.format = *parse_sample_format(format);
      Echoes x = scene_of(search, {{60.3, 12.4, 40}}, 2);
      // In 8 bits, about half of this noise is zeros.
      for (auto& value : x) value *= 0.05F;
      EXPECT_LE(blanked_in(search, x), 3);
      const auto sent = static_cast<double>(add_bursts(x, search, 0.3, 12, 5));
      std::fill_n(x.begin() + 3000, 5, 0.0F);
      EXPECT_NEAR(blanked_in(search, x), sent, 8);
    }
  }
}

TEST_P(RadarTargets, HaveNoMirrorImageWhereIAndQDiffer) {
  const Search search = fmcw_search();
  const std::vector<Target> targets{{40.3, 9.4, 60}, {90.5, -20.5, 55}};
  Echoes x = scene_of(search, targets);
  for (auto& value : x) value += 0.05F * std::conj(value);
  expect_are(detect(search, backend, x), search, targets);
}

// The wall is too long to be a target. Only a narrow band of its image passes the receiver.
TEST_P(RadarTargets, AreNotMadeOfTheMirrorImageOfClutter) {
  const Search search = fmcw_search();
  Echoes x = scene_of(search, {{230.4, 7.3, 30}});
  for (int range = 10; range < 90; ++range) add(x, search, {1.0 * range, range % 2 * 0.5, 60});
  add(x, search, {256 - 50, 0, 32});
  std::vector<Detection> far = detect(search, backend, x);
  const double middle_m = plan_search(search, backend).radar->max_range_m / 2;
  std::erase_if(far, [&](const Detection& found) { return target_of(found).range_m < middle_m; });
  expect_are(far, search, {{230.4, 7.3, 30}});
}

TEST_P(RadarTargets, AreNotMadeOfAnOffsetThatStopsOrOfSteadyInterference) {
  for (Search search : {fmcw_search(), pulsed_search(64)}) {
    radar_of(search).cfar = Cfar::os;
    const std::size_t samples = radar_of(search).pulse_samples;
    const Target target{150.3, 20.4, 36};
    Echoes stopping = scene_of(search, {target});
    Echoes disturbed = stopping;
    for (std::size_t i = 0; i < stopping.size(); ++i) {
      stopping[i] = i < 45 * samples ? stopping[i] + 3.0F : 0;
      // Either one shows at every range: a carrier among echoes, and a glitch in each beat.
      const float amplitude = radar_of(search).waveform ? 2.0F : i % samples == 100 ? 5.0F : 0.0F;
      disturbed[i] += std::polar(amplitude, 0.3F * static_cast<float>(i));
    }
    expect_are(detect(search, backend, stopping), search, {target});
    expect_are(detect(search, backend, disturbed), search, {target});
  }
}

/// Adds a beat in range bin 80 of 256, with a complex amplitude for each pulse.
void add_beat(Echoes& x, const std::function<std::complex<float>(std::size_t)>& in_pulse) {
  for (std::size_t pulse = 0; pulse < x.size() / 256; ++pulse) {
    const std::complex<float> amplitude = in_pulse(pulse);
    for (int n = 0; n < 256; ++n)
      x[pulse * 256 + n] +=
          amplitude * std::polar(1.0F, 6.2831853F * 80 / 256 * static_cast<float>(n));
  }
}

TEST_P(RadarTargets, ARotorIsSeenInEveryFrameHoweverFastItsTipsAre) {
  constexpr int kFrames = 6;
  Search search = fmcw_search(128, 256);
  for (const float of_velocity_limit : {0.7F, 0.9F, 1.3F, 4.0F}) {
    Echoes rotor = noise_frames(search, kFrames);
    // Its strongest lines have about 35 dB.
    add_beat(rotor, [&](std::size_t pulse) {
      return std::polar(1.5F,
                        of_velocity_limit * 31.4F * std::sin(0.1F * static_cast<float>(pulse)));
    });
    for (const Clutter clutter : {Clutter::none, Clutter::mean}) {
      TRACE(clutter);
      radar_of(search).clutter = clutter;
      std::set<std::int64_t> frames;
      for (const Detection& found : detect(search, backend, rotor)) frames.insert(found.sample);
      EXPECT_EQ(frames.size(), kFrames) << of_velocity_limit;
    }
  }
}

TEST_P(RadarTargets, AnEchoOfRandomPhaseIsOnePointAFrame) {
  constexpr int kFrames = 6;
  const Search search = fmcw_search(128, 256);
  Echoes x = noise_frames(search, kFrames);
  const Echoes phases = noise_frames(search, 1, 2);
  add_beat(x, [&](std::size_t pulse) { return std::polar(1.5F, std::arg(phases[pulse])); });
  const std::size_t points = detect(search, backend, x).size();
  EXPECT_GE(points, kFrames);
  EXPECT_LE(points, 2 * kFrames);
}

class RadarFalseAlarms : public OnEachBackend {
 protected:
  static constexpr double kPfa = 4e-4;

  /// Noise for about 200 alarms.
  static Echoes noise_for(Search search) {
    return noise_frames(search, static_cast<int>(500'000 / radar_of(search).frame_samples()));
  }

  void expect_rate(Search search, const Echoes& x, double least = 0.6) {
    search.threshold = {Threshold::Kind::pfa, kPfa};
    const double seconds = static_cast<double>(x.size()) / search.input.channels /
                           static_cast<double>(radar_of(search).frame_samples()) *
                           radar_of(search).frame_s();
    const double asked = kPfa * plan_search(search, backend).cells_per_s * seconds;
    const double ratio = static_cast<double>(detect(search, backend, x).size()) / asked;
    EXPECT_GT(ratio, least);
    EXPECT_LT(ratio, 1.4);
  }
};
CHIRPD_ON_EACH_BACKEND(RadarFalseAlarms);

TEST_P(RadarFalseAlarms, ComeAtTheRateAskedForWithEachCfarWindowAndChannelCount) {
  for (const int channels : {1, 4}) {
    Search search = fmcw_search(64, 256, channels);
    const Echoes x = noise_for(search);
    for (const Cfar cfar : kCfars) {
      for (const Window window : kWindows) {
        if (channels > 1 && window != Window::hann) continue;
        TRACE(channels);
        TRACE(cfar);
        TRACE(window);
        radar_of(search).cfar = cfar;
        radar_of(search).window = window;
        expect_rate(search, x);
      }
    }
  }
}

TEST_P(RadarFalseAlarms, ComeAtThatRateBehindClutterFiltersAndWithFewTrainingCells) {
  Search search = fmcw_search(32, 256);
  const Echoes x = noise_for(search);
  for (const Clutter clutter : kFilters) {
    TRACE(clutter);
    radar_of(search).clutter = clutter;
    expect_rate(search, x);
  }
  // In the second shape every cell is near a range edge.
  for (Search small : {fmcw_search(32, 256), fmcw_search(512, 16)}) {
    radar_of(small).train = CfarCells{4, 1};
    expect_rate(small, x);
  }
}

TEST_P(RadarFalseAlarms, ComeAtThatRateForNarrowAndTaperedWaveforms) {
  const Echoes x = noise_for(pulsed_search());
  for (const double bandwidth_hz : {4e6, 0.5e6}) {
    for (const Window taper : {Window::rect, Window::hann}) {
      Search search = pulsed_search(32, 500, 1, bandwidth_hz);
      radar_of(search).taper = taper;
      expect_rate(search, x);
    }
  }
}

// The filter makes the noise fall by 26 dB from the nearest range to the middle one.
TEST_P(RadarFalseAlarms, ComeAtThatRateInColouredNoiseWithSo) {
  for (const int channels : {1, 4}) {
    Search search = fmcw_search(64, 256, channels);
    radar_of(search).cfar = Cfar::so;
    Echoes x = noise_for(search);
    for (int pass = 0; pass < 2; ++pass) {
      for (std::size_t i = channels; i < x.size(); ++i) x[i] += 0.63F * x[i - channels];
    }
    expect_rate(search, x, 0.5);
  }
}

TEST_P(RadarFalseAlarms, ComeAtThatRateInRain) {
  const Search search = pulsed_search();
  Echoes x = noise_for(search);
  add_clutter(x, search, {.first = 120, .end = 300, .velocity = 6, .spread = 2, .snr_db = 25});
  expect_rate(search, x, 0.5);
}

TEST_P(RadarFalseAlarms, ComeAtThatRateWhenLanesAreNotInUse) {
  const Search search = fmcw_search(64, 256, 4);
  Echoes x = noise_for(search);
  for (std::size_t i = 0; i < x.size(); i += 2) x[i] = 0;
  expect_rate(search, x);
}

TEST_P(RadarFalseAlarms, ComeAtThatRateWhenChannelsShareNoise) {
  for (const auto& [channels, group, share] :
       {std::tuple{2, 2, 0.6F}, {8, 8, 0.1F}, {8, 8, 0.3F}, {8, 4, 0.7F}, {4, 4, 1.0F}}) {
    SCOPED_TRACE(share);
    Search search = channels == 4 ? pulsed_search(32, 500, 4) : fmcw_search(64, 256, channels);
    Echoes x = noise_for(search);
    share_noise(x, search, share, group);
    for (const Cfar cfar : {Cfar::ca, Cfar::os}) {
      radar_of(search).cfar = cfar;
      // Two sources get the longest tail that their moments allow, which leaves 0.7 of the alarms.
      expect_rate(search, x, group < channels ? 0.4 : 0.5);
    }
  }
}

TEST_P(RadarFalseAlarms, ComeAtThatRateWhenALargeArraySharesNoise) {
  const Search search = fmcw_search(32, 256, 40);
  Echoes x = noise_for(search);
  share_noise(x, search, 0.2F, 40);
  expect_rate(search, x, 0.5);
}

// The source is as strong as each channel's own noise, at 12 ranges of 128. The threshold of
// the frame's mean covariance would let dozens of alarms through.
TEST_P(RadarFalseAlarms, StayRareWhereOnlySomeRangesShareNoise) {
  constexpr int kFrames = 16;
  constexpr int kChannels = 8;
  Search search = fmcw_search(64, 128, kChannels);
  search.threshold.value = 1e-5;
  Echoes x = noise_frames(search, kFrames);
  const Echoes source = noise_frames(fmcw_search(64, 12), kFrames, 2);
  Echoes turns;
  for (int n = 0; n < 128; ++n)
    turns.push_back(std::polar(1 / std::sqrt(128.0F), 6.2831853F * static_cast<float>(n) / 128));
  for (std::size_t i = 0; i < x.size() / kChannels; ++i) {
    std::complex<float> sum;
    for (std::size_t k = 0; k < 12; ++k)
      sum += source[i / 128 * 12 + k] * turns[(30 + k) * i % 128];
    for (auto& value : std::span(x).subspan(i * kChannels, kChannels)) value += sum;
  }
  // 1.3 are asked for.
  EXPECT_LE(detect(search, backend, x).size(), 8);
}

// Each source is 2 dB below a channel's own noise, at one range. The target is at one of those
// ranges, from another direction. The shapes reach each way in which a GPU has a cell's channels.
TEST_P(RadarFalseAlarms, StayRareWhereSingleRangesShareWeakNoise) {
  constexpr int kFrames = 12;
  std::mt19937 random(seed_in_this_round(7));
  std::normal_distribution<float> normal(0, std::sqrt(0.5F));
  for (Search search :
       {fmcw_search(64, 256, 8), fmcw_search(64, 200, 6), pulsed_search(64, 300, 6)}) {
    SCOPED_TRACE(radar_of(search).pulse_samples);
    search.threshold.value = 1e-6;
    Echoes x = scene_of(search, {{70, 20, 14.5}}, kFrames);
    add_unsteady(x, search, {10, 30, 50, 70, 90, 110, 130, 150, 170, 190}, 17, [&] {
      return std::complex{normal(random), normal(random)};
    });
    const auto found = detect(search, backend, x);
    const Plan::Radar cells = *plan_search(search, backend).radar;
    const auto hits = std::ranges::count_if(found, [&](const Detection& one) {
      return std::abs(target_of(one).velocity_m_s / cells.velocity_resolution_m_s - 20) < 0.5;
    });
    EXPECT_GE(hits, kFrames - 2);
    EXPECT_LE(std::ssize(found) - hits, 4);
  }
}

// The noise rises by 6 dB towards range 0, and is 2 dB stronger in every other channel. The targets
// are about 2.5 dB above the threshold of independent channels.
TEST_P(RadarTargets, InColouredNoiseOfUnequalChannelsKeepTheirThreshold) {
  constexpr std::size_t kChannels = 16;
  const Search search = fmcw_search(64, 256, kChannels);
  std::vector<Target> targets(6);
  for (int i = 0; i < 6; ++i) targets[i] = {10.0 + 9 * i, 9.0 * i - 25, 10.5};
  Echoes x = scene_of(search, targets);
  for (std::size_t i = kChannels; i < x.size(); ++i) x[i] += 0.33F * x[i - kChannels];
  for (std::size_t i = 0; i < x.size(); i += 2) x[i] *= 1.26F;
  expect_are(detect(search, backend, x), search, targets, 0.5);
}

// A target has one phase from channel to channel, as shared noise does. The weak ones are 4 dB
// above the threshold of 16 independent channels, and 4 dB below that of one.
TEST_P(RadarTargets, AreNotTakenForNoiseThatChannelsShare) {
  std::vector<Target> targets;
  for (int i = 0; i < 8; ++i) {
    targets.push_back({15.0 + 30 * i, 7.0 * i - 28, 40});
    targets.push_back({30.0 + 30 * i, 20.0 - 5 * i, 12.5});
  }
  expect_finds(fmcw_search(64, 256, 16), targets, 0.5);
}

// With distinct eigenvalues the exact tail is a sum of exponentials.
TEST(RadarThreshold, HasTheTailThatTheEigenvaluesGive) {
  for (const std::vector<double>& eigenvalues : {std::vector{1.5, 0.5},
                                                 {3.1, 0.32, 0.3, 0.28},
                                                 {1.6, 1.1, 0.8, 0.5},
                                                 {4, 1.9, 0.8, 0.45, 0.3, 0.21, 0.18, 0.16}}) {
    const auto count = static_cast<double>(eigenvalues.size());
    radar::EigenMoments moments{};
    for (const double value : eigenvalues) {
      moments.second += static_cast<float>(std::pow(value - 1, 2) / count);
      moments.third += static_cast<float>(std::pow(value - 1, 3) / count);
    }
    const double snr =
        radar::SharedNoise(moments, static_cast<int>(count)).snr_for_log_tail(std::log(1e-9));
    double tail = 0;
    for (const double value : eigenvalues) {
      double term = std::exp(-snr * count / value);
      for (const double other : eigenvalues) term *= other == value ? 1 : value / (value - other);
      tail += term;
    }
    EXPECT_GT(tail, 0.5e-9) << count;
    EXPECT_LT(tail, 1.1e-9) << count;
  }
}

TEST_P(RadarFalseAlarms, AreCountedByTheFramePeriod) {
  Search search = fmcw_search();
  radar_of(search).frame_period_s = 0.5;
  search.threshold = {Threshold::Kind::false_alarm_rate, 20};
  const auto alarms = static_cast<double>(detect(search, backend, noise_frames(search, 20)).size());
  EXPECT_NEAR(alarms, 200, 70);
}

TEST(RadarThreshold, IsTheTextbookOneForIndependentCells) {
  Search search = fmcw_search();
  radar_of(search).window = Window::rect;
  radar_of(search).train = CfarCells{2, 2};
  const int cells = 9 * 9 - 5 * 5;
  const auto multiplier = [&] {
    return std::pow(10, plan_search(search, cpu_backend()).threshold_db / 10);
  };
  EXPECT_NEAR(std::log10(std::pow(1 + multiplier() / cells, -cells)), -9, 0.03);

  // Rohling's product, for a multiple of the cell three quarters up, whose level is ln 4.
  radar_of(search).cfar = Cfar::os;
  const double of_rank = multiplier() / std::log(4);
  double pfa = 1;
  for (int i = 0; i < cells * 3 / 4; ++i) pfa *= (cells - i) / (cells - i + of_rank);
  EXPECT_NEAR(std::log10(pfa), -9, 0.03);
}

}  // namespace
}  // namespace chirpd::dsp::test
