// What is found, and how well it is measured.
#include <algorithm>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/chirp/frames.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

constexpr Chirp kChirp{40 * kFrame + 300, 4 * kFrame, 123456, 21.7 * kUnitHzS, 30};

class ChirpSignals : public OnEachBackend {
 protected:
  [[nodiscard]] std::vector<Detection> find(const std::vector<Chirp>& chirps,
                                            unsigned seed = 1) const {
    Signal x = noise(64 * kFrame, seed);
    for (const Chirp& chirp : chirps) add(x, chirp, kFrame);
    return tracks_in(scan(search, backend, x));
  }

  void expect_only(const Chirp& sent, const Chirp& seen, unsigned seed = 1) const {
    const auto tracks = find({sent}, seed);
    ASSERT_EQ(tracks.size(), 1);
    expect_is(tracks[0], seen, kFrame);
  }

  Search search = search_of(kFrame, 30);
};
CHIRPD_ON_EACH_BACKEND(ChirpSignals);

TEST_P(ChirpSignals, OneChirpIsOneTrackAtAnyStrengthWindowAndOverlap) {
  unsigned seed = 0;
  for (const Window window : {Window::hann, Window::rect, Window::blackman_harris}) {
    for (const double overlap : {0.0, 0.5, 0.8}) {
      for (const double snr_db : {26, 45, 70, 100}) {
        SCOPED_TRACE(testing::Message() << int(window) << " " << overlap << " " << snr_db);
        chirp_of(search).window = window;
        chirp_of(search).overlap = overlap;
        const double sign = ++seed % 2 == 0 ? 1 : -1;
        const Chirp chirp{20 * kFrame + 137L * seed, 5 * kFrame, 1e4 * seed - 2.05e5,
                          sign * 0.8 * seed * kUnitHzS, snr_db};
        expect_only(chirp, chirp, seed);
      }
    }
  }
}

TEST_P(ChirpSignals, ASweepThatTurnsRoundIsTwoTracks) {
  constexpr double kRateHzS = 128 * kUnitHzS;
  chirp_of(search).rates_hz_s = std::vector{-kRateHzS, 0.0, kRateHzS};
  for (const std::int64_t late : {0, 130, 260, 390}) {
    const std::int64_t turn = 40 * kFrame + late;
    const auto tracks = find({{turn - 2 * kFrame, 2 * kFrame, 1e5, kRateHzS, 30},
                              {turn, 2 * kFrame, 1e5, -kRateHzS, 30}});
    ASSERT_EQ(tracks.size(), 2) << late;
    EXPECT_NEAR(estimate_of(tracks[0]).rate_hz_s, kRateHzS, 0.05 * kRateHzS);
    EXPECT_NEAR(estimate_of(tracks[1]).rate_hz_s, -kRateHzS, 0.05 * kRateHzS);
  }
}

TEST_P(ChirpSignals, OneFrameGivesFrequencyAndRateBetweenCells) {
  chirp_of(search).overlap = 0;
  for (const double part : {0.1, 0.3, 0.5, 0.8}) {
    const Chirp chirp{40 * kFrame, kFrame, (100 + part) * kBinHz, (12 + 5 * part) * kUnitHzS, 50};
    const auto tracks = find({chirp});
    ASSERT_EQ(tracks.size(), 1);
    EXPECT_NEAR(estimate_of(tracks[0]).offset_hz, chirp.middle_hz, 0.05 * kBinHz);
    EXPECT_NEAR(estimate_of(tracks[0]).rate_hz_s, chirp.rate_hz_s, 0.5 * kUnitHzS);
  }
}

TEST_P(ChirpSignals, SnrAndPowerAreThoseOfTheSignal) {
  const auto tracks = find({{40 * kFrame, 4 * kFrame, 100 * kBinHz, 0, 45}});
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_NEAR(tracks[0].snr_db, 45 - 10 * std::log10(1.5), 0.4);  // Hann is 1.5 bins wide.
  EXPECT_NEAR(tracks[0].power_dbfs, 45 - 10 * std::log10(kFrame), 0.15);
  EXPECT_NEAR(tracks[0].sigma / std::sqrt(2 * std::pow(10, tracks[0].snr_db / 10)), 1, 1e-3);
}

