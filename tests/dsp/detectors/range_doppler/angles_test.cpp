#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <random>

#include "dsp/core/settings/quantity.hpp"
#include "dsp/detectors/range_doppler/antennas.hpp"
#include "dsp/detectors/range_doppler/calibrator.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/range_doppler/radar_scene.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

constexpr double kRadians = std::numbers::pi / 180;

/// Three transmitters of four receivers, of which the last to fire is raised.
const std::vector<Antenna> kRaised{{0, 1}, {1, 1}, {2, 1}, {3, 1}, {4, 1}, {5, 1},
                                   {6, 1}, {7, 1}, {2, 0}, {3, 0}, {4, 0}, {5, 0}};

/// Multiplies each channel by its gain, noise and all.
void distort(Echoes& x, const std::vector<std::complex<double>>& gains) {
  for (std::size_t i = 0; i < x.size(); ++i) x[i] *= std::complex<float>(gains[i % gains.size()]);
}

/// With phases that are off by this many degrees, rms.
std::vector<std::complex<double>> phase_errors(int channels, double degrees, unsigned seed) {
  std::mt19937 random(seed_in_this_round(seed));
  std::uniform_real_distribution<double> error(-degrees * std::numbers::sqrt3,
                                               degrees * std::numbers::sqrt3);
  std::vector<std::complex<double>> gains(channels);
  for (auto& gain : gains) gain = std::polar(1.0, error(random) * kRadians);
  return gains;
}

class RadarAngles : public OnEachBackend {
 protected:
  void expect_finds(const Search& search, const Echoes& x, const std::vector<Target>& targets,
                    double degrees = 0.5) {
    const auto found = detect(search, backend, x);
    ASSERT_NO_FATAL_FAILURE(expect_are(found, search, targets, 0.5));
    for (std::size_t i = 0; i < found.size(); ++i) {
      EXPECT_NEAR(target_of(found[i]).azimuth_deg.value_or(0), targets[i].azimuth_deg, degrees)
          << i;
      EXPECT_NEAR(target_of(found[i]).elevation_deg.value_or(0), targets[i].elevation_deg, degrees)
          << i;
    }
  }
  void expect_finds(const Search& search, const std::vector<Target>& targets,
                    double degrees = 0.5) {
    expect_finds(search, scene_of(search, targets), targets, degrees);
  }

  const Search small = fmcw_search(32, 128);
};
CHIRPD_ON_EACH_BACKEND(RadarAngles);
using RadarAngleError = OnEachBackend;
CHIRPD_ON_EACH_BACKEND(RadarAngleError);

TEST_P(RadarAngles, GiveAPositionAlongTheAxesThatTheAntennasSpan) {
  const auto only = [&](const Search& search) {
    return target_of(detect(search, backend, scene_of(search, {{68.3, 3.4, 60, 30, -20}})).at(0));
  };
  const TargetEstimate both = only(with_antennas(small, kRaised, 3));
  EXPECT_NEAR(both.x_m.value(), both.range_m * 0.5 * std::cos(20 * kRadians), 0.02);
  EXPECT_NEAR(both.y_m.value(), both.range_m * std::cos(30 * kRadians) * std::cos(20 * kRadians),
              0.02);
  EXPECT_NEAR(both.z_m.value(), -both.range_m * std::sin(20 * kRadians), 0.04);
  const TargetEstimate across = only(with_antennas(small, line_of(2)));
  EXPECT_NEAR(across.x_m.value(), both.x_m.value(), 0.05);
  EXPECT_FALSE(across.elevation_deg || across.z_m);
  const TargetEstimate up = only(with_antennas(small, {{3, 0}, {3, 1}, {3, 2}}));
  EXPECT_NEAR(up.elevation_deg.value(), -20, 0.2);
  EXPECT_FALSE(up.azimuth_deg || up.x_m || up.y_m);
  EXPECT_FALSE(only(small).azimuth_deg);
}

