// The pulse detector among interference and the faults of receivers, each on several seeds.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/pulse/pulses.hpp"

namespace chirpd::dsp::test {
namespace {

class PulseRealAir : public OnEachBackend {
 protected:
  /// Runs `scene(seed)` with fresh noise in `x`.
  template <class Scene>
  void on_each_seed(std::int64_t samples, Scene scene) {
    for (unsigned seed = 1; seed <= 4; ++seed) {
      SCOPED_TRACE(testing::Message() << "seed " << seed);
      x = noise(samples, 100 + seed);
      scene(seed);
    }
  }
  [[nodiscard]] std::vector<Detection> found() const { return pulses_in(scan(search, backend, x)); }
  [[nodiscard]] static Search without_interim_reports() {
    Search once = pulse_search();
    once.reporting.interval_s = 100;
    return once;
  }
  /// A carrier whose amplitude is `shape(n)` times that of `power_db`.
  template <class Shape>
  static Signal shaped_carrier(std::int64_t samples, double power_db, Shape shape) {
    Signal carrier = burst(samples, power_db, 1e5);
    for (std::int64_t n = 0; n < samples; ++n) carrier[n] *= shape(static_cast<double>(n));
    return carrier;
  }
  /// To whole steps of a cu8 converter about `offset`, from a signal in steps.
  void round_to_bytes(double offset) {
    search.input.format = {SampleFormat::Kind::unsigned_integer, 8};
    const auto level = [&](double value) {
      return (std::round(value + offset) - 127.5) * 10 / 128;
    };
    for (auto& value : x) value = {level(value.real()), level(value.imag())};
  }

  Search search = without_interim_reports();
  Signal x;
};
CHIRPD_ON_EACH_BACKEND(PulseRealAir);

TEST_P(PulseRealAir, ALongBurstOfInterferenceHoldsNoEchoes) {
  pulse_of(search) = {.waveform = Lfm{8e5, 1e-3}, .max_width = {1}};
  on_each_seed(60000, [&](unsigned seed) {
    add(x, 30000 + 777 * seed, noise_burst(7000, 10.0 * seed + 5, seed));
    EXPECT_EQ(found().size(), 1);
  });
}

TEST_P(PulseRealAir, WhatIsStrongestAtDmZeroHasThatDmThoughTheBankLacksIt) {
  pulse_of(search) = {.dm = BankRange{99, 101, {}}};
  on_each_seed(100000, [&](unsigned seed) {
    add(x, 20000, burst(1, 36));
    add(x, 35000, noise_burst(50, 25, seed));
    add(x, 50000, noise_burst(3000, 20, seed));
    add(x, 65000, burst(200, 20, 2e5));
    add_dispersed(x, 80000, burst(1, 26), 100);
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 5);
    for (int i = 0; i < 5; ++i) {
      EXPECT_NEAR(pulses[i].sample, 20000 + 15000 * i, 5);
      EXPECT_NEAR(*pulse_estimate(pulses[i]).dm, i < 4 ? 0 : 100, 0.5);
    }
  });
}

TEST_P(PulseRealAir, TheSpecklesOfAWideDispersedPulseAreNoLinesAtDmZero) {
  pulse_of(search) = {.dm = BankRange{390, 410, 10}, .min_width = {8}, .max_width = {256}};
  on_each_seed(60000, [&](unsigned seed) {
    for (int i = 0; i < 8; ++i)
      add_dispersed(x, 10000 + 6000 * i, noise_burst(20 + 4 * i, 25, 10 * seed + i), 400);
    const auto pulses = found();
    EXPECT_EQ(pulses.size(), 8);
    for (const Detection& pulse : pulses) EXPECT_NEAR(*pulse_estimate(pulse).dm, 400, 10);
  });
}

TEST_P(PulseRealAir, AnOffsetThatWandersFastIsNoPulseAndHidesNone) {
  on_each_seed(300000, [&](unsigned seed) {
    for (std::int64_t n = 0; n < std::ssize(x); ++n)
      x[n] += 2.0 * seed * std::sin(static_cast<double>(n) / 25000 + seed);
    add(x, 200000, burst(300, 3, 1e5));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 1);
    EXPECT_NEAR(pulses[0].sample, 200000, 30);
  });
}

