// The plan of a pulse search, what it refuses, and the distribution behind its thresholds.
#include <gmock/gmock.h>

#include <cmath>

#include "dsp/core/statistics.hpp"
#include "dsp/detectors/pulse/coadd_noise.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/pulse/pulses.hpp"

namespace chirpd::dsp::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

Plan plan_of(const PulseSearch& pulse) { return plan_search(pulse_search(pulse), cpu_backend()); }

std::string refusal_of(const Search& search) {
  try {
    static_cast<void>(plan_search(search, cpu_backend()));
  } catch (const SettingError& error) {
    return error.what();
  }
  return "accepted";
}

TEST(PulsePlan, TheLevelsCoverTheWidthsAskedFor) {
  const Plan::Pulses levels = *plan_of({.min_width = {3}, .max_width = {1e-3, true}}).pulses;
  EXPECT_EQ(levels.min_width, 2);
  EXPECT_EQ(levels.max_width, 1024);
}

TEST(PulsePlan, MinWidthSetsTheDmStep) {
  const BankRange range{0, 3000, {}};
  EXPECT_GT(plan_of({.dm = range}).trials, 8000);
  EXPECT_LT(plan_of({.dm = range, .min_width = {1e-4, true}}).trials, 500);
}

TEST(PulsePlan, TheBlockFollowsTheLongestSmear) {
  for (const double dm : {10.0, -1000.0, 1e5}) {
    const Plan plan = plan_of({.dm = std::vector<double>{0, dm}, .max_width = {16}});
    const double smear =
        std::abs(dm) * 4.148808e15 * kRateHz *
        (std::pow(kCenterHz - kRateHz / 2, -2) - std::pow(kCenterHz + kRateHz / 2, -2));
    EXPECT_NEAR(plan.pulses->filter_samples, smear, 1);
    EXPECT_GE(plan.pulses->block_samples - plan.hop_samples, smear);
    EXPECT_GT(2 * plan.hop_samples, plan.pulses->block_samples);
  }
}

TEST(PulsePlan, ABankTooLargeToStoreCostsNoMemory) {
  const Plan plan = plan_of({.dm = BankRange{0, 1000, 0.001}});
  EXPECT_GT(plan.trials, 1000000);
  EXPECT_LT(plan.host_bytes, 100 << 20);
}

TEST(PulsePlan, ABankThatIsMadeOnTheFlyFindsItsPulse) {
  const Search search =
      pulse_search({.dm = BankRange{0, 130, 1}, .max_width = {1}, .block_size = 131072});
  Signal x = noise(20000, 1);
  add_dispersed(x, 10000, burst(1, 25), 77);
  const auto pulses = pulses_in(scan(search, cpu_backend(), x));
  ASSERT_EQ(pulses.size(), 1);
  EXPECT_EQ(pulse_estimate(pulses[0]).dm, 77);
}

TEST(PulsePlan, WiderLevelsTakeTheProbabilityOfWidthOne) {
  Search search = pulse_search({.max_width = {256}});
  search.threshold = {Threshold::Kind::snr_db, 13};
  const Plan plan = plan_search(search, cpu_backend());
  EXPECT_NEAR(plan.threshold_db, 13, 1e-3);
  EXPECT_NEAR(plan.pulses->widest_threshold_db,
              10 * std::log10(snr_for_log_tail(-std::pow(10, 1.3), 256)), 0.01);
}

TEST(PulsePlan, WhatCannotRunIsRefusedByName) {
  const auto refusal = [](const PulseSearch& pulse) { return refusal_of(pulse_search(pulse)); };
  const std::vector<double> dm{100};
  EXPECT_THAT(refusal({.min_width = {64}, .max_width = {32}}), StartsWith("min-width"));
  EXPECT_THAT(refusal({.min_width = {NAN}}), StartsWith("min-width"));
  EXPECT_THAT(refusal({.max_width = {100, true}}), StartsWith("max-width"));
  EXPECT_THAT(refusal({.dm = dm, .waveform = Lfm{1e5, 1e-3}}), StartsWith("dm"));
  EXPECT_THAT(refusal({.dm = std::vector<double>{2e6}}), StartsWith("dm"));
  EXPECT_THAT(refusal({.dm = BankRange{0, 9e5, {}}}), HasSubstr("trials"));
  EXPECT_THAT(refusal({.dm = dm, .block_size = 5000}), StartsWith("block-size"));
  EXPECT_THAT(refusal({.dm = std::vector<double>{1000}, .block_size = 4096}),
              HasSubstr("from 16384"));
  EXPECT_THAT(refusal({.block_size = 4096}), StartsWith("block-size"));
  EXPECT_THAT(refusal({.waveform = Lfm{2e6, 1e-3}}), HasSubstr("more than the sample rate"));
  EXPECT_THAT(refusal({.waveform = Lfm{1e5, 1e3}}), HasSubstr("samples long"));
  EXPECT_THAT(refusal({.waveform = recorded(Signal(10))}), HasSubstr("zeros"));
  EXPECT_THAT(refusal({.waveform = recorded(Signal(10, NAN))}), HasSubstr("NaN"));
  EXPECT_THAT(refusal({.waveform = RecordedWaveform{"a", {1, 1}, 2e6}}), HasSubstr("recorded at"));

  Search search = pulse_search({.dm = dm});
  search.input.center_freq_hz = 4e5;
  EXPECT_THAT(refusal_of(search), StartsWith("center-freq"));
  search.input.center_freq_hz = 1e6;
  EXPECT_THAT(refusal_of(search), StartsWith("dm sweeps a pulse over"));
  std::get<PulseSearch>(search.detector).dedispersion = Dedispersion::coherent;
  EXPECT_THAT(refusal_of(search), StartsWith("dm smears a pulse over"));
  search = pulse_search();
  search.threshold = {Threshold::Kind::pfa, 0.5};
  EXPECT_THAT(refusal_of(search), StartsWith("pfa"));
}

TEST(PulsePlan, ASearchThatDoesNotFitIsRefusedWithTheFigures) {
  Search search = pulse_search({.dm = std::vector<double>{1e6}});
  search.input.channels = 1024;
  EXPECT_THAT(refusal_of(search),
              testing::ContainsRegex(
                  "^dm .* blocks of [0-9]+, .* needs .*iB on this machine, which has .*iB free"));
}

TEST(CoaddNoise, IsTheGammaDistributionForWhiteNoise) {
  for (const double terms : {1, 2, 64, 65536}) {
    const pulse::CoaddNoise noise(terms, terms, {});
    for (const double sigma : {3, 7, 1000}) {
      const double sum = terms * snr_for_log_tail(log_tail_for_sigma(sigma), terms);
      EXPECT_NEAR(noise.sigma(sum), sigma, 0.015) << terms;
      EXPECT_NEAR(noise.sigma(noise.sum_at(sigma)), sigma, 1e-4) << terms;
    }
  }
}

TEST(CoaddNoise, IsTheMixOfTwoExponentialsForTwoCorrelatedSamples) {
  // The eigenvalues are 1 ± r, and the tail is (a·exp(-x/a) - b·exp(-x/b)) / (a - b).
  for (const double r : {0.1, 0.5, 0.95}) {
    const pulse::CoaddNoise noise(2, 2, {1 + r * r, 1 + r});
    const double tail =
        ((1 + r) * std::exp(-35 / (1 + r)) - (1 - r) * std::exp(-35 / (1 - r))) / (2 * r);
    EXPECT_NEAR(noise.sigma(35), sigma_for_log_tail(std::log(tail)), 0.02) << r;
  }
}

}  // namespace
}  // namespace chirpd::dsp::test
