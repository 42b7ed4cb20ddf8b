#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <numbers>
#include <tuple>
#include <utility>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/pulse/incoherent/sky.hpp"

namespace chirpd::dsp::test {
namespace {

using SubBandSignals = OnEachBackend;
CHIRPD_ON_EACH_BACKEND(SubBandSignals);

const Bank kSkyBank = BankRange{10, 300, {}};

/// The DM is known to within a sweep of about the burst's width.
void expect_burst(const Detection& found, double start, double width, double dm) {
  EXPECT_NEAR(middle_of(found), start + width / 2, 1.5 + width / 2);
  EXPECT_NEAR(dm_of(found), dm, 3 + 2 * width);
}

TEST_P(SubBandSignals, ABurstGivesItsTimeDmWidthAndBoxcarSnr) {
  Sky sky(128, 4096, 1);
  sky.add_burst(2040, 8, 200, 20);  // Across two blocks.
  const auto found = sky.scan(sky.search(kSkyBank), backend);
  ASSERT_EQ(found.size(), 1);
  expect_burst(found[0], 2040, 8, 200);
  EXPECT_NEAR(found[0].samples, 8, 2);
  EXPECT_NEAR(pulse_estimate(found[0]).boxcar_snr.value(), 19.5, 4);
  EXPECT_NEAR(pulse_estimate(found[0]).freq_hz, 1400e6, 1e6);
}

TEST_P(SubBandSignals, ABurstOfAnyStrengthWidthOrSignIsOneEvent) {
  for (const auto& [width, dm, snr] : {std::tuple(1.0, 150.0, 3000.0),
                                       {30.0, 280.0, 500.0},
                                       {4.0, -120.0, 60.0},
                                       {24.0, 100.0, 16.0},
                                       {2.0, 20.0, 300.0}}) {
    SCOPED_TRACE(snr);
    Sky sky(64, 1500, 2);
    sky.add_burst(750.3, width, dm, snr);
    const auto found = sky.scan(sky.search(BankRange{-150, 300, {}}), backend);
    ASSERT_EQ(found.size(), 1);
    expect_burst(found[0], 750.3, width, dm);
    EXPECT_GT(pulse_estimate(found[0]).boxcar_snr.value(), 0.55 * snr);
  }
}

TEST_P(SubBandSignals, AWeakBurstIsKeptWhereAStrongOneCrossesIt) {
  Sky sky(64, 3000, 3);
  sky.add_burst(1500, 3, 280, 400);
  sky.add_burst(1530, 3, 80, 16);
  const auto found = sky.scan(sky.search(kSkyBank), backend);
  ASSERT_EQ(found.size(), 2);
  expect_burst(found[0], 1500, 3, 280);
  expect_burst(found[1], 1530, 3, 80);
}

TEST_P(SubBandSignals, BurstsAreFoundAtBothEndsAndAtEverySeam) {
  Sky sky(32, 6500, 4);
  std::vector<double> starts{10};
  while (starts.back() < 6100) starts.push_back(starts.back() + 337);
  starts.push_back(6495);
  for (const double start : starts) sky.add_burst(start, 4, 60, 28);
  const auto found = sky.scan(sky.search(kSkyBank, 8), backend);
  ASSERT_EQ(found.size(), starts.size());
  for (std::size_t i = 0; i < starts.size(); ++i) expect_burst(found[i], starts[i], 4, 60);
}

TEST_P(SubBandSignals, EachPulseOfABrightPulsarIsOneEventWithItsSnrOverTheNoiseBetweenThem) {
  // Its sweeps overlap, fill a third of the time, or are shorter than a pulse.
  for (const auto& [dm, snr] : {std::pair(250.0, 60.0), {30.0, 25.0}, {30.0, 100.0}, {0.0, 60.0}}) {
    SCOPED_TRACE(dm + snr);
    Sky sky(64, 2400, 12);
    for (int pulse = 0; pulse < 25; ++pulse) sky.add_burst(200 + 80 * pulse, 4, dm, snr);
    const auto found = sky.scan(sky.search(kSkyBank, 8), backend);
    ASSERT_EQ(found.size(), 25);
    double mean = 0;
    for (int pulse = 0; pulse < 25; ++pulse) {
      expect_burst(found[pulse], 200 + 80 * pulse, 4, dm);
      mean += pulse_estimate(found[pulse]).boxcar_snr.value() / 25;
    }
    // Whole spectra hold 94% of a pulse that starts between two.
    EXPECT_NEAR(mean / snr, dm == 0 ? 1 : 0.92, 0.15);
  }
}

TEST_P(SubBandSignals, ABurstInAThirtiethOfTheBandHasItsDm) {
  Sky sky(256, 1400, 13);
  sky.add_burst(700, 2, 500, 30 / std::sqrt(32), 40, 48);
  const auto found = sky.scan(sky.search(BankRange{0, 600, {}}, 8), backend);
  ASSERT_EQ(found.size(), 1);
  EXPECT_NEAR(dm_of(found[0]), 500, 3 * 34);  // 34 sweep those channels over a spectrum.
  EXPECT_NEAR(pulse_estimate(found[0]).freq_hz, 1316e6, 2e6);
  EXPECT_NEAR(found[0].sigma, 26, 6);
}

TEST_P(SubBandSignals, ANarrowBurstTooWeakForTheWholeBandAndForOneChannelIsFound) {
  // Each has an S/N of 13 in its own channels: at most 6.5 in all, and 3.6 in one.
  Sky sky(256, 1800, 19);
  const std::vector<std::pair<int, int>> bands{{7, 20}, {110, 140}, {192, 256}};
  for (int i = 0; const auto& [first, end] : bands)
    sky.add_burst(450 * ++i, 4, 400, 13 * std::sqrt((end - first) / 256.0), first, end);
  const auto found = sky.scan(sky.search(BankRange{300, 500, {}}, 8), backend);
  ASSERT_EQ(found.size(), bands.size());
  for (int i = 0; const auto& [first, end] : bands) {
    const Detection& burst = found[i++];
    EXPECT_NEAR(dm_of(burst), 400, 2000.0 / (end - first));  // A sweep of 6 spectra in them.
    EXPECT_NEAR(pulse_estimate(burst).freq_hz, 1272e6 + (first + end) * 0.5e6,
                (end - first) * 0.5e6 + 2e6);
    EXPECT_NEAR(burst.sigma, 12.5, 4);
  }
}

TEST_P(SubBandSignals, StrongerBlipsInEveryRunHideNoBurstInAFewChannels) {
  Sky sky(256, 2000, 20);
  for (int t = 10; t < 1990; t += 10) {
    const int channel = 64 + t / 10 * 77 % 190;
    sky.add_burst(t, 2, 0, 40.0 / 16, channel, channel + 1);
  }
  sky.add_burst(1000, 2, 500, 30 / std::sqrt(32), 20, 28);
  const auto found = dispersed_among(sky.scan(sky.search(BankRange{400, 600, {}}, 4), backend));
  ASSERT_EQ(found.size(), 1);
  EXPECT_NEAR(pulse_estimate(found[0]).freq_hz, 1296e6, 2e6);
}

TEST_P(SubBandSignals, BurstsThatKeepToTheSameChannelsAreNoKeyedTransmitter) {
  constexpr int kBursts = 12;
  Sky sky(64, 2048, 25);
  for (int i = 0; i < kBursts; ++i) sky.add_burst(100 + 160 * i, 4, 150, 60, 8, 16);
  // One transmitter is keyed in two steps, and one sweeps as a burst does, but for half the time.
  for (int t = 60; t < 2000; t += 110) {
    sky.add_burst(t, 6, 0, 30, 28, 32);
    sky.add_burst(t + 5, 6, 0, 30, 24, 28);
  }
  for (int t = 0; t < 2100; t += 8) sky.add_burst(t, 4, 150, 30, 50, 56);
  const auto found = sky.scan(sky.search(BankRange{100, 200, {}}, 8), backend);
  ASSERT_EQ(found.size(), kBursts);
  for (const Detection& burst : found) {
    EXPECT_NEAR(dm_of(burst), 150, 20);  // That sweeps those channels over 2 spectra.
    EXPECT_NEAR(pulse_estimate(burst).freq_hz, 1320e6, 8e6);
  }
}

TEST_P(SubBandSignals, ChannelsThatAreNoisyForAWhileHoldNoBurst) {
  Sky sky(64, 4096, 21);
  for (int t = 1500; t < 2500; ++t) {
    for (int channel = 20; channel < 26; ++channel)
      sky.at(t, channel) = 100 + 2.2F * (sky.at(t, channel) - 100);
  }
  for (const Detection& each : dispersed_among(sky.scan(sky.search(kSkyBank, 8), backend)))
    ADD_FAILURE() << each.sample << " for " << each.samples << ", DM " << dm_of(each) << ", "
                  << pulse_estimate(each).freq_hz << " Hz, sigma " << each.sigma;
}

TEST_P(SubBandSignals, TwoUprightPatchesOnOneSweepAreNoBurst) {
  Sky sky(128, 2000, 22);
  sky.add_burst(1000, 12, 0, 20, 72, 104);
  sky.add_burst(1050, 12, 0, 20, 8, 40);
  EXPECT_TRUE(dispersed_among(sky.scan(sky.search(kSkyBank), backend)).empty());
}

TEST_P(SubBandSignals, ABurstInTwoPatchesHasItsDm) {
  Sky sky(128, 2000, 23);
  sky.add_burst(1000, 12, 130, 20, 72, 104);
  sky.add_burst(1000, 12, 130, 20, 8, 40);
  const auto found = sky.scan(sky.search(kSkyBank), backend);
  ASSERT_EQ(found.size(), 1);
  expect_burst(found[0], 1000, 12, 130);
}

TEST_P(SubBandSignals, TwoBlipsThatAdjoinAreNoBurst) {
  Sky sky(128, 2000, 14);
  sky.add_burst(1000, 6, 0, 12, 60, 64);
  sky.add_burst(1005, 6, 0, 12, 56, 60);
  EXPECT_TRUE(dispersed_among(sky.scan(sky.search(BankRange{0, 600, {}}), backend)).empty());
}

TEST_P(SubBandSignals, AFastRadarHidesNoBurstInVoltages) {
  const Signal quiet = noise(1 << 19, 16);
  for (const Signal& pulse : {burst(100, 40, 0.2 * kRateHz), noise_burst(3, 35, 15),
                              with_energy(sweep(100, 0.8 * kRateHz), 50)}) {
    Signal x = quiet;
    for (int start = 500; start < std::ssize(x); start += 3001) add(x, start, pulse);
    add_dispersed(x, 300'000, noise_burst(2048, -3.5, 17), 1200);
    const Search search = pulse_search({.dm = BankRange{0, 1400, {}},
                                        .min_width{2048},
                                        .max_width{4096},
                                        .dedispersion = Dedispersion::incoherent});
    const auto found = dispersed_among(pulses_in(scan(search, backend, x)));
    ASSERT_EQ(found.size(), 1);
    EXPECT_NEAR(middle_of(found[0]), 301'024, 600);
    // The radiometer equation gives 20, and a fifth of the spectra are blanked.
    EXPECT_GT(pulse_estimate(found[0]).boxcar_snr.value(), 12);
  }
}

TEST_P(SubBandSignals, ABurstInPartOfTheBandHasItsFrequency) {
  Sky sky(128, 1600, 5);
  sky.add_burst(800, 3, 250, 14, 96, 128);
  const auto found = sky.scan(sky.search(kSkyBank), backend);
  ASSERT_EQ(found.size(), 1);
  EXPECT_NEAR(dm_of(found[0]), 250, 15);
  EXPECT_NEAR(pulse_estimate(found[0]).freq_hz, 1496e6, 6e6);
}

TEST_P(SubBandSignals, InterferenceHasNoDmAndHidesNoBurst) {
  const std::vector<std::pair<const char*, std::function<void(Sky&)>>> kinds{
      {"sparks",
       [](Sky& sky) {
         for (int t = 40; t < 4000; t += 190) sky.add_burst(t, 1 + t % 7, 0, 20 + t / 20.0);
       }},
      {"sparks in half the band",
       [](Sky& sky) {
         for (int t = 100; t < 4000; t += 390) sky.add_burst(t, 2, 0, 80, 20, 52);
       }},
      {"blips",
       [](Sky& sky) {
         for (int t = 50; t < 4000; t += 130)
           sky.add_burst(t, 1 + t % 23, 0, 2 + t % 17, t % 61, t % 61 + 2);
       }},
      {"keyed channels",
       [](Sky& sky) {
         for (int t = 0; t < sky.spectra; ++t) {
           sky.at(t, 9) += sky.random() % 20 == 0 ? 200.0F : 0.0F;
           sky.at(t, 30) += t / 20 % 2 == 0 ? 60.0F : 0.0F;
           sky.at(t, 50) += t / 600 % 2 == 0 ? 90.0F : 0.0F;
           sky.at(t, 60) = 0;
         }
       }},
      {"mains ripple",
       [](Sky& sky) {
         for (int i = 0; i < std::ssize(sky.powers); ++i) {
           const int t = i / sky.channels;
           sky.powers[i] *=
               1 + 0.08F * static_cast<float>(std::sin(2 * std::numbers::pi * 0.05 * t));
         }
       }},
      {"a step in the gain",
       [](Sky& sky) {
         for (float& power : std::span(sky.powers).subspan(64UL * 3000)) power *= 1.5F;
       }},
      {"lost spectra", [](Sky& sky) {
         std::fill_n(&sky.at(700, 0), 64 * 300, 0.0F);
         std::fill_n(&sky.at(2500, 0), 64 * 100, NAN);
         sky.at(3000, 7) = INFINITY;
       }}};
  Sky quiet(64, 4096, 6);
  quiet.add_burst(2000, 4, 200, 20);
  for (const auto& [name, add_to] : kinds) {
    SCOPED_TRACE(name);
    Sky sky = quiet;
    add_to(sky);
    const auto found = dispersed_among(sky.scan(sky.search(kSkyBank), backend));
    ASSERT_EQ(found.size(), 1);
    expect_burst(found[0], 2000, 4, 200);
  }
}

TEST_P(SubBandSignals, ASparkIsOneEventAtDmZero) {
  Sky sky(64, 3000, 7);
  sky.add_burst(1000, 3, 0, 200);
  const auto found = sky.scan(sky.search(kSkyBank), backend);
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(dm_of(found[0]), 0);
  EXPECT_EQ(found[0].sample, 1000);
  EXPECT_EQ(found[0].samples, 3);
}

TEST_P(SubBandSignals, ASweepOfAFewWidthsKeepsItsStrengthAndItsDm) {
  Sky sky(64, 3000, 8);
  sky.add_burst(1000, 8, 30, 20);
  const auto found = sky.scan(sky.search(kSkyBank), backend);
  ASSERT_EQ(found.size(), 1);
  EXPECT_NEAR(dm_of(found[0]), 30, 8);
  EXPECT_GT(found[0].sigma, 15.5);
}

TEST_P(SubBandSignals, AnIgnoredBandIsLeftOut) {
  Sky sky(64, 3000, 9);
  sky.add_burst(1500, 3, 250, 30, 48, 64);
  Search search = sky.search(kSkyBank);
  search.ignore = {{1464e6, 1600e6}};
  EXPECT_TRUE(sky.scan(search, backend).empty());
}

TEST_P(SubBandSignals, ABurstInVoltagesGivesItsTimeAndDm) {
  Signal x = noise(1 << 18, 10);
  add_dispersed(x, 150'000, noise_burst(1024, 0, 11), 1200);
  const Search search = pulse_search({.dm = BankRange{0, 1400, {}},
                                      .min_width{1024},
                                      .max_width{4096},
                                      .dedispersion = Dedispersion::incoherent});
  const auto found = pulses_in(scan(search, backend, x));
  ASSERT_EQ(found.size(), 1);
  EXPECT_NEAR(middle_of(found[0]), 150'512, 200);
  EXPECT_NEAR(dm_of(found[0]), 1200, 80);
  // The radiometer equation gives 32, and a power twice that of the noise.
  EXPECT_NEAR(pulse_estimate(found[0]).boxcar_snr.value(), 30, 7);
  EXPECT_NEAR(found[0].snr_db, 2.8, 0.8);
  EXPECT_NEAR(found[0].power_dbfs, 2.8, 0.8);
}

}  // namespace
}  // namespace chirpd::dsp::test
