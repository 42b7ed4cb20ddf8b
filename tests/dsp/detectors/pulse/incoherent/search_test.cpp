#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <string>
#include <tuple>
#include <utility>

#include "dsp/detectors/pulse/incoherent/design.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/pulse/incoherent/sky.hpp"

namespace chirpd::dsp::test {
namespace {

using SubBandSearch = OnEachBackend;
CHIRPD_ON_EACH_BACKEND(SubBandSearch);
using SubBandsOnGpu = OnGpu;

Search wide_band(double center_hz, double dm) {
  Search search =
      pulse_search({.dm = BankRange{0, dm, {}}, .min_width{1e-3, true}, .max_width{32e-3, true}});
  search.input = {{SampleFormat::Kind::signed_integer, 8}, 400e6, center_hz, 2};
  return search;
}

std::string refused_setting(const Search& search) {
  try {
    std::ignore = plan_search(search, cpu_backend());
  } catch (const SettingError& error) {
    return error.setting();
  }
  return "";
}

TEST(SubBandPlan, AutoTakesSubBandsOnlyWhereTheyLoseLittleAndSaveWork) {
  const auto sub_bands = [](const Search& search) {
    return plan_search(search, cpu_backend()).pulses->sub_bands;
  };
  EXPECT_LE(sub_bands(wide_band(1400e6, 1000)).value().loss_db, 0.5);
  const auto takes_them = [&](double rate_hz, const BankRange& dms, double width_s,
                              Dedispersion method = Dedispersion::automatic) {
    Search search = wide_band(1400e6, 0);
    search.input.sample_rate_hz = rate_hz;
    search.detector = PulseSearch{
        .dm = dms, .min_width{width_s, true}, .max_width{2e-3, true}, .dedispersion = method};
    return sub_bands(search).has_value();
  };
  EXPECT_TRUE(takes_them(20e6, {0, 1000, {}}, 1e-3));
  EXPECT_FALSE(takes_them(20e6, {0, 1000, {}}, 1e-3, Dedispersion::coherent));
  EXPECT_FALSE(takes_them(20e6, {0, 1000, {}}, 1e-5)) << "they would lose too much";
  EXPECT_FALSE(takes_them(20e6, {900, 1000, {}}, 1e-3)) << "the trials are few";
  EXPECT_FALSE(takes_them(1e6, {0, 12'000, {}}, 1e-3)) << "one core keeps up";
}

TEST(SubBandPlan, RefusalsNameTheirSetting) {
  const Search good = Sky(64, 1, 1).search(BankRange{0, 100, {}});
  const auto with = [&](auto change) {
    Search search = good;
    change(search, pulse_of(search));
    return refused_setting(search);
  };
  using Own = PulseSearch&;
  EXPECT_EQ(refused_setting(good), "");
  EXPECT_EQ(with([](Search&, Own own) { own.dm.reset(); }), "dm");
  EXPECT_EQ(with([](Search&, Own own) { own.dedispersion = Dedispersion::coherent; }),
            "dedispersion");
  EXPECT_EQ(with([](Search&, Own own) { own.waveform = Lfm{10, 1}; }), "waveform");
  EXPECT_EQ(with([](Search&, Own own) { own.block_size = 4096; }), "block-size");
  EXPECT_EQ(with([](Search&, Own own) { own.max_width = {1 << 24}; }), "max-width");
  EXPECT_EQ(with([](Search& all, Own) { all.input.channels = 1; }), "channels");
  EXPECT_EQ(with([](Search& all, Own) { all.input.center_freq_hz = 100e6; }), "center-freq");
  EXPECT_EQ(with([](Search& all, Own) { all.input.sample_rate_hz = 1e12; }), "dm");
  EXPECT_EQ(with([](Search& all, Own) { all.threshold.value = 1e9; }), "false-alarm-rate");
}

/// Brute force has the same DMs, every spectrum, and boxcars of every power of two.
TEST(SubBandPlan, TheTreeIsWithinHalfADecibelOfBruteForce) {
  const Sky sky(256, 1, 1);
  const incoherent::Design design =
      incoherent::make_design(sky.search(BankRange{0, 1000, {}}), cpu_backend());
  const incoherent::Tier& tier = design.tiers[0];
  std::mt19937 random(1);
  std::uniform_real_distribution<double> uniform;
  for (const double width : {1, 2, 4}) {
    std::array<double, 2> sums{};
    for (int pulse = 0; pulse < 100; ++pulse) {
      const auto trial = static_cast<int>(random() % tier.trials());
      const double dm = tier.dms[trial] + (uniform(random) - 0.5) * tier.dms[1];
      const double start = 8 + uniform(random);
      for (const bool brute : {false, true}) {
        std::array<double, 32> totals{};  // Of the profile, up to each time.
        for (int channel = 0; channel < sky.channels; ++channel) {
          const double lag =
              brute
                  ? std::round(sky.delay(tier.dms[trial], 0) - sky.delay(tier.dms[trial], channel))
                  : tier.tree.lag(trial, channel);
          const double from = start + sky.delay(dm, channel) - sky.delay(dm, 0) + lag;
          for (int t = 0; t < 32; ++t) totals[t] += std::clamp(t - from, 0.0, width);
        }
        double best = 0;
        for (const int boxcar : {1, 2, 3, 4, 6, 8}) {
          for (int t = boxcar; t < 32 && !(brute && boxcar % 3 == 0); ++t)
            best = std::max(best, (totals[t] - totals[t - boxcar]) / std::sqrt(boxcar));
        }
        sums[brute ? 1 : 0] += best;
      }
    }
    EXPECT_LT(10 * std::log10(sums[1] / sums[0]), 0.5) << width;
  }
}

TEST_P(SubBandSearch, FalseAlarmsComeAtTheRateAskedFor) {
  constexpr double kAsked = 100;
  for (const int kind : {0, 1, 2}) {
    Sky sky(32, 32768, 2, kind == 1 ? 2 : 0);  // Gaussian, skewed, and correlated.
    for (std::size_t i = 0; kind == 2 && i + 33 < sky.powers.size(); ++i)
      sky.powers[i] += 0.5F * sky.powers[i + 1] + 0.5F * sky.powers[i + 32];
    Search search = sky.search(BankRange{100, 400, {}}, 16);
    search.threshold.value = kAsked / 32.768;
    const auto count = static_cast<double>(sky.scan(search, backend).size());
    EXPECT_GT(count, kAsked / 2) << kind;
    EXPECT_LT(count, kAsked * 2) << kind;
  }
}

TEST_P(SubBandSearch, TheLowestThresholdLeavesTheNoiseAsItIs) {
  const Sky sky(16, 2500, 18);
  Search search = sky.search(BankRange{0, 100, {}});
  search.threshold = {Threshold::Kind::sigma, 1};
  const auto found = sky.scan(search, backend);
  ASSERT_FALSE(found.empty());
  EXPECT_LT(std::ranges::max(found, {}, &Detection::sigma).sigma, 6.5);
}

Sky busy_sky() {
  Sky sky(50, 7000, 3);
  for (int t = 100; t < 7000; t += 450) sky.add_burst(t, 1 + t % 11, t % 4 * 100, 15 + t % 40);
  return sky;
}

TEST_P(SubBandSearch, FindsTheSameHoweverTheBytesAreCut) {
  const Sky sky = busy_sky();
  Signal x = noise(1 << 18, 4);
  add_dispersed(x, 100'000, noise_burst(1024, 0, 5), 900);
  const std::vector<std::byte> voltages = encode(x);
  const Search of_voltages = pulse_search(
      {.dm = BankRange{0, 1000, {}}, .min_width{1024}, .dedispersion = Dedispersion::incoherent});
  for (const auto& [search, all] :
       {std::pair(sky.search(BankRange{0, 400, {}}), sky.bytes()), {of_voltages, voltages}}) {
    std::array<Findings, 2> findings;
    const auto detector = make_detector(search, backend);
    detector->push(all, findings[0]);
    detector->finish(findings[0]);
    const auto other = make_detector(search, backend);
    std::mt19937 random(1);
    for (std::span bytes = all; !bytes.empty();) {
      const auto piece =
          bytes.first(std::min(bytes.size(), 1 + random() % (random() % 2 == 0 ? 13 : 90'000)));
      other->push(piece, findings[1]);
      if (random() % 4 == 0) other->drain(findings[1]);
      bytes = bytes.subspan(piece.size());
    }
    other->finish(findings[1]);
    EXPECT_FALSE(findings[0].empty());
    EXPECT_TRUE(findings[0] == findings[1]);
  }
}

TEST_P(SubBandSearch, GoesOnAfterAGapAndAnswersWithinItsLatency) {
  Sky before(32, 2500, 6);
  before.add_burst(2450, 4, 100, 500);
  before.at(5, 5) = NAN;
  Sky after(32, 6000, 7);
  after.add_burst(200, 4, 100, 25);
  const auto detector = make_detector(before.search(BankRange{0, 300, {}}), backend);
  Findings findings;
  detector->push(before.bytes(), findings);
  detector->finish(findings);
  EXPECT_EQ(pulses_in(std::exchange(findings, {})).size(), 1);
  EXPECT_EQ(detector->nonfinite_samples(), 1);

  detector->seek(1'000'000);
  const Plan& plan = detector->plan();
  EXPECT_LE(plan.latency_s * 1000, 8 * plan.frame_samples);
  detector->push(after.bytes().first(128 * std::lround(260 + plan.latency_s * 1000)), findings);
  detector->drain(findings);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_NEAR(pulses_in(findings)[0].sample, 1'000'200, 2);
}

TEST(SubBandPlan, TheLatencyIsWithinEightFramesAndTheWarmUpWithinThirtyTwo) {
  const auto expect_prompt = [](Search search) {
    search.threshold = {Threshold::Kind::sigma, 7};
    const Plan plan = plan_search(search, cpu_backend());
    const double frame_s = static_cast<double>(plan.frame_samples) / search.input.sample_rate_hz;
    EXPECT_LE(plan.latency_s, 8 * frame_s);
    EXPECT_LE(plan.warm_up_s, 32 * frame_s);
  };
  for (const double width : {4096, 4300, 16'385}) {
    for (const double dm : {10, 500, 4000}) {
      SCOPED_TRACE(testing::Message() << width << " at " << dm);
      expect_prompt(Sky(2, 1, 1).search(BankRange{0.9 * dm, dm, {}}, width));
      for (const double least : {1000.0, width}) {
        expect_prompt(pulse_search({.dm = BankRange{0.9 * dm, dm, {}},
                                    .min_width{least},
                                    .max_width{width},
                                    .dedispersion = Dedispersion::incoherent}));
      }
    }
  }
}

TEST_P(SubBandSearch, AnswersWithinEightFramesWhereAFrameIsItsWidestPulse) {
  for (const int frame : {4500, 8192}) {
    Signal x = noise(64L * frame, 19);
    const std::array starts{frame * 51 / 2, frame * 43};
    for (const int start : starts) add_dispersed(x, start, noise_burst(2048, 0, 20), 400);
    const auto detector = make_detector(pulse_search({.dm = BankRange{0, 500, {}},
                                                      .min_width{1024},
                                                      .max_width{static_cast<double>(frame)},
                                                      .dedispersion = Dedispersion::incoherent}),
                                        backend);
    ASSERT_EQ(detector->plan().frame_samples, frame);
    const std::vector<std::byte> bytes = encode(x);
    std::size_t sent = 0;
    for (const int start : starts) {
      const std::size_t end = (start + 2048 + 8 * frame + frame / 2) * (bytes.size() / x.size());
      Findings findings;
      detector->push(std::span(bytes).first(end).subspan(std::exchange(sent, end)), findings);
      const auto found = pulses_in(findings);
      ASSERT_EQ(found.size(), 1);
      EXPECT_NEAR(middle_of(found[0]), start + 1024, 300);
      EXPECT_NEAR(dm_of(found[0]), 400, 150);
    }
  }
}

TEST_P(SubBandSearch, BlipsThatFindNoRoomAreAnnounced) {
  // Each goes on in the next channel, so it takes a fit. None passes, and clears no other.
  Sky sky(192, 3900, 24);
  for (int run = 0; run < 2048; run += 64) {
    for (int channel = 0; channel < sky.channels; channel += 4) {
      const auto t = static_cast<int>(run + sky.random() % 56);
      sky.at(t + 1, channel) += 150;
      sky.at(t, channel + 1) += 150;
    }
  }
  Search search = sky.search(BankRange{245, 250, {}}, 2);
  search.threshold = {Threshold::Kind::sigma, 50};
  const auto detector = make_detector(search, backend);
  Findings findings;
  detector->push(sky.bytes(), findings);
  detector->finish(findings);
  EXPECT_TRUE(std::ranges::any_of(findings, [](const auto& each) {
    const auto* overflow = std::get_if<Overflow>(&each);
    return overflow != nullptr && overflow->cause == Overflow::Cause::candidates;
  }));
}

TEST_P(SubBandSearch, DrawsAWaterfallOfItsChannels) {
  Sky sky(64, 4096, 8);
  for (int t = 0; t < sky.spectra; ++t) sky.at(t, 40) *= 10;
  const auto detector = make_detector(sky.search(BankRange{0, 100, {}}), backend);
  detector->watch(PictureRequest{64, 1024});
  Findings findings;
  detector->push(sky.bytes(), findings);
  detector->finish(findings);
  Pictures pictures;
  detector->take_pictures(pictures);
  ASSERT_EQ(pictures.size(), 4);
  const auto& row = std::get<SpectrumRow>(pictures[3]);
  EXPECT_EQ(row.sample, 3072);
  EXPECT_DOUBLE_EQ(row.low_hz, 1272e6);
  EXPECT_NEAR(row.floor_dbfs[39], 20, 0.1);
  EXPECT_NEAR(row.floor_dbfs[40], 30, 0.1);
  EXPECT_NEAR(row.power_dbfs[40], 31.3, 0.6);
  EXPECT_NEAR(detector->spectrum(64).value().floor_dbfs[40], 30, 0.1);
}

TEST_P(SubBandSearch, ARealLowerSidebandGivesTheSkysDmAndFrequency) {
  // A tone that rises in the samples falls on the sky, from the centre frequency down.
  constexpr double kDm = 2000;
  Signal x = noise(1 << 18, 17);
  double turns = 0;
  for (int n = 0; n < 8000; ++n) {
    const double sky_hz =
        1 / std::sqrt(n / kRateHz / (4.148808e15 * kDm) + std::pow(kCenterHz, -2));
    turns += (kCenterHz - sky_hz) / kRateHz;
    x[100'000 + n] += std::polar(0.6, 2 * std::numbers::pi * turns);
  }
  Search search = pulse_search(
      {.dm = BankRange{0, 3000, {}}, .min_width{1024}, .dedispersion = Dedispersion::incoherent});
  search.input.format.complex = false;
  search.input.lower_sideband = true;
  const auto found = pulses_in(scan(search, backend, x));
  ASSERT_EQ(found.size(), 1);
  EXPECT_NEAR(dm_of(found[0]), kDm, 60);
  EXPECT_NEAR(middle_of(found[0]), 100'000, 200);
  EXPECT_NEAR(pulse_estimate(found[0]).offset_hz, -kRateHz / 4, kRateHz / 20);
}

TEST_P(SubBandSearch, APolarisationWithLessGainCountsAsMuch) {
  std::array<Signal, 2> both{noise(1 << 17, 12), noise(1 << 17, 13)};
  add_dispersed(both[1], 70'000, noise_burst(2048, -1, 14), 1000);
  Signal x;
  for (std::size_t n = 0; n < both[0].size(); ++n)
    x.insert(x.end(), {both[0][n], both[1][n] / 10.0});
  Search search = pulse_search({.dm = BankRange{0, 1400, {}},
                                .min_width{2048},
                                .max_width{2048},
                                .dedispersion = Dedispersion::incoherent});
  search.input.channels = 2;
  const auto found = pulses_in(scan(search, backend, x));
  ASSERT_EQ(found.size(), 1);
  // The radiometer equation gives 25 with equal weights, and 0.4 with none.
  EXPECT_GT(pulse_estimate(found[0]).boxcar_snr.value(), 15);
}

void expect_alike(const std::vector<Detection>& here, const std::vector<Detection>& there) {
  ASSERT_FALSE(here.empty());
  ASSERT_EQ(here.size(), there.size());
  for (std::size_t i = 0; i < here.size(); ++i) {
    EXPECT_EQ(here[i].sample, there[i].sample);
    EXPECT_NEAR(here[i].sigma, there[i].sigma, there[i].sigma / 100);
  }
}

TEST_F(SubBandsOnGpu, FindsWhatTheCpuDoesInSpectra) {
  const Sky sky = busy_sky();
  const Search search = sky.search(BankRange{-100, 400, 0.2}, 64);  // Two chunks.
  expect_alike(sky.scan(search, backend), sky.scan(search, cpu_backend()));
}

TEST_F(SubBandsOnGpu, FindsWhatTheCpuDoesInVoltages) {
  Signal x = noise(1 << 21, 15);
  add(x, 1'000'000, noise_burst(16384, -4, 16));
  x[5000] = NAN;
  // The larger the DM, the longer the frames.
  for (const auto& [format, dm] :
       {std::pair("cf32", 1e3), {"ci8", 4e4}, {"ru16_be", 5e5}, {"rf64", 1e6}}) {
    SCOPED_TRACE(format);
    Search search = pulse_search({.dm = BankRange{0, dm, {}},
                                  .min_width{16384},
                                  .max_width{16384},
                                  .dedispersion = Dedispersion::incoherent});
    search.input.format = parse_sample_format(format).value();
    search.input.center_freq_hz = 0.5e9;
    if (search.input.format.kind != SampleFormat::Kind::floating) x[5000] = 0;
    expect_alike(pulses_in(scan(search, backend, x)), pulses_in(scan(search, cpu_backend(), x)));
  }
}

}  // namespace
}  // namespace chirpd::dsp::test