TEST_P(PulseRealAir, TwoTonesThatFallTogetherAtSomeDmAreNoDispersedPulse) {
  pulse_of(search) = {.dm = BankRange{10, 200, 10}, .max_width = {256}};
  on_each_seed(40000, [&](unsigned seed) {
    add(x, 20000, burst(100, 25, 3e5));
    add(x, 20200 + 80 * seed, burst(100, 25, -2e5));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 2);
    for (const Detection& pulse : pulses) EXPECT_EQ(pulse_estimate(pulse).dm, 0);
  });
}

TEST_P(PulseRealAir, WeakDispersedPulsesAreFoundAmongARadarsStrongOnes) {
  pulse_of(search) = {.dm = BankRange{4, 200, 4}, .max_width = {256}};
  on_each_seed(40000, [&](unsigned seed) {
    for (int i = 0; i < 50; ++i) add(x, 500 + 777L * i, burst(60, 15.0 + 10 * seed, 3e5));
    for (int i = 1; i <= 3; ++i) add_dispersed(x, 10000.0 * i, burst(1, 22), 160);
    auto pulses = found();
    EXPECT_EQ(
        std::erase_if(pulses, [](const Detection& pulse) { return pulse_estimate(pulse).dm == 0; }),
        50);
    ASSERT_EQ(pulses.size(), 3);
    for (int i = 1; i <= 3; ++i) EXPECT_EQ(pulses[i - 1].sample, 10000 * i);
  });
}

TEST_P(PulseRealAir, GapsUnderHalfOfMinWidthPartNothingAndLongerOnesDo) {
  pulse_of(search) = {.min_width = {1000}, .max_width = {4096}};
  on_each_seed(100000, [&](unsigned seed) {
    for (const std::int64_t start : {50000, 56300}) {
      for (int chip = 0; chip < 8; ++chip)
        add(x, start + 700L * chip, burst(250, 8.0 * seed - 3, 1e5));
    }
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 2);
    for (const Detection& pulse : pulses) EXPECT_NEAR(pulse.samples, 5150, 60);
  });
}

TEST_P(PulseRealAir, NoiseThatChannelsShareKeepsTheFalseAlarmRate) {
  constexpr std::int64_t kInstants = 150000;
  search.input.channels = 4;
  search.threshold = {Threshold::Kind::false_alarm_rate, 60 * kRateHz / kInstants};
  on_each_seed(4 * kInstants, [&](unsigned seed) {
    const Signal common = noise(kInstants, seed);
    const double share = seed / 4.0;
    for (std::size_t n = 0; n < x.size(); ++n) {
      const auto turned = common[n / 4] * std::polar(1.0, static_cast<double>(n % 4));
      x[n] = std::sqrt(1 - share) * x[n] + std::sqrt(share) * turned;
    }
    EXPECT_NEAR(found().size(), 65, 40);
  });
}

TEST_P(PulseRealAir, LongPacketsAreFoundWhereTheNoiseRoundsToNothing) {
  on_each_seed(300000, [&](unsigned seed) {
    for (auto& value : x) value *= 0.1;
    add(x, 10000, burst(130000, 35, 7e4));
    add(x, 200000, burst(20000, 35, 7e4));
    round_to_bytes(124 + seed);
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 2);
    EXPECT_NEAR(pulses[0].samples, 130000, 20);
    EXPECT_NEAR(pulses[1].samples, 20000, 20);
  });
}

TEST_P(PulseRealAir, NoiseOfLessThanAStepFiresNothing) {
  on_each_seed(200000, [&](unsigned seed) {
    for (auto& value : x) value *= 0.25 + 0.05 * seed;
    add(x, 150000, burst(300, 15, 7e4));
    round_to_bytes(127.1 + 0.1 * seed);
    EXPECT_EQ(found().size(), 1);
  });
}

TEST_P(PulseRealAir, KeyingInAnIgnoredBandIsSilentAndPulsesBesideItAreKept) {
  search.ignore = {{kCenterHz - 225e3, kCenterHz - 175e3}};
  on_each_seed(100000, [&](unsigned seed) {
    for (int i = 0; i < 15; ++i)
      add(x, 40000 + 2100L * i, burst(700, 20 + 10 * seed, -2.1e5 + 7e3 * seed));
    add(x, 80000, burst(1, 30));
    add(x, 90000, burst(100, 10, -1.4e5));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 2);
    EXPECT_EQ(pulses[0].sample, 80000);
  });
}