TEST_P(RadarAngles, KeepTheirSignsForEveryKindOfRadarAndLayout) {
  const std::vector<Target> targets{{20.3, 12.4, 45, -40, 15}, {50.5, -14.5, 45, 25, -10}};
  std::vector<Search> searches(7, with_antennas(small, kRaised, 3));
  radar_of(searches[1]).slope_hz_s = radar_of(searches[2]).slope_hz_s = -20e12;
  searches[2].input.format.complex = searches[3].input.format.complex = false;
  searches[4].input.swap_iq = true;
  radar_of(searches[4]).layout = PulseLayout::dca1000_two_lane;
  radar_of(searches[4]).clutter = Clutter::mti3;
  searches[5] = searches[6] = with_antennas(pulsed_search(33, 200), kRaised, 3);
  radar_of(searches[6]).taper = Window::hann;
  for (std::size_t i = 0; i < searches.size(); ++i) {
    SCOPED_TRACE(i);
    expect_finds(searches[i], targets);
  }
}

TEST_P(RadarAngles, AreFoundBySparseAndUnevenArraysAndToTheEdgesOfTheView) {
  expect_finds(with_antennas(small, line_of(8)), {{20, 3, 60, -84}, {60, -5, 60, 86}});
  expect_finds(with_antennas(small, {{0, 0}, {1, 0}, {20, 0}, {21, 0}}),
               {{20, 3, 40, -41}, {60, -5, 40, 13}});
  expect_finds(with_antennas(small, {{0, 0}, {0.9, 0.2}, {2.3, 1.1}, {0.4, 1.9}, {3.1, -0.8}}),
               {{20, 3, 45, -50, 30}, {60, -5, 45, 10, -45}});
  // Three half wavelengths apart, 15 and -24 degrees look the same.
  expect_finds(with_antennas(small, {{0, 0}, {3, 0}, {6, 0}}),
               {{20, 3, 40, 15}, {60, -5, 40, -19}});
}

// With unit noise and an SNR of s in each channel, the bound on a direction cosine's variance is
// 1 / (2 s π² Σ (x - mean)²). These arrays' two axes are independent.
TEST_P(RadarAngleError, IsUnderOneAndAHalfTimesTheCramerRaoBound) {
  struct Case {
    const char* name;
    Search search;
    double snr_db;
    double spreads[2];
  };
  const Search line = with_antennas(fmcw_search(16, 64), line_of(8), 2);
  for (const auto& [name, search, snr_db, spreads] :
       {Case{"line", line, 17, {42, 0}}, Case{"strong_line", line, 50, {42, 0}},
        Case{"raised", with_antennas(line, kRaised, 3), 25, {47, 8.0 / 3}}}) {
    constexpr int kFrames = 150;
    constexpr int kEach = 3;
    std::mt19937 random(seed_in_this_round(5));
    std::uniform_real_distribution<double> any(-1, 1);
    const Echoes noise = noise_frames(search, kFrames);
    const auto frame_values = std::ssize(noise) / kFrames;
    Echoes x;
    std::vector<Target> sent;
    for (auto first = noise.begin(); first != noise.end(); first += frame_values) {
      Echoes frame(first, first + frame_values);
      for (int i = 0; i < kEach; ++i) {
        sent.push_back({12 + 20 * i + any(random), 5 * (i - 1) + any(random), snr_db,
                        55 * any(random), spreads[1] > 0 ? 25 * any(random) : 0});
        add(frame, search, sent.back());
      }
      x.insert(x.end(), frame.begin(), frame.end());
    }
    const auto found = detect(search, backend, x);
    ASSERT_EQ(found.size(), sent.size()) << name;
    double squares[2] = {};
    for (std::size_t i = 0; i < sent.size(); ++i) {
      const TargetEstimate& target = target_of(found[i]);
      const double elevation = sent[i].elevation_deg * kRadians;
      squares[0] += std::pow(target.x_m.value() / target.range_m -
                                 std::sin(sent[i].azimuth_deg * kRadians) * std::cos(elevation),
                             2);
      squares[1] += std::pow(target.z_m.value_or(0) / target.range_m - std::sin(elevation), 2);
    }
    for (int axis = 0; axis < 2 && spreads[axis] > 0; ++axis) {
      const double bound =
          1 / (2 * std::pow(10, snr_db / 10) * std::pow(std::numbers::pi, 2) * spreads[axis]);
      const double ratio = std::sqrt(squares[axis] / (kFrames * kEach) / bound);
      RecordProperty(std::string(name) + (axis == 0 ? "_x" : "_z"), std::to_string(ratio));
      EXPECT_GT(ratio, 0.9) << name;
      EXPECT_LT(ratio, 1.5) << name;
    }
  }
}

