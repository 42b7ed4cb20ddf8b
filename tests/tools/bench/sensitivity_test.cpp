#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "dsp/core/statistics.hpp"
#include "tools/bench/sensitivity/curve.hpp"

namespace chirpd::bench {
namespace {

dsp::Backend one_core() {
  return dsp::choose_backend({.kind = dsp::BackendKind::cpu, .threads = 1});
}

TEST(IdealDetector, NeedsTheTextbookSnrForASteadySignal) {
  EXPECT_NEAR((IdealDetector{1, 1e-6}).snr_db_for(0.5), 11.2, 0.06);
  EXPECT_NEAR((IdealDetector{1, 1e-6}).snr_db_for(0.9), 13.2, 0.06);
}

TEST(IdealDetector, FiresAtItsPfaWithNoSignal) {
  EXPECT_NEAR((IdealDetector{23, 1e-4}).probability(-100), 1e-4, 1e-8);
}

TEST(IdealDetector, AgreesWithASimulatedSumOfPowers) {
  constexpr int kWidth = 23;
  constexpr int kTrials = 4000;
  const IdealDetector ideal{kWidth, 1e-6};
  const auto amplitude = static_cast<float>(std::pow(10, ideal.snr_db_for(0.7) / 20));
  const double threshold = kWidth * dsp::snr_for_log_tail(std::log(ideal.pfa), kWidth);
  std::mt19937_64 random(1);
  int found = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const synth::Signal background = synth::noise(kWidth, random);
    const synth::Signal burst = synth::noise_burst(kWidth, random);
    double sum = 0;
    for (int n = 0; n < kWidth; ++n) sum += std::norm(background[n] + amplitude * burst[n]);
    found += sum > threshold ? 1 : 0;
  }
  EXPECT_NEAR(1.0 * found / kTrials, 0.7, 4 * std::sqrt(0.7 * 0.3 / kTrials));
}

TEST(Curve, InterpolatesTheIdealCurveToAFiftiethOfADecibel) {
  const IdealDetector ideal{1, 1e-9};
  Curve curve{1'000'000, {}};
  for (const double db : {11, 12, 13, 14, 15, 16}) {
    curve.points.push_back({db, static_cast<int>(curve.signals * ideal.probability(db))});
  }
  for (const double share : {0.5, 0.9}) {
    EXPECT_NEAR(curve.snr_db_for(share).value_or(0), ideal.snr_db_for(share), 0.02);
  }
}

TEST(Curve, DoesNotExtrapolate) {
  const Curve curve{100, {{10, 60}, {11, 80}}};
  EXPECT_FALSE(curve.snr_db_for(0.5));
  EXPECT_FALSE(curve.snr_db_for(0.9));
}

TEST(SensitivityCases, DrawSignalsOfUnitEnergyThatFitTheirSlots) {
  std::mt19937_64 random(1);
  for (const SensitivityCase& each : sensitivity_cases()) {
    const synth::Signal signal = each.draw(random).samples;
    double energy = 0;
    for (const auto value : signal) energy += std::norm(value);
    EXPECT_NEAR(energy, 1, 1e-4) << each.description;
    EXPECT_LE(2 * std::ssize(signal), each.slot_samples) << each.description;
  }
}

// A tone in the middle of a bin, in a frame of its own with no window, meets its matched filter.
TEST(MeasuredCurve, OfAMatchedFilterShowsNoLoss) {
  constexpr std::int64_t kFrame = 1024;
  SensitivityCase matched = sensitivity_cases().front();
  matched.search.detector = dsp::ChirpSearch{kFrame, 0, dsp::Window::rect};
  matched.slot_samples = 8 * kFrame;
  matched.start_step = kFrame;
  matched.draw = [](std::mt19937_64&) {
    return TrialSignal{synth::sweep(kFrame, 0.25, 0, 0), 0, kFrame};
  };
  const Curve curve = measure_curve(matched, one_core(), 128, 1);
  EXPECT_NEAR(curve.snr_db_for(0.5).value_or(0), matched.ideal.snr_db_for(0.5), 0.6);
  EXPECT_EQ(curve.strays, 0);
}

}  // namespace
}  // namespace chirpd::bench