TEST_P(PulseRealAir, AnIgnoredBandThatIsEmptyCostsNoShortPulse) {
  search.ignore = {{kCenterHz - 3e5, kCenterHz - 1e5}};
  on_each_seed(100000, [&](unsigned seed) {
    for (int i = 0; i < 30; ++i)
      add(x, 2000 + 3001L * i, with_energy(noise(2 + i % 15, 100 * seed + i), 30));
    EXPECT_EQ(found().size(), 30);
  });
}

TEST_P(PulseRealAir, AGainStepThatScalesTheOffsetIsNoSignal) {
  on_each_seed(240000, [&](unsigned seed) {
    const double gain = std::array{0.2, 0.7, 2.0, 10.0}[seed - 1];
    for (std::size_t n = 0; n < x.size(); ++n) x[n] = (x[n] + 3.0) * (n < 140333 ? 1 : gain);
    EXPECT_TRUE(found().empty());
  });
}

TEST_P(PulseRealAir, AnOffsetThatWandersIsNoSignal) {
  on_each_seed(240000, [&](unsigned seed) {
    for (std::size_t n = 0; n < x.size(); ++n)
      x[n] += std::polar(2.0, 2 * std::numbers::pi * seed * static_cast<double>(n) / kRateHz);
    EXPECT_TRUE(found().empty());
  });
}

TEST_P(PulseRealAir, AnOffsetThatJumpsOrSettlesIsNoPulseAndHidesNone) {
  on_each_seed(200000, [&](unsigned seed) {
    const std::int64_t jump = 140000 + 250 * seed;
    for (std::int64_t n = jump; n < std::ssize(x); ++n)
      x[n] += 8 * std::exp(seed % 2 == 0 ? 0 : static_cast<double>(jump - n) / 4000);
    add(x, 158000, burst(300, 3, 1e5));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 1);
    EXPECT_NEAR(pulses[0].sample, 158000, 50);
  });
}

TEST_P(PulseRealAir, AGainThatWandersFastIsNoPulseAndHidesNone) {
  on_each_seed(250000, [&](unsigned seed) {
    for (std::int64_t start = 20000; start < 250000; start += 20000)
      add(x, start, burst(500, 2, 1e5));
    for (std::int64_t n = 0; n < std::ssize(x); ++n)
      x[n] *= std::exp(0.5 * std::sin(static_cast<double>(n) / (6000.0 * (seed + 1)) + seed));
    EXPECT_EQ(found().size(), 12);
  });
}

TEST_P(PulseRealAir, NoiseBehindANarrowFilterDoesNotClickWhereItBreaksOff) {
  pulse_of(search) = {.dm = BankRange{99, 101, {}}, .max_width = {64}};
  on_each_seed(65536, [&](unsigned /*seed*/) {
    x = filtered(x, [](double frequency) { return std::abs(frequency) < 0.2 ? 1 : 1e-4; });
    std::fill_n(x.begin() + 40000, 100, 0);
    EXPECT_TRUE(found().empty());
  });
}

TEST_P(PulseRealAir, AWeakPulseAtZeroHertzIsNoOffset) {
  on_each_seed(100000, [&](unsigned seed) {
    for (std::int64_t start = 10000 + 200 * seed; start < 95000; start += 9001)
      add(x, start, burst(1024, -3));
    EXPECT_EQ(found().size(), 10);
  });
}

TEST_P(PulseRealAir, ALoudStretchOfNoiseLeavesNothingBehind) {
  on_each_seed(400000, [&](unsigned /*seed*/) {
    for (std::size_t n = 130000; n < 330000; ++n) x[n] *= 316;
    EXPECT_TRUE(found().empty());
  });
}

TEST_P(PulseRealAir, AnEndlessTrainThatIsSeldomOffIsNotTheFloor) {
  on_each_seed(150000, [&](unsigned seed) {
    const std::int64_t period = seed % 2 == 0 ? 1000 : 10000;
    for (std::int64_t start = 0; start < 150000; start += period)
      add(x, start, burst(period * 9 / 10, 10 + 3 * seed, 1e5));
    EXPECT_EQ(found().size(), 150000 / period);
  });
}