TEST_P(ChirpSignals, ALastingCarriersOwnSkirtsDoNotLowerItsSnr) {
  search = search_of(kFrame);
  for (const auto& [window, loss_db] : {std::pair{Window::hann, 1.76 + 0.5}, {Window::rect, 1.3}}) {
    chirp_of(search).window = window;  // It loses its width, and some more 0.3 bins off a cell.
    for (const double snr_db : {45, 70, 95}) {
      if (window == Window::rect && snr_db > 60) continue;  // Its skirts then cover the band.
      const auto tracks = find({{0, 64 * kFrame, 200.3 * kBinHz, 0, snr_db}});
      ASSERT_EQ(tracks.size(), 1);
      EXPECT_NEAR(tracks[0].snr_db, snr_db - loss_db, 1.2);
    }
  }
}

TEST_P(ChirpSignals, EveryFormatGivesTheSameSignal) {
  for (const char* name :
       {"cf32_be", "cf64", "cf64_be", "ci32", "ci16", "ci16_be", "ci8", "cu32_be", "cu16", "cu8",
        "rf32", "rf64", "ri32", "ri16_be", "ri8", "ru16", "ru8"}) {
    SCOPED_TRACE(name);
    search.input.format = parse_sample_format(name).value_or(SampleFormat{});
    const auto tracks = find({kChirp});
    ASSERT_EQ(tracks.size(), 1);
    expect_is(tracks[0], kChirp, kFrame);
    const double scale_db = search.input.format.kind == SampleFormat::Kind::floating ? 0 : -20;
    EXPECT_NEAR(tracks[0].power_dbfs, kChirp.snr_db - 10 * std::log10(kFrame) + scale_db, 1.2);
  }
}

TEST_P(ChirpSignals, SwappedIqMirrorsFrequencyAndRate) {
  search.input.swap_iq = true;
  expect_only(kChirp, {kChirp.start, kChirp.samples, -kChirp.middle_hz, -kChirp.rate_hz_s});
}

TEST_P(ChirpSignals, ASweepPastTheBandEdgeStaysOneTrack) {
  const Chirp chirp{40 * kFrame, 10 * kFrame, 0.499 * kRateHz, 25 * kUnitHzS, 30};
  expect_only(chirp, chirp);
}

TEST_P(ChirpSignals, AStrongSweepOfTheWholeBandKeepsItsSnr) {
  const Chirp chirp{40 * kFrame, 2 * kFrame, 1e5, 1500 * kUnitHzS, 60};
  chirp_of(search).rates_hz_s = BankRange{1450 * kUnitHzS, 1550 * kUnitHzS, {}};
  const auto tracks = find({chirp});
  ASSERT_EQ(tracks.size(), 1);
  expect_is(tracks[0], chirp, kFrame);
  EXPECT_NEAR(tracks[0].snr_db, 57.3,
              1.5);  // Less the window's 1.8 dB, and up to 1.9 between cells.
}

TEST_P(ChirpSignals, AChirpOutsideTheBankIsStillOneTrackWithItsOwnRate) {
  search = search_of(kFrame);
  const Chirp chirp{35 * kFrame, 12 * kFrame, 1e5, 18 * kUnitHzS, 45};
  const auto tracks = find({chirp});
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_NEAR(estimate_of(tracks[0]).rate_hz_s / chirp.rate_hz_s, 1, 0.2);
}

TEST_P(ChirpSignals, ABurstAtTheCentreFrequencyIsFoundAndLeavesNoTone) {
  const Chirp burst{10 * kFrame, 3 * kFrame, 0, 0, 60};
  expect_only(burst, burst);
}

TEST_P(ChirpSignals, AWeakSignalBesideAStrongOneIsKeptHoweverWideTheBank) {
  const Chirp strong{36 * kFrame, 20 * kFrame, 100.3 * kBinHz, 0, 60};
  const Chirp weak{44 * kFrame, 4 * kFrame, 112 * kBinHz, 0, 24};
  for (const double widest : {0, 30, 300}) {
    SCOPED_TRACE(widest);
    search = search_of(kFrame, widest);
    const auto tracks = find({strong, weak});
    ASSERT_EQ(tracks.size(), 2);
    expect_is(tracks[0], strong, kFrame);
    expect_is(tracks[1], weak, kFrame);
  }
}