TEST_P(RadarAngles, OfAWeakTargetAreNotPulledByAStrongOneAtItsVelocity) {
  expect_finds(with_antennas(fmcw_search(32, 256), line_of(8)),
               {{60.5, 5, 70, -30}, {85.2, 5, 26, 20}}, 1.5);
}

// The stronger of two is reported first.
TEST_P(RadarAngles, PartTwoTargetsInOneCell) {
  const Search line = with_antennas(small, line_of(8), 2);
  expect_finds(line, {{40.3, 5.4, 40, -25}, {40.3, 5.4, 30, 20}}, 1);
  // Three quarters of a beam apart.
  expect_finds(line, {{40.3, 0, 50, 4}, {40.3, 0, 49, 15}}, 1);
  expect_finds(with_antennas(small, line_of(4)), {{40.3, 5.4, 40, -25}, {40.3, 5.4, 39, 20}}, 1);
  const Search raised = with_antennas(small, kRaised, 3);
  const std::vector<Target> pair{{40.3, 37.4, 45, -25, 10}, {40.3, 37.4, 39, 20, -15}};
  expect_finds(raised, pair, 1);
  const auto found = detect(raised, backend, scene_of(raised, pair));
  EXPECT_NEAR(found.at(0).power_dbfs - found.at(1).power_dbfs, 6, 0.3);
}

TEST_P(RadarAngles, KeepOneTargetWholeDespiteErrorsOfPhaseAndNoiseThatChannelsShare) {
  const Search search = with_antennas(small, line_of(8), 2);
  const std::vector<Target> targets{{20.3, 5.4, 60, -30}, {60.5, 0, 60, 10}, {100, -9, 26, 40}};
  for (unsigned seed = 0; seed < 8; ++seed) {
    Echoes x = noise_frames(search, 1, seed + 3);
    share_noise(x, search, 0.9F, 8);
    for (const Target& target : targets) add(x, search, target);
    distort(x, phase_errors(8, 8, seed));
    expect_finds(search, x, targets, 4);
  }
}

// These gains give exactly the samples of a second echo, 20 dB down and 30 degrees away.
TEST_P(RadarAngles, KeepOneTargetWholeDespiteErrorsThatRepeatWithTheReceivers) {
  const Search search = with_antennas(small, line_of(8), 2);
  const Target target{40.3, 5.4, 70};
  Echoes x = scene_of(search, {target});
  distort(x, {1.1, {1, 0.1}, 0.9, {1, -0.1}});
  expect_finds(search, x, {target}, 1);
}

TEST_P(RadarAngles, UnfoldVelocitiesWhereTheTransmittersTell) {
  Search two = with_antennas(small, line_of(8), 2);
  const std::vector<Target> fast{
      {20.3, 16.2, 30, -30}, {50, -29.4, 30, 10}, {80.5, 15.8, 30, 45}, {110, 3, 30, 0}};
  expect_finds(two, fast, 1);
  expect_finds(with_antennas(small, kRaised, 3),
               {{20.3, 32, 40, -30, 10}, {50, -45.4, 40, 10, -20}, {80, 0, 40}}, 1);
  radar_of(two).unfold = false;
  const Plan plan = plan_search(two, backend);
  for (const Detection& found : detect(two, backend, scene_of(two, fast)))
    EXPECT_LE(std::abs(target_of(found).velocity_m_s), plan.radar->max_velocity_m_s);
  // Transmitters in a column cannot tell a fold from an elevation, so the slowest reading holds.
  expect_finds(with_antennas(small, {{0, 0}, {1, 0}, {0, 1}, {1, 1}, {0, 2}, {1, 2}}, 3),
               {{20.3, 14, 50, -30, 25}, {50, -9, 50, 10, -30}});
}