TEST_P(PulseRealAir, ALongSignalInADmSearchKeepsItsLengthThoughItIsBlanked) {
  pulse_of(search) = {.dm = std::vector<double>{100}};
  on_each_seed(330000, [&](unsigned seed) {
    add(x, 140000, burst(150000, 10.0 * seed - 10, 1e5));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 1);
    EXPECT_NEAR(pulses[0].sample, 140000, 100);
    EXPECT_NEAR(pulses[0].samples, 150000, 1100);
    EXPECT_EQ(pulse_estimate(pulses[0]).dm, 0);
  });
}

TEST_P(PulseRealAir, ACarrierThatComesAndGoesHidesNoWeakPulseAndIsOneTrack) {
  constexpr std::int64_t kLength = 35000;
  const Signal echo = with_energy(sweep(1000, 8e5), 21);
  for (const bool dispersed : {true, false}) {
    pulse_of(search) = dispersed ? PulseSearch{.dm = std::vector<double>{100}}
                                 : PulseSearch{.waveform = Lfm{8e5, 1e-3}};
    on_each_seed(100000, [&](unsigned seed) {
      SCOPED_TRACE(dispersed);
      // Steady beside a stronger one that wavers, keyed, and modulated in amplitude or in
      // frequency.
      const std::int64_t start = 40000 + 777 * seed;
      add(x, start, shaped_carrier(kLength, 15, [&](double n) -> std::complex<double> {
            if (seed == 2) return std::fmod(n, 14000) < 12000 ? 1 : 0;
            if (seed == 3) return 1 + std::sin(n / 300) / 3;
            return std::polar(1.0, seed == 4 ? 30 * std::sin(n / 160) : 0);
          }));
      for (std::size_t n = 0; n < x.size() && seed == 1; ++n) {
        const auto time = static_cast<double>(n);
        x[n] += std::polar(50 + 15 * std::sin(time / 700), -time);
      }
      std::vector<std::int64_t> expected{start - 2500, start + 1500, start + 9000, start + 32000,
                                         start + kLength + 1500};
      for (const std::int64_t at : expected)
        dispersed ? add_dispersed(x, static_cast<double>(at), burst(1, 21), 100) : add(x, at, echo);
      expected.insert(expected.begin() + 1, start);
      const auto pulses = found();
      ASSERT_EQ(pulses.size(), expected.size());
      for (std::size_t i = 0; i < pulses.size(); ++i)
        EXPECT_NEAR(pulses[i].sample, expected[i], i == 1 ? 150 : 2);
      EXPECT_NEAR(pulses[1].samples, kLength, 300);
      EXPECT_NEAR(pulses[1].power_dbfs, 15.5, 1.5);
      EXPECT_NEAR(pulse_estimate(pulses[1]).offset_hz, 1e5, seed == 4 ? 3e4 : 500);
    });
  }
}

TEST_P(PulseRealAir, CarriersThatOverlapInTimeEachKeepTheirEndsWithLongFramesAndInAnySamples) {
  on_each_seed(400000, [&](unsigned seed) {
    search = without_interim_reports();
    search.input.format.complex = seed != 2;
    search.input.channels = seed == 3 ? 2 : 1;
    pulse_of(search) = {.dm = std::vector<double>{seed == 4 ? 1000.0 : 100.0}};
    const std::int64_t channels = search.input.channels;
    add(x, 70000 * channels, burst(60000 * channels, 10, 1e5));
    add(x, 100000 * channels, burst(60000 * channels, 25, 2e5));
    x.resize(200000 * channels);
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 2);
    for (int i = 0; i < 2; ++i) {
      EXPECT_NEAR(pulses[i].sample, 70000 + 30000 * i, 60);
      EXPECT_NEAR(pulses[i].samples, 60000, 100);
    }
  });
}

TEST_P(PulseRealAir, ThePhaseJumpsOfAKeyedCarrierAreNoPulsesInADmSearch) {
  pulse_of(search) = {.dm = std::vector<double>{100}};
  on_each_seed(130000, [&](unsigned seed) {
    const Signal code = binary_code(1600, 50, seed);
    add(x, 40000, shaped_carrier(80000, 25, [&](double n) { return code[std::llround(n)]; }));
    // Of about 800 jumps, a run may now and then pass for a longer pulse.
    const auto pulses = found();
    ASSERT_FALSE(pulses.empty());
    EXPECT_LT(pulses.size(), 10);
    EXPECT_NEAR(std::ranges::max(pulses, {}, &Detection::samples).samples, 80000, 100);
  });
}