TEST_P(ChirpSignals, TwoLinesThatTheWindowResolvesAreTwoTracks) {
  unsigned seed = 0;
  for (const double units : {0, 12}) {
    search = search_of(kFrame, 2 * units);
    for (const auto& [bins, down_db] : {std::pair{5.0, 0}, {6.0, 6}, {6.5, 0}, {7.0, 20}}) {
      SCOPED_TRACE(testing::Message() << units << " units, " << bins << " bins");
      ++seed;
      const Chirp one{40 * kFrame + 111L * seed, 12 * kFrame, (100 + 0.13 * seed) * kBinHz,
                      units * kUnitHzS, 50};
      Chirp other = one;
      other.middle_hz += bins * kBinHz;
      other.snr_db -= down_db;
      auto tracks = find({one, other}, seed);
      ASSERT_EQ(tracks.size(), 2);
      const auto hz_at_middle = [&](const Detection& track) {
        const auto late = 2 * (track.sample - one.start) + track.samples - one.samples;
        return estimate_of(track).offset_hz - one.rate_hz_s * static_cast<double>(late) / 2e6;
      };
      std::ranges::sort(tracks, {}, hz_at_middle);
      EXPECT_NEAR(hz_at_middle(tracks[0]), one.middle_hz, kBinHz);
      EXPECT_NEAR(hz_at_middle(tracks[1]), other.middle_hz, kBinHz);
    }
  }
}

TEST_P(ChirpSignals, TwoLinesThatPartInSomeFramesOnlyAreNeverThreeTracks) {
  search = search_of(kFrame);
  struct Pair {
    double bin, apart, snr_db, down_db;
  };
  const std::vector<Pair> pairs{{-400.49, 4.36, 30, 0}, {-300, 5.016, 45, 6},
                                {-200.17, 4.68, 22, 0}, {100.45, 4.58, 22, 0},
                                {200.5, 4.4, 22, 0},    {300.3, 5.6, 45, 20}};
  Signal x = noise(90 * kFrame, 1);
  for (const auto& [bin, apart, snr_db, down_db] : pairs) {
    add(x, {40 * kFrame, 50 * kFrame, bin * kBinHz, 0, snr_db}, kFrame);
    add(x, {40 * kFrame, 50 * kFrame, (bin + apart) * kBinHz, 0, snr_db - down_db}, kFrame);
  }
  const auto tracks = tracks_in(scan(search, backend, x));
  for (const Pair& pair : pairs) {
    const auto count = std::ranges::count_if(tracks, [&](const Detection& track) {
      return std::abs(estimate_of(track).offset_hz / kBinHz - pair.bin) < 20;
    });
    EXPECT_TRUE(count == 1 || count == 2) << count << " at " << pair.bin;
  }
}

TEST_P(ChirpSignals, CrossingChirpsAreTwoTracks) {
  const Chirp rising{36 * kFrame, 12 * kFrame, 2e5, 25 * kUnitHzS, 35};
  const Chirp falling{38 * kFrame, 8 * kFrame, 2e5, -25 * kUnitHzS, 32};
  const auto tracks = find({rising, falling});
  ASSERT_EQ(tracks.size(), 2);
  expect_is(tracks[0], rising, kFrame);
  expect_is(tracks[1], falling, kFrame);
}

TEST_P(ChirpSignals, EveryCarrierOfACombIsFound) {
  std::vector<Chirp> comb;
  comb.reserve(20);
  for (int i = 0; i < 20; ++i)
    comb.push_back({40 * kFrame, 8 * kFrame, (50 + 10.3 * i) * kBinHz, 0, 35});
  const auto tracks = find(comb);
  EXPECT_EQ(tracks.size(), comb.size());
  for (const Chirp& carrier : comb) {
    EXPECT_TRUE(std::any_of(tracks.begin(), tracks.end(), [&](const Detection& track) {
      return std::abs(estimate_of(track).offset_hz - carrier.middle_hz) < kBinHz / 2;
    })) << carrier.middle_hz;
  }
}

TEST_P(ChirpSignals, ANoiseLikeBurstIsOneTrack) {
  Signal x = noise(64 * kFrame, 1);
  const Signal burst =
      filtered(noise(8 * kFrame, 2), [](double f) { return f > 0.1 && f < 0.25 ? 20 : 0; });
  for (std::size_t n = 0; n < burst.size(); ++n) x[45 * kFrame + n] += burst[n];
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_NEAR(estimate_of(tracks[0]).offset_hz, 175e3, 50e3);
  EXPECT_LE(std::abs(tracks[0].samples - 8 * kFrame), 2 * kFrame);
}