TEST_P(RadarAngles, LeaveACrowdOfStillEchoesAtRest) {
  const Search search = with_antennas(fmcw_search(16, 256), line_of(8), 2);
  std::mt19937 random(seed_in_this_round(7));
  std::uniform_real_distribution<double> any(-1, 1);
  Echoes x = noise_frames(search, 1);
  for (int i = 0; i < 45; ++i) {
    const int cell = i / 3;
    add(x, search, {12 + 16 * cell + 0.3 * any(random), 0, 45 + 5 * any(random), 50 * any(random)});
  }
  const auto found = detect(search, backend, x);
  EXPECT_GE(found.size(), 15);
  for (const Detection& echo : found) EXPECT_NEAR(target_of(echo).velocity_m_s, 0, 0.3);
}

TEST_P(RadarAngles, ComeRightWithTheCalibrationThatAReflectorGives) {
  Search search = with_antennas(small, kRaised, 3);
  auto gains = phase_errors(12, 100, 1);
  gains[2] *= 0.5;
  gains[5] = 0;
  Echoes capture = scene_of(search, {{30.3, 0, 50, 10, -5}, {60, 0, 60, -40}}, 4);
  distort(capture, gains);
  const std::vector<std::byte> bytes = stored(capture, search);
  const double cell_m = plan_search(search, backend).radar->range_resolution_m;
  radar::Calibrator calibrator(search, {30.3 * cell_m - 0.1, 10, -5});
  // In pieces, with a gap in the second frame.
  const auto push = [&](std::size_t first, std::size_t end) {
    const std::size_t size = search.input.sample_bytes();
    calibrator.push(static_cast<std::int64_t>(first),
                    std::span(bytes).subspan(first * size, (end - first) * size));
  };
  push(0, 100);
  push(100, 5000);
  push(5001, 16384);
  const radar::Corrections found = calibrator.result().value();
  EXPECT_EQ(found.frames, 3);
  EXPECT_NEAR(found.range_bias_m, 0.1, 0.005);
  EXPECT_EQ(found.gains.at(5), 0.0);

  radar_of(search).calibration = found.gains;
  const std::vector<Target> targets{{20.3, 12.4, 45, -40, 15}, {50.5, -24.5, 45, 25, -10}};
  Echoes x = scene_of(search, targets);
  distort(x, gains);
  expect_finds(search, x, targets, 1);
}

TEST(RadarBoards, PlaceTheirChannelsByTheOrderOfFiringAndTheReceiversThatAreOn) {
  RangeDopplerSearch radar{.transmitters = 3, .antennas = Antennas{.board = "AWR1843BOOST"}};
  const auto places = [&](int channels) {
    std::vector<Antenna> all;
    for (const auto& antenna : radar::channel_antennas(radar, channels))
      all.push_back(antenna.place);
    return all;
  };
  EXPECT_EQ(places(12), kRaised);
  radar.firing_order = std::vector{2U, 4U, 1U};
  radar.receivers = std::vector{2, 4};
  EXPECT_EQ(places(6), (std::vector<Antenna>{{3, 0}, {5, 0}, {5, 1}, {7, 1}, {1, 1}, {3, 1}}));
  // Four lanes, on a board that inverts its second and third receivers.
  radar.antennas->board = "IWR6843ISK-ODS";
  const auto lanes = radar::channel_antennas(radar, 12);
  const double gains[] = {0, -1, 0, 1};
  for (int channel = 0; channel < 12; ++channel)
    EXPECT_EQ(lanes.at(channel).gain, gains[channel % 4]);
}

TEST(RadarBoards, SettingsReadBackWhatTheyWroteOrRefuseIt) {
  const char* const pieces[] = {"0", "1", "3", "-2.5", "1e9", "nan",     ":",   ":",
                                ",", ",", "+", " ",    "1:0", "xwr1642", "\xff"};
  std::mt19937 random(seed_in_this_round(9));
  for (const Setting& setting : radar::antenna_settings()) {
    int accepted = 0;
    for (int i = 0; i < 300; ++i) {
      std::string text;
      for (auto count = random() % 4; count > 0; --count)
        text += pieces[random() % std::size(pieces)];
      Values values;
      try {
        setting.value.store(text, values, {});
      } catch (const BadValue&) {
        continue;
      }
      Values again;
      setting.value.store(setting.value.write(values), again, {});
      EXPECT_TRUE(setting.value.same(values, again)) << text;
      ++accepted;
    }
    EXPECT_GT(accepted, 0) << setting.name;
  }
}

}  // namespace
}  // namespace chirpd::dsp::test
