#include "dsp/detectors/range_doppler/lane_check.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <complex>
#include <numbers>
#include <random>

#include "dsp/core/errors.hpp"

namespace chirpd::dsp {
namespace {

constexpr int kLanePulses = 16;
constexpr int kLaneSamples = 64;
constexpr int kLaneReceivers = 4;

/// Frequencies are in turns a step.
struct LaneEcho {
  double snr_db = 0;
  double range = 0;
  double doppler = 0;
  double angle = 0;
};

/// One frame of noise and echoes, with the receiver's own images 26 dB under them.
std::vector<std::int16_t> lane_frame(PulseLayout layout, const std::vector<LaneEcho>& echoes,
                                     std::mt19937& random) {
  constexpr double kNoiseRms = 8;
  std::normal_distribution<double> noise(0, kNoiseRms / std::numbers::sqrt2);
  std::vector<std::int16_t> values(std::size_t{2} * kLanePulses * kLaneSamples * kLaneReceivers);
  for (int at = 0; 2 * at < std::ssize(values); ++at) {
    const bool together =
        layout == PulseLayout::interleaved || layout == PulseLayout::dca1000_four_lane;
    const int pulse = at / (kLaneSamples * kLaneReceivers);
    const int sample = (together ? at / kLaneReceivers : at) % kLaneSamples;
    const int receiver = (together ? at : at / kLaneSamples) % kLaneReceivers;
    std::complex<double> value;
    for (const LaneEcho& echo : echoes) {
      const double power = std::pow(10, echo.snr_db / 10) * 2.25 / (kLanePulses * kLaneSamples);
      const double turns =
          echo.range * (sample + 99) + echo.doppler * pulse + echo.angle * receiver;
      value += std::polar(kNoiseRms * std::sqrt(power), 2 * std::numbers::pi * turns);
    }
    value += 0.05 * std::conj(value);
    const int run = layout == PulseLayout::dca1000_four_lane  ? 4
                    : layout == PulseLayout::dca1000_two_lane ? 2
                                                              : 1;
    const int first = at / run * 2 * run + at % run;
    values[first] = static_cast<std::int16_t>(std::lround(value.real() + noise(random)));
    values[first + run] = static_cast<std::int16_t>(std::lround(value.imag() + noise(random)));
  }
  return values;
}

radar::LaneCheck lane_check_of(PulseLayout layout) {
  Search search;
  search.input = {parse_sample_format("ci16").value(), 5e6, 77e9, kLaneReceivers};
  search.detector = RangeDopplerSearch{.pulses = kLanePulses,
                                       .pulse_samples = kLaneSamples,
                                       .pulse_period_s = 1e-4,
                                       .slope_hz_s = 2e13,
                                       .layout = layout};
  return radar::LaneCheck(search);
}

/// What it says of these frames, which come in pieces that cut through values.
std::string lane_verdict(PulseLayout layout, const std::vector<std::int16_t>& values) {
  radar::LaneCheck check = lane_check_of(layout);
  const auto bytes = std::as_bytes(std::span(values));
  try {
    for (std::size_t at = 0; at < bytes.size(); at += 4999)
      check.take(at, bytes.subspan(at, std::min<std::size_t>(4999, bytes.size() - at)));
  } catch (const SettingError& error) {
    return error.what();
  }
  return "";
}

TEST(LaneCheck, TheOrderThatGivesGhostsIsRefusedAndTheOtherNamed) {
  struct Case {
    PulseLayout stored;
    PulseLayout read;
    const char* advice;
  };
  for (unsigned seed = 1; seed <= 16; ++seed) {
    std::mt19937 random(seed);
    std::uniform_real_distribution<double> any(-0.5, 0.5);
    // The second frame has the echoes. The weaker may lie where both orders read alike: at a
    // quarter turn a sample, or an eighth or a quarter of a turn from one receiver to the next.
    const std::vector<LaneEcho> echoes{{40, 0.08 + any(random) / 10, any(random), any(random) / 10},
                                       {30, 0.25 + any(random) / 2, any(random), any(random)}};
    for (const Case& each :
         {Case{PulseLayout::planar, PulseLayout::dca1000_two_lane, "layout to planar"},
          Case{PulseLayout::dca1000_two_lane, PulseLayout::planar, "dca1000-2lane"},
          Case{PulseLayout::interleaved, PulseLayout::dca1000_four_lane, "layout to interleaved"},
          Case{PulseLayout::dca1000_four_lane, PulseLayout::interleaved, "dca1000-4lane"}}) {
      std::vector<std::int16_t> values = lane_frame(each.stored, {}, random);
      const std::vector<std::int16_t> second = lane_frame(each.stored, echoes, random);
      values.insert(values.end(), second.begin(), second.end());
      EXPECT_PRED_FORMAT2(testing::IsSubstring, each.advice, lane_verdict(each.read, values))
          << seed;
      EXPECT_EQ(lane_verdict(each.stored, values), "") << seed;
    }
  }
}

TEST(LaneCheck, NeitherNoiseNorAnEchoThatReadsAlikeInBothOrdersIsRefused) {
  for (unsigned seed = 1; seed <= 16; ++seed) {
    std::mt19937 random(seed);
    std::normal_distribution<double> near(0, 0.002);
    const LaneEcho alike{20.0 + 3 * seed, 0.25 + near(random), 0.3, 0.25 + near(random)};
    for (const PulseLayout layout :
         {PulseLayout::interleaved, PulseLayout::planar, PulseLayout::dca1000_two_lane,
          PulseLayout::dca1000_four_lane}) {
      EXPECT_EQ(lane_verdict(layout, lane_frame(layout, {}, random)), "") << seed;
      EXPECT_EQ(lane_verdict(layout, lane_frame(layout, {alike}, random)), "") << seed;
    }
  }
}

}  // namespace
}  // namespace chirpd::dsp