TEST_P(PulseRealAir, AWeakToneHidesNoDispersedPulse) {
  pulse_of(search) = {.dm = std::vector<double>{100}};
  on_each_seed(40000, [&](unsigned seed) {
    add(x, 20000, burst(2000, 0, 1e5));
    add_dispersed(x, 20000 + 400 * seed, burst(1, 21), 100);
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 2);
    EXPECT_EQ(pulses[1].sample, 20000 + 400 * seed);
  });
}

TEST_P(PulseRealAir, APulseFarWiderThanItsSmearHasTheDmOfItsEdges) {
  pulse_of(search) = {.dm = BankRange{0, 240, 20}, .min_width = {64}};
  on_each_seed(40000, [&](unsigned seed) {
    add_dispersed(x, 10000, noise_burst(3000, 10.0 * seed, seed), 120);
    add(x, 30000, noise_burst(3000, 10.0 * seed, seed));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 2);
    // Four deviations of the estimate, and half a step.
    EXPECT_NEAR(*pulse_estimate(pulses[0]).dm, 120, 45);
    EXPECT_EQ(pulse_estimate(pulses[1]).dm, 0);
  });
}

TEST_P(PulseRealAir, ALongPacketEndsWhereOnlyItsTailIsLeft) {
  on_each_seed(260000, [&](unsigned /*seed*/) {
    add(x, 140000, burst(40000, 35, 1e5));
    add(x, 180000, burst(40000, 5, 2e4));
    const auto pulses = found();
    ASSERT_FALSE(pulses.empty());
    EXPECT_NEAR(pulses[0].samples, 40000, 10);
  });
}

TEST_P(PulseRealAir, ASignalThatSwellsOrDecaysSlowlyIsOneTrackThatEnds) {
  for (const bool swells : {true, false}) {
    for (const double scale : {4000, 15000}) {
      on_each_seed(330000, [&](unsigned seed) {
        SCOPED_TRACE(testing::Message() << swells << " " << scale);
        constexpr std::int64_t kTop = 200333;
        const Signal carrier = burst(std::ssize(x), 15.0 * seed, 1e5);
        for (std::int64_t n = swells ? 0 : kTop; n < std::ssize(x); ++n) {
          const double t = static_cast<double>(n - kTop) / scale;
          x[n] += carrier[n] * std::exp(swells ? -t * t / 2 : -t);
        }
        const auto pulses = found();
        ASSERT_EQ(pulses.size(), 1);
        // It holds the top, and little of what is under the noise.
        const double reach = scale * (swells ? std::sqrt(3.5 * seed + 3) : 1.75 * seed + 1.5);
        EXPECT_LE(pulses[0].sample, kTop + 2);
        EXPECT_GT(pulses[0].sample, kTop - (swells ? reach : 1024));
        EXPECT_GT(pulses[0].sample + pulses[0].samples, kTop + scale / 2);
        EXPECT_LT(pulses[0].sample + pulses[0].samples, kTop + reach);
      });
    }
  }
}

TEST_P(PulseRealAir, TheThresholdsOfAModulatedCarrierDoNotReachBackIntoTheNoise) {
  on_each_seed(220000, [&](unsigned seed) {
    const std::int64_t start = 140000 + 1000 * seed;
    add(x, start, shaped_carrier(70000, 35, [](double n) { return 1 + std::sin(n / 1000) / 2; }));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 1);
    EXPECT_NEAR(pulses[0].sample, start, 5);
  });
}

TEST_P(PulseRealAir, ACarrierThatFadesToNothingNowAndThenIsOneTrackInEverySearch) {
  on_each_seed(280000, [&](unsigned seed) {
    pulse_of(search) = std::array<PulseSearch, 3>{
        {{}, {.dm = std::vector<double>{100}}, {.waveform = Lfm{8e5, 1e-3}}}}[seed % 3];
    const auto two_paths = [](double n) { return std::cos(std::numbers::pi * n / 60000); };
    add(x, 125000, shaped_carrier(120000, 5 + 7 * seed, two_paths));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 1);
    EXPECT_NEAR(pulses[0].sample, 125000, 1100);
    EXPECT_NEAR(pulses[0].sample + pulses[0].samples, 245000, 2100);
  });
}