TEST_P(ChirpSignals, ALastingCarrierAtTheThresholdIsOneTrack) {
  search = search_of(kFrame);
  Signal x = noise(600 * kFrame, 1);
  add(x, {0, std::ssize(x), 200 * kBinHz, 0, 13.5}, kFrame);
  EXPECT_EQ(tracks_in(scan(search, backend, x)).size(), 1);
}

TEST_P(ChirpSignals, CarriersThatSeldomPassAreOneTrackEachAndEndWithTheirSignals) {
  search = search_of(kFrame);
  constexpr std::int64_t kEnd = 150 * kFrame + 300;
  // Each passes in about one frame of ten. The last report waits for the end of a group.
  Signal x = noise(kEnd + 8 * kFrame, 1);
  for (int i = 0; i < 4; ++i)
    add(x, {70 * kFrame, kEnd - 70 * kFrame, (200 + 41 * i) * kBinHz, 0.02 * i * kUnitHzS, 14},
        kFrame);
  const auto detector = make_detector(search, backend);
  Findings findings;
  detector->push(encode(x), findings);
  detector->drain(findings);
  const auto reports = reports_in(findings);
  ASSERT_EQ(reports.size(), 4);
  for (const Detection& report : reports) {
    EXPECT_TRUE(report.final);
    EXPECT_LE(std::abs(report.sample + report.samples - kEnd), 6 * kFrame);
  }
}

TEST_P(ChirpSignals, FaintBlipsOnOneFrequencyAreNoCarrier) {
  search = search_of(kFrame);
  Signal x = noise(200 * kFrame, 1);
  for (std::int64_t i = 0; i < 20; ++i)
    add(x, {(36 + 8 * i) * kFrame, kFrame, 200 * kBinHz, 0, 21}, kFrame);
  // Noise now and then bears out a carrier between two of them.
  EXPECT_GE(tracks_in(scan(search, backend, x)).size(), 16);
}

TEST_P(ChirpSignals, ANarrowModulatedCarrierIsOneTrack) {
  Signal x = noise(320 * kFrame, 1);
  const Signal carrier =
      filtered(noise(256 * kFrame, 2), [](double f) { return f > 0.1 && f < 0.11 ? 16 : 0; });
  for (std::size_t n = 0; n < carrier.size(); ++n) x[50 * kFrame + n] += carrier[n];
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_NEAR(estimate_of(tracks[0]).offset_hz, 105e3, 3e3);
}

TEST_P(ChirpSignals, ALongTrainOfChirpsKeepsItsSnr) {
  constexpr std::int64_t kSymbol = 2500;
  Signal x = noise(100 * kSymbol, 1);
  for (int i = 0; i < 100; ++i) add(x, {i * kSymbol, kSymbol, 1e5, 80 * kUnitHzS, 45}, kFrame);
  const auto tracks = tracks_in(scan(search_of(kFrame, 90), backend, x));
  ASSERT_EQ(tracks.size(), 100);
  for (const Detection& track : tracks) EXPECT_GT(track.snr_db, 38);
}

TEST_P(ChirpSignals, ASweepThatNeverLeavesTheBandEmptyKeepsItsSnr) {
  Signal x = noise(80 * kFrame, 1);
  const double rate_hz_s = 1.23 * kFrame * kUnitHzS;
  add(x, {0, std::ssize(x), 0, rate_hz_s, 45}, kFrame);
  search = search_of(kFrame);
  chirp_of(search).rates_hz_s = std::vector{rate_hz_s};
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_NEAR(tracks[0].snr_db, 45 - 1.8, 5);  // Less the window's loss.
}

TEST_P(ChirpSignals, AFlickeringCarrierDoesNotSwallowWhatCrossesIt) {
  Signal x = noise(400 * kFrame, 1);
  add(x, {0, std::ssize(x), 1e5, 0, 14}, kFrame);
  for (int i = 0; i < 10; ++i)
    add(x, {(100 + 25 * i) * kFrame, kFrame, 1e5, 60 * kUnitHzS, 35}, kFrame);
  search = search_of(kFrame, 70);
  search.reporting.min_chirp_rate_hz_s = 50 * kUnitHzS;
  EXPECT_EQ(tracks_in(scan(search, backend, x)).size(), 10);
}

