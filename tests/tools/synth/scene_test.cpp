#include "tools/synth/scene.hpp"

#include <gtest/gtest.h>

#include <complex>
#include <cstring>
#include <numbers>

namespace chirpd::chirpctl {
namespace {

template <typename Value>
std::vector<Value> render(const synth::Scene& scene, std::size_t block = 1000) {
  synth::SceneRenderer renderer(scene);
  std::vector<std::byte> bytes;
  while (renderer.samples() < scene.samples) {
    const auto next = renderer.next(block);
    bytes.insert(bytes.end(), next.begin(), next.end());
  }
  std::vector<Value> values(bytes.size() / sizeof(Value));
  std::memcpy(static_cast<void*>(values.data()), bytes.data(), bytes.size());
  return values;
}

dsp::Input input(const char* format) { return {dsp::parse_sample_format(format).value(), 1000}; }

TEST(Scene, AChirpHasItsSpanLevelAndFrequency) {
  const auto x =
      render<std::complex<double>>({input("cf64"), 400, -200, 1, {{100, 200, 50, 300, 180}}});
  ASSERT_EQ(x.size(), 400U);
  EXPECT_LT(std::abs(x[99]) + std::abs(x[300]), 1e-8);
  for (std::size_t n = 100; n < 299; ++n) {
    EXPECT_NEAR(std::abs(x[n]), 0.1, 1e-8);
    const double hz = std::arg(x[n + 1] / x[n]) / (2 * std::numbers::pi) * 1000;
    EXPECT_NEAR(hz, 50 + 300 * (static_cast<double>(n) + 0.5 - 200) / 1000, 1e-4);
  }
}

TEST(Scene, NoiseHasThePowerAskedForInComplexAndRealFormats) {
  constexpr int kSamples = 40'000;
  for (const char* format : {"cf32", "rf32"}) {
    double energy = 0;
    for (const float value : render<float>({input(format), kSamples, -20})) energy += value * value;
    EXPECT_NEAR(energy / kSamples, 0.01, 0.0003) << format;
  }
}

TEST(Scene, IntegersAreScaledOrderedAndClipped) {
  // One sample of 0.5 - 0j, and one of 10 + 0j.
  const auto scene = [](const char* format) {
    return synth::Scene{input(format), 2, -200, 1, {{0, 1, 0, 0, 193.9794}, {1, 1, 0, 0, 220}}};
  };
  using Bytes = std::vector<std::uint8_t>;
  EXPECT_EQ(render<std::uint8_t>(scene("ci16_le")), (Bytes{0, 0x40, 0, 0, 0xff, 0x7f, 0, 0}));
  EXPECT_EQ(render<std::uint8_t>(scene("ci16_be")), (Bytes{0x40, 0, 0, 0, 0x7f, 0xff, 0, 0}));
  const Bytes unsigned_bytes = render<std::uint8_t>(scene("cu8"));
  EXPECT_NEAR(unsigned_bytes[0], 191.5, 0.5);
  EXPECT_NEAR(unsigned_bytes[1], 127.5, 0.5);
  EXPECT_EQ(unsigned_bytes[2], 255);
}

TEST(Scene, TheSeedDecidesTheBytesAndTheBlocksDoNot) {
  synth::Scene scene{input("ci16"), 500, -20, 7, {{10, 400, 50, 300, 0}}};
  scene.input.channels = 3;
  const auto first = render<std::int16_t>(scene, 500);
  EXPECT_EQ(first.size(), 500U * 3 * 2);
  EXPECT_EQ(render<std::int16_t>(scene, 7), first);
  scene.seed = 8;
  EXPECT_NE(render<std::int16_t>(scene, 500), first);
}

using Samples = std::vector<std::complex<double>>;
constexpr double kTurn = 2 * std::numbers::pi;
constexpr double kC = 299'792'458;

/// Its signals, at 200 dB, come out with an amplitude of 1 and next to no noise.
synth::Scene quiet(const dsp::Input& input, std::int64_t samples) { return {input, samples, -200}; }

TEST(Scene, DispersionDelaysEachFrequencyByTheColdPlasmaLaw) {
  // So wide a band that the quadratic approximation is off by hundreds of samples.
  const dsp::Input band{dsp::parse_sample_format("cf64").value(), 10e6, 50e6};
  for (const double dm : {1e-3, -1e-3}) {
    synth::Scene scene = quiet(band, 20'000);
    scene.dispersed = {{10'000, 1, dm, 200}};
    const Samples x = render<std::complex<double>>(scene);
    EXPECT_EQ(render<std::complex<double>>(scene, 77), x);
    double energy = 0;
    for (const auto value : x) energy += std::norm(value);
    EXPECT_NEAR(energy, 1, 1e-3);
    for (const double hz : {-4e6, -1e6, 0.0, 4e6}) {
      // The group delay is the centroid in time of one frequency.
      std::complex<double> sum, moment;
      for (std::size_t n = 0; n < x.size(); ++n) {
        const auto term = x[n] * std::polar(1.0, -kTurn * hz / 10e6 * static_cast<double>(n));
        sum += term;
        moment += term * static_cast<double>(n);
      }
      const double delay_s = 4.148808e15 * dm * (std::pow(50e6 + hz, -2) - std::pow(50e6, -2));
      EXPECT_NEAR((moment / sum).real(), 10'000 + delay_s * 10e6, 10) << dm << " at " << hz;
    }
  }
}

TEST(Scene, ABeatSignalFollowsTheDelayOfAMovingTarget) {
  synth::Scene scene = quiet({dsp::parse_sample_format("cf64").value(), 5e6, 77e9, 2}, 2 * 4 * 16);
  const dsp::RangeDopplerSearch radar{4, 16, 100e-6, 0.25, -20e12};
  scene.radar = synth::RadarScene{radar, {{10, 3, 200, 30}}};
  const Samples x = render<std::complex<double>>(scene, 7);
  const auto at = [&](std::size_t pulse, std::size_t n, std::size_t channel = 0) {
    return x.at((pulse * 16 + n) * 2 + channel);
  };
  const double doppler_hz = 2 * 3 * 77e9 / kC;
  EXPECT_NEAR(std::arg(at(0, 9) / at(0, 8)) / kTurn * 5e6, -2 * 20e12 * 10 / kC + doppler_hz, 1);
  EXPECT_NEAR(std::arg(at(4, 9) / at(4, 8)) / kTurn * 5e6, -2 * 20e12 * 10.75 / kC + doppler_hz, 1);
  EXPECT_NEAR(std::arg(at(1, 8) / at(0, 8)) / kTurn / 100e-6, doppler_hz, 0.01);
  EXPECT_NEAR(std::arg(at(0, 8, 1) / at(0, 8)), kTurn / 4, 1e-6);
}

TEST(Scene, APulsedEchoIsLateByItsRangeAndLosesPhaseGoingAway) {
  synth::Scene scene = quiet({dsp::parse_sample_format("cf64").value(), 5e6, 3e9}, 2 * 200);
  const dsp::RangeDopplerSearch radar{2, 200, 100e-6, {}, {}, dsp::Lfm{2e6, 20e-6}};
  scene.radar = synth::RadarScene{radar, {{1500, 100, 200}}};
  const Samples x = render<std::complex<double>>(scene);
  const double delay_s = 2 * 1500 / kC;  // 50.03 samples.
  EXPECT_LT(std::abs(x[30]) + std::abs(x[170]), 1e-6);
  for (std::size_t n = 70; n < 130; ++n) {
    const double time_s = static_cast<double>(n) / 5e6;
    const double turns =
        1e11 / 2 * std::pow(time_s - delay_s - 10e-6, 2) - 2 * 3e9 * (1500 + 100 * time_s) / kC;
    EXPECT_LT(std::abs(x[n] - std::polar(1.0, kTurn * turns)), 2e-3) << n;
  }
  EXPECT_NEAR(std::arg(x[300] / x[100]) / kTurn / 100e-6, -2 * 100 * 3e9 / kC, 1);
}

TEST(Scene, EachLayoutStoresTheSameValuesInItsOwnOrder) {
  const auto stored = [](dsp::PulseLayout layout, bool swap_iq = false) {
    synth::Scene scene =
        quiet({dsp::parse_sample_format("cf64").value(), 5e6, 77e9, 8, swap_iq}, 4);
    const dsp::RangeDopplerSearch radar{.pulses = 1,
                                        .pulse_samples = 4,
                                        .pulse_period_s = 1e-4,
                                        .slope_hz_s = 2e13,
                                        .layout = layout,
                                        .transmitters = 2};
    scene.radar = synth::RadarScene{radar, {{3, 2, 200, 11}}};
    return render<double>(scene);
  };
  // Receiver 2 of the second transmitter, at sample 3.
  const std::vector<double> plain = stored(dsp::PulseLayout::interleaved);
  const auto holds = [&](const std::vector<double>& x, std::size_t i, std::size_t q) {
    return std::abs(x.at(i) - plain[60]) + std::abs(x.at(q) - plain[61]) < 1e-8;
  };
  EXPECT_TRUE(holds(stored(dsp::PulseLayout::planar), 54, 55));
  EXPECT_TRUE(holds(stored(dsp::PulseLayout::dca1000_two_lane), 53, 55));
  EXPECT_TRUE(holds(stored(dsp::PulseLayout::dca1000_two_lane, true), 55, 53));
  EXPECT_TRUE(holds(stored(dsp::PulseLayout::dca1000_four_lane), 58, 62));
}

}  // namespace
}  // namespace chirpd::chirpctl