TEST_P(PulseRealAir, ACarrierIsATrackThoughItIsBlankedAsItSwells) {
  pulse_of(search) = {.dm = std::vector<double>{100}};
  on_each_seed(330000, [&](unsigned seed) {
    // 0 dB after 140000 samples, and 3 dB more in each 20000.
    add(x, 0,
        shaped_carrier(300000, -21 - 2.0 * seed, [](double n) { return std::exp2(n / 4e4); }));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 1);
    EXPECT_NEAR(pulses[0].sample, 140000 + 13333 * seed, 45000);
    EXPECT_NEAR(pulses[0].sample + pulses[0].samples, 300000, 1100);
    EXPECT_NEAR(pulse_estimate(pulses[0]).offset_hz, 1e5, 1000);
  });
}

TEST_P(PulseRealAir, AKeyedPacketWithSoftEdgesKeepsItsFirstPulses) {
  on_each_seed(200000, [&](unsigned seed) {
    const std::int64_t start = 140000 + 250 * seed;
    // Its first gaps never reach the noise, and its later ones hardly do.
    for (int n = 0; n < 40000; ++n) {
      const double rise = std::sin(n * std::numbers::pi / 272);
      const double edge = std::max(n < 3000 ? std::abs(rise) : 1.6 * std::abs(rise) - 0.6, 0.0);
      x[start + n] += std::polar(1 + 8 * edge * edge, 0.9 * n);
    }
    const auto pulses = found();
    for (std::int64_t crest = start + 136; crest < start + 3000; crest += 272) {
      EXPECT_TRUE(std::ranges::any_of(pulses, [&](const Detection& each) {
        return each.sample < crest &&
               crest < each.sample + std::min<std::int64_t>(each.samples, 5000);
      })) << crest - start;
    }
  });
}

TEST_P(PulseRealAir, ACarrierKeepsItsLengthBesideAStrongerOneThatIsBlanked) {
  pulse_of(search) = {.dm = std::vector<double>{100}};
  on_each_seed(260000, [&](unsigned seed) {
    add(x, 0, burst(260000, 16 + 2 * seed, -2e5));
    add(x, 125000, burst(100000, 10, 1e5));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 1);
    EXPECT_NEAR(pulses[0].samples, 100000, 1100);
  });
}

TEST_P(PulseRealAir, SoDoesOneThatIsLostInThePowerOfThat) {
  pulse_of(search) = {.dm = std::vector<double>{100}};
  on_each_seed(310000, [&](unsigned seed) {
    add(x, 0, burst(310000, 5 + 10 * seed, -2e5));
    add(x, 125000, burst(110000, 0, 1e5));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 1);
    EXPECT_NEAR(pulses[0].samples, 110000, 200);
    EXPECT_NEAR(pulses[0].snr_db, 3, 1);
  });
}

TEST_P(PulseRealAir, ANarrowBandOfNoiseEndsWhereItStopsAndNotAtAFade) {
  on_each_seed(1 << 18, [&](unsigned seed) {
    const bool dispersed = seed % 2 == 0;
    pulse_of(search) = {};
    if (dispersed) pulse_of(search).dm = std::vector<double>{100};
    const double half_width = dispersed ? 0.002 : 0.01;
    const Signal band = filtered(noise(1 << 17, seed), [&](double f) {
      return std::abs(f - 0.2) < half_width ? std::sqrt((dispersed ? 1 : 15) / half_width) : 0;
    });
    add(x, 125000, Signal(band.begin(), band.begin() + 100000));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 1);
    EXPECT_NEAR(pulses[0].samples, 100000, 4096);
  });
}

TEST_P(PulseRealAir, TheCrestsOfACarrierAreNoPulsesAndPulsesOnThemAre) {
  on_each_seed(200000, [&](unsigned seed) {
    const double period = std::array{600, 2000, 6000, 12000}[seed - 1];
    const double power_db = seed % 2 == 0 ? 35 : 12;
    const std::int64_t start = seed < 3 ? 125000 : 0;
    add(x, start, shaped_carrier(200000, power_db, [&](double n) {
          return 1 + std::sin(2 * std::numbers::pi * n / period) / 2;
        }));
    // At another frequency, and at the carrier's own.
    for (int i = 0; i < 4; ++i)
      add(x, 150000 + 10700 * i, burst(200, power_db + 13, i < 3 ? -2e5 : 1e5));
    auto pulses = found();
    EXPECT_EQ(std::erase_if(pulses, [](const Detection& pulse) { return pulse.samples > 70000; }),
              start > 0 ? 1 : 0);
    ASSERT_EQ(pulses.size(), 4);
    for (int i = 0; i < 4; ++i) EXPECT_NEAR(middle_of(pulses[i]), 150100 + 10700 * i, 20);
  });
}