TEST_P(ChirpSignals, LastingCarriersDoNotHideAWeakChirpThatCrossesThem) {
  search = search_of(kFrame, 220);
  const Chirp weak{40 * kFrame, 2 * kFrame, 1e5, 200 * kUnitHzS, 24};
  std::vector<Chirp> chirps{weak};
  for (int i = 0; i < 6; ++i) chirps.push_back({0, 64 * kFrame, 61234.0 * i - 5e4, 0, 50});
  const auto tracks = find(chirps);
  ASSERT_EQ(tracks.size(), 7);
  expect_is(tracks.back(), weak, kFrame);
}

TEST_P(ChirpSignals, SeveralStrongBurstsTogetherLeaveNoGhosts) {
  search = search_of(kFrame, 400);
  std::vector<Chirp> bursts;
  bursts.reserve(8);
  for (int i = 0; i < 8; ++i) bursts.push_back({40 * kFrame, 4 * kFrame, 41234.0 * i - 5e4, 0, 50});
  EXPECT_EQ(find(bursts).size(), 8);
}

TEST_P(ChirpSignals, AnExactlyPeriodicInputGivesFiniteFigures) {
  constexpr std::int64_t kLong = 32768;
  search = search_of(kLong);
  chirp_of(search).window = Window::rect;
  Signal x(4 * kLong, 1);
  for (std::size_t n = 1; n < x.size(); ++n) x[n] = x[n - 1] * std::complex(0.0, 1.0);
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_NEAR(tracks[0].power_dbfs, 0, 0.1);
  EXPECT_NEAR(tracks[0].snr_db, 130, 10);
  EXPECT_NEAR(estimate_of(tracks[0]).offset_hz, kRateHz / 4, 1);
}

TEST_P(ChirpSignals, SamplesOfZeroAndOneAreSearched) {
  search.input.format = {SampleFormat::Kind::signed_integer, 8, false};
  Signal x = noise(64 * kFrame, 1);
  add(x, kChirp, kFrame);
  for (auto& value : x) value = value.real() > 0 ? 1 : 0;
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  expect_is(tracks[0], kChirp, kFrame);
}

TEST_P(ChirpSignals, ANoiseFreeToneIsOneTrack) {
  for (const double bin : {256.0, 100.0, 77.7}) {
    Signal x(64 * kFrame);
    add(x, {0, std::ssize(x), bin * kBinHz, 0, 30}, kFrame);
    const auto tracks = tracks_in(scan(search, backend, x));
    ASSERT_EQ(tracks.size(), 1) << bin;
    EXPECT_NEAR(estimate_of(tracks[0]).offset_hz, bin * kBinHz, kBinHz / 2);
  }
}

TEST_P(ChirpSignals, ChannelsAddEvenWithUnequalGains) {
  constexpr int kChannels = 8;
  search.input.channels = kChannels;
  const Chirp chirp{40 * kFrame, 6 * kFrame, 2e5, 10 * kUnitHzS, 12};
  Signal x(64 * kFrame * kChannels);
  for (int channel = 0; channel < kChannels; ++channel) {
    Signal one = noise(64 * kFrame, channel);
    add(one, chirp, kFrame);
    for (std::size_t n = 0; n < one.size(); ++n)
      x[n * kChannels + channel] = one[n] * std::polar(1.0 + channel, 1.0 * channel);
  }
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  expect_is(tracks[0], chirp, kFrame);
}

TEST_P(ChirpSignals, APhaseOfTenBillionRadiansLosesNothing) {
  constexpr std::int64_t kLong = 1 << 18;
  constexpr double kRateHzS = 234.567e9;
  search = search_of(kLong);
  chirp_of(search).rates_hz_s = std::vector{kRateHzS};
  chirp_of(search).window = Window::rect;
  Signal x = noise(kLong, 1);
  add(x, {0, kLong, 1000 * kRateHz / kLong, kRateHzS, 30}, kLong);
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_NEAR(tracks[0].snr_db, 30, 1);
}

}  // namespace
}  // namespace chirpd::dsp::test