TEST_P(PulseRealAir, APulseWithSlopesBesideACarrierIsNoCrestOfIt) {
  on_each_seed(100000, [&](unsigned seed) {
    add(x, 0, burst(100000, 5.0 * seed - 10, -2e5));
    const auto bell = [](double n) { return std::exp(-std::pow((n - 4000) / 1000, 2)); };
    add(x, 50000, shaped_carrier(8000, 15, bell));
    EXPECT_EQ(found().size(), 1);
  });
}

TEST_P(PulseRealAir, KeyingOfAnyStrengthInAnIgnoredBandOfAnyWidthIsSilent) {
  on_each_seed(100000, [&](unsigned seed) {
    const double half_hz = std::array{25e3, 100e3, 175e3, 275e3}[seed - 1];
    search.ignore = {{kCenterHz - 2e5 - half_hz, kCenterHz - 2e5 + half_hz}};
    for (int i = 0; i < 30; ++i)
      add(x, 5000 + 2700L * i, burst(700, 14 + i, -2e5 + half_hz * (i % 5 - 2) / 2.5));
    add(x, 5000 + 2700 * 12 + 1500, burst(100, 8, 3e5));
    add(x, 95000, burst(1, 24));
    EXPECT_EQ(found().size(), 2);
  });
}

TEST_P(PulseRealAir, ANarrowEchoIsNoSplatterOfACarrierInItsBand) {
  pulse_of(search) = {.waveform = Lfm{5e4, 1e-3}, .max_width = {1}};
  on_each_seed(60000, [&](unsigned seed) {
    add(x, 0, burst(60000, 30, 5e3 * seed));
    add(x, 30000, with_energy(sweep(1000, 5e4), 18 + 4 * seed));
    EXPECT_EQ(found().size(), 1);
  });
}

TEST_P(PulseRealAir, AWeakPulseWithSlopesIsOnePulse) {
  on_each_seed(200000, [&](unsigned seed) {
    for (std::int64_t start = 0; start < 200000; start += 10000) {
      add(x, start, shaped_carrier(10000, 3 + seed, [&](double n) {
            const double t = (n - 5000) / (seed == 4 ? 1500 : 1000);
            return seed % 3 == 1 ? std::exp(-t * t / 2) : t < 0 ? 0 : std::exp(-t);
          }));
    }
    EXPECT_EQ(found().size(), 20);
  });
}

TEST_P(PulseRealAir, AGainThatSlidesSlowlyHidesNoWeakPacket) {
  pulse_of(search) = {.min_width = {256}, .max_width = {4096}};
  on_each_seed(300000, [&](unsigned seed) {
    for (std::int64_t start = 20000; start < 300000; start += 25000)
      add(x, start, burst(3000, -5, 1e5));
    const double slope = std::array{-2.5e-6, -1.5e-6, 1.5e-6, 2.5e-6}[seed - 1];
    for (std::int64_t n = 0; n < std::ssize(x); ++n)
      x[n] *= std::exp(slope * static_cast<double>(n));
    EXPECT_EQ(found().size(), 12);
  });
}

TEST_P(PulseRealAir, AnOffsetThatIsKeptIsNotBlankedInAFilteredSearch) {
  pulse_of(search) = {.dm = std::vector<double>{100}, .max_width = {16}};
  on_each_seed(60000, [&](unsigned /*seed*/) {
    for (auto& value : x) value += 3.0;
    add_dispersed(x, 30000, burst(1, 40), 100);
    for (const bool remove : {true, false}) {
      search.input.remove_dc = remove;
      const auto pulses = found();
      ASSERT_EQ(pulses.size(), 1);
      EXPECT_NEAR(pulses[0].snr_db, remove ? 40 : 30, 1);  // Over a floor of 1 + 3².
    }
  });
}

}  // namespace
}  // namespace chirpd::dsp::test
