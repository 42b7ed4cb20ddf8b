// Sums of frames along a drift, in voltages and in power spectra.
#include <algorithm>
#include <cmath>
#include <functional>
#include <limits>
#include <numbers>
#include <random>
#include <tuple>

#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/chirp/drift/engine.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

constexpr std::int64_t kBins = 512;
constexpr double kStepHz = kRateHz / kBins;
constexpr double kUnit = kStepHz * kStepHz;  ///< Sweeps one bin in one frame.
constexpr std::int64_t kSpan = 48 * kBins;

Search sums_of(int frames, double widest_units) {
  Search search = search_of(kBins, widest_units);
  chirp_of(search).sum_frames = frames;
  return search;
}

/// [spectrum][channel], a second and a hertz apart.
struct Spectra {
  Spectra(int count, int its_channels, double terms, unsigned seed)
      : channels(its_channels), powers(static_cast<std::size_t>(count) * its_channels) {
    std::mt19937 random(seed_in_this_round(seed));
    std::gamma_distribution<float> gamma(static_cast<float>(terms), static_cast<float>(1 / terms));
    std::ranges::generate(powers, [&] { return gamma(random); });
  }

  [[nodiscard]] int count() const { return static_cast<int>(powers.size()) / channels; }

  /// As a spectrometer shows it: each spectrum has `power` over the channels that it sweeps.
  void add(double middle, double rate, double power) {
    constexpr int kParts = 32;
    for (int part = 0; part < count() * kParts; ++part) {
      const double channel = middle + rate * ((part + 0.5) / kParts - count() / 2.0);
      powers[part / kParts * channels + std::lround(channel)] += static_cast<float>(power / kParts);
    }
  }

  [[nodiscard]] Search search(int frames, double widest_hz_s) const {
    Search search;
    search.input = {.format = parse_sample_format("rf32").value(),
                    .sample_rate_hz = 1,
                    .center_freq_hz = (channels - 1) / 2.0,
                    .channels = channels,
                    .channel_hz = 1};
    search.threshold = {Threshold::Kind::pfa, 1e-11};
    search.reporting.interval_s = 1e6;
    search.detector =
        ChirpSearch{.rates_hz_s = BankRange{-widest_hz_s, widest_hz_s, {}}, .sum_frames = frames};
    return search;
  }

  [[nodiscard]] std::vector<Detection> tracks(const Search& search, const Backend& backend) const {
    const auto detector = make_detector(search, backend);
    Findings findings;
    detector->push(std::as_bytes(std::span(powers)), findings);
    detector->finish(findings);
    return tracks_in(findings);
  }

  int channels;
  std::vector<float> powers;
};

class DriftSignals : public OnEachBackend {
 protected:
  [[nodiscard]] std::vector<Detection> find(const std::vector<Chirp>& chirps) const {
    Signal x = noise(kSpan, 1);
    for (const Chirp& chirp : chirps) add(x, chirp, kBins);
    std::vector<Detection> tracks = tracks_in(scan(search, backend, x));
    std::ranges::sort(tracks, std::greater(), &Detection::snr_db);
    return tracks;
  }

  static double hz_at_middle(const Detection& track, const Chirp& chirp) {
    const double late_s =
        static_cast<double>(2 * (track.sample - chirp.start) + track.samples - chirp.samples) / 2e6;
    return chirp.middle_hz + chirp.rate_hz_s * late_s;
  }

  static void expect_on(const Detection& track, const Chirp& chirp) {
    EXPECT_NEAR(estimate_of(track).offset_hz, hz_at_middle(track, chirp), 0.6 * kStepHz);
    EXPECT_NEAR(estimate_of(track).rate_hz_s, chirp.rate_hz_s, 0.1 * kUnit);
  }

  Search search = sums_of(48, 2);
};
CHIRPD_ON_EACH_BACKEND(DriftSignals);

TEST_P(DriftSignals, ACarrierTooWeakForOneFrameIsOneTrackAtAnyRateAndStrength) {
  for (const auto& [units, snr_db] : {std::pair{0.0, 7}, {-0.4, 90}, {1.7, 40}, {-9.3, 7}}) {
    SCOPED_TRACE(units);
    chirp_of(search).rates_hz_s = BankRange{(units - 0.7) * kUnit, (units + 0.9) * kUnit, {}};
    const Chirp chirp{0, kSpan, 7.3 * kStepHz, units * kUnit, 1.0 * snr_db};
    const auto tracks = find({chirp});
    ASSERT_EQ(tracks.size(), 1);
    expect_on(tracks[0], chirp);
    EXPECT_GT(tracks[0].samples, 0.7 * kSpan);
    EXPECT_NEAR(tracks[0].power_dbfs, snr_db - 10 * std::log10(kBins), snr_db == 40 ? 0.8 : 3);
  }
}

TEST_P(DriftSignals, AFaintCarrierThatHasLastedOutlivesALongFade) {
  search = sums_of(16, 1);
  Signal x = noise(240 * kBins, 1);
  const Chirp chirp{0, std::ssize(x), 1e5, 0.1 * kUnit, 7.8};  // An S/N of about 16.
  Signal carrier(x.size());
  add(carrier, chirp, kBins);
  for (std::int64_t n = 0; n < chirp.samples; ++n) x[n] += n / (80 * kBins) == 1 ? 0 : carrier[n];
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  expect_on(tracks[0], chirp);
}

TEST_P(DriftSignals, ACarrierIsFollowedOnceItHasSunkUnderTheThreshold) {
  search = sums_of(16, 1);
  Signal x = noise(120 * kBins, 1);
  const Chirp chirp{0, std::ssize(x), 1e5, 0.1 * kUnit, 4.8};  // An S/N of about 8, against 11.
  Signal carrier(x.size());
  add(carrier, chirp, kBins);
  for (std::int64_t n = 0; n < chirp.samples; ++n) x[n] += carrier[n] * (n < 24 * kBins ? 1.45 : 1);
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  expect_on(tracks[0], chirp);
  EXPECT_GT(tracks[0].samples, 90 * kBins);
}

TEST_P(DriftSignals, ACarrierGoesOnBehindABurstThatHidesIt) {
  search = sums_of(16, 1);
  Signal x = noise(64 * kBins, 1);
  for (std::int64_t n = 26 * kBins; n < 42 * kBins; ++n) x[n] *= 30;
  add(x, {0, std::ssize(x), 1e5, 0.1 * kUnit, 14}, kBins);
  EXPECT_EQ(tracks_in(scan(search, backend, x)).size(), 1);
}

TEST_P(DriftSignals, ASignalShorterThanASumHasItsOwnLength) {
  const Chirp chirp{17 * kBins + 100, 9 * kBins, -1e5, 1.2 * kUnit, 30};
  const auto tracks = find({chirp});
  ASSERT_EQ(tracks.size(), 1);
  expect_is(tracks[0], chirp, kBins);
}

TEST_P(DriftSignals, WeakCarriersThatCrossAndRunBesideAStrongOneAreKept) {
  const std::vector<Chirp> chirps{{0, kSpan, 1e5, kUnit, 50},
                                  {0, kSpan, 1e5, -1.5 * kUnit, 15},
                                  {0, kSpan, 1e5 + 15 * kStepHz, kUnit, 9}};
  const auto tracks = find(chirps);
  ASSERT_EQ(tracks.size(), chirps.size());
  for (std::size_t i = 0; i < chirps.size(); ++i) expect_on(tracks[i], chirps[i]);
}

TEST_P(DriftSignals, ACarrierIsKeptWhereverItStandsAboveAStrongOnesSkirt) {
  for (const auto& [bins, strong_db, weak_db] :
       {std::tuple{6, 45, 15}, {6, 20, 18}, {3, 25, 23}, {7, 60, 12}, {12, 72, 12}, {24, 82, 12}}) {
    SCOPED_TRACE(strong_db);
    const std::vector<Chirp> chirps{{0, kSpan, 1e5, 0.1 * kUnit, 1.0 * strong_db},
                                    {0, kSpan, 1e5 + bins * kStepHz, 0.1 * kUnit, 1.0 * weak_db}};
    const auto tracks = find(chirps);
    ASSERT_EQ(tracks.size(), chirps.size());
    for (std::size_t i = 0; i < chirps.size(); ++i) expect_on(tracks[i], chirps[i]);
  }
}

TEST_P(DriftSignals, TheSidelobesOfAKeyedCarrierAreClearedAway) {
  std::size_t ghosts = 0;
  for (const auto& [frames, units, snr_db] :
       {std::tuple{48, 0.3, 45}, {16, 0.7, 45}, {16, 0.3, 70}}) {
    SCOPED_TRACE(testing::Message() << frames << " frames at " << snr_db);
    const Chirp carrier{0, kSpan, 1e5, units * kUnit, 1.0 * snr_db};
    Signal keyed(kSpan);
    add(keyed, carrier, kBins);
    const Signal symbols = noise(kSpan, 2);
    Signal x = noise(kSpan, 1);
    for (std::int64_t n = 0; n < kSpan; ++n)
      x[n] += symbols[n / (kBins / 8)].real() > 0 ? keyed[n] : -keyed[n];
    const auto tracks = tracks_in(scan(sums_of(frames, 1), backend, x));
    ASSERT_GE(tracks.size(), 1);
    const Detection best = std::ranges::max(tracks, {}, &Detection::snr_db);
    EXPECT_NEAR(estimate_of(best).offset_hz, hz_at_middle(best, carrier), 4 * kStepHz);
    ghosts += tracks.size() - 1;
  }
  // Dozens of lobes pass the threshold. In one noise of 20, one of them is as sharp as a carrier.
  EXPECT_LE(ghosts, 1);
}

TEST_P(DriftSignals, TwoBlipsAreTwoTracksAndOneUnderAFarStrongerOneIsNone) {
  const auto blip = [](int frame, double bin, double snr_db) {
    return Chirp{frame * kBins, 3 * kBins / 2, bin * kStepHz, 0, snr_db};
  };
  search = sums_of(32, 2);
  const auto tracks = find({blip(20, 100, 35), blip(30, 110, 33)});
  EXPECT_EQ(tracks.size(), 2);
  for (const Detection& track : tracks) EXPECT_LT(track.samples, 4 * kBins);

  const auto with_harmonic = find({blip(20, -40, 60), blip(20, 120, 35)});
  ASSERT_EQ(with_harmonic.size(), 1);
  EXPECT_NEAR(estimate_of(with_harmonic[0]).offset_hz, -40 * kStepHz, kStepHz);
}

TEST_P(DriftSignals, WeakCarriersInACombAreNotTakenForLobes) {
  std::vector<Chirp> comb;
  comb.reserve(9);
  for (int i = 0; i < 9; ++i) comb.push_back({0, kSpan, (40 + 11.1 * i) * kStepHz, 0, 7});
  EXPECT_EQ(find(comb).size(), comb.size());
}

TEST_P(DriftSignals, ACarrierThatJumpsIsTwoTracksAndNoneBetween) {
  const std::vector<Chirp> chirps{{0, kSpan / 2, 1e5, 0, 25},
                                  {kSpan / 2, kSpan / 2, 1e5 + 14 * kStepHz, 0, 20}};
  const auto tracks = find(chirps);
  ASSERT_EQ(tracks.size(), chirps.size());
  for (std::size_t i = 0; i < chirps.size(); ++i) expect_on(tracks[i], chirps[i]);
}

TEST_P(DriftSignals, AWideBurstAFasterSweepAndAMirrorImageMakeNoTracks) {
  const Chirp carrier{0, kSpan, -3e5, 0.5 * kUnit, 45};
  Signal x = noise(kSpan, 1);
  add(x, carrier, kBins);
  add(x, {0, kSpan, 3e5, -0.5 * kUnit, 12}, kBins);
  add(x, {0, 20 * kBins, -5e4, 9 * kUnit, 35}, kBins);
  const Signal burst =
      filtered(noise(8 * kBins, 2), [](double f) { return f > 0.05 && f < 0.2 ? 10 : 0; });
  std::transform(burst.begin(), burst.end(), x.begin() + 30 * kBins, x.begin() + 30 * kBins,
                 std::plus());
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  expect_on(tracks[0], carrier);
}

TEST_P(DriftSignals, ACurvedDriftIsOneTrack) {
  Signal x = noise(kSpan, 1);
  for (std::int64_t n = 0; n < kSpan; ++n) {
    const double frames = static_cast<double>(n) / kBins - 24;
    x[n] += std::polar(1.0, 2 * std::numbers::pi * frames * (100 + 0.01 * frames * frames));
  }
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_GT(tracks[0].samples, 0.85 * kSpan);
}

TEST_P(DriftSignals, AListOfRangesLeavesOutTheRatesBetween) {
  chirp_of(search).rates_hz_s =
      std::vector<BankRange>{{-2 * kUnit, -0.8 * kUnit, {}}, {0.8 * kUnit, 2 * kUnit, {}}};
  const Chirp drifting{0, kSpan, 2e5, 1.1 * kUnit, 8};
  const auto tracks = find({drifting, {0, kSpan, -2e5, 0, 5}});
  ASSERT_EQ(tracks.size(), 1);
  expect_on(tracks[0], drifting);
}

TEST_P(DriftSignals, RealSamplesOfALowerSidebandWithADeadChannelAndNotANumber) {
  search.input.format = parse_sample_format("rf32").value();
  search.input.channels = 2;
  search.input.lower_sideband = true;
  chirp_of(search).rates_hz_s = std::vector<BankRange>{{-kUnit, -0.5 * kUnit, {}}, {0, 0, {}}};
  Signal live = noise(kSpan, 1);
  add(live, {0, kSpan, 2e5, 0.7 * kUnit, 11}, kBins);
  std::fill_n(live.begin() + 20 * kBins, 3 * kBins, std::numeric_limits<double>::quiet_NaN());
  Signal x(2 * kSpan);
  for (std::int64_t n = 0; n < kSpan; ++n) x[2 * n] = live[n];
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  expect_on(tracks[0], {0, kSpan, -2e5, -0.7 * kUnit});
}

TEST_P(DriftSignals, InSpectraACarrierIsFoundThoughItSweepsManyChannels) {
  for (const double rate : {0.0, -0.6, 7.3}) {
    Spectra spectra(20, 1500, 100, 1);
    spectra.add(700.4, rate, 0.35 * std::sqrt(std::max(std::abs(rate), 1.0)));
    const auto tracks = spectra.tracks(spectra.search(20, 8), backend);
    ASSERT_EQ(tracks.size(), 1) << rate;
    const double late = static_cast<double>(2 * tracks[0].sample + tracks[0].samples - 20) / 2;
    EXPECT_NEAR(estimate_of(tracks[0]).freq_hz, 700.4 + rate * late, 1.5);
    EXPECT_NEAR(estimate_of(tracks[0]).rate_hz_s, rate, 0.08 + 0.03 * std::abs(rate));
  }
}

TEST_P(DriftSignals, InSpectraABandpassAMovingGainBurstsAndDeadValuesNeitherFireNorHide) {
  Spectra spectra(32, 2000, 50, 1);
  spectra.add(500, 1.2, 1e4);
  spectra.add(505, -0.9, 0.8);
  spectra.add(1700, 0, 10);
  for (std::size_t i = 0; i < spectra.powers.size(); ++i) {
    const std::size_t spectrum = i / 2000;
    const double place = static_cast<double>(i % 2000) / 1000 - 1;
    const double gain = (1.1 - std::pow(place, 6)) * (1 + 0.1 * std::sin(spectrum));
    spectra.powers[i] *= static_cast<float>(spectrum == 9 ? 30 * gain : gain);
    if (spectrum == 20 || (place > 0.1 && place < 0.2)) spectra.powers[i] = 0;
    if (i % 997 == 0) spectra.powers[i] = std::numeric_limits<float>::infinity();
  }
  Search wanted = spectra.search(32, 2);
  wanted.ignore = {{1690, 1710}};
  auto tracks = spectra.tracks(wanted, backend);
  ASSERT_EQ(tracks.size(), 2);
  std::ranges::sort(tracks, {}, &Detection::snr_db);
  EXPECT_NEAR(estimate_of(tracks[0]).rate_hz_s, -0.9, 0.06);
  EXPECT_NEAR(estimate_of(tracks[1]).rate_hz_s, 1.2, 0.03);
}

TEST_P(DriftSignals, InSpectraScallopsHideNothingAndTheirSpikesDoNotDrift) {
  Spectra spectra(16, 1024, 1000, 1);
  spectra.add(720, 0.6, 0.16);
  for (std::size_t i = 0; i < spectra.powers.size(); ++i) {
    const double place = static_cast<double>(i % 64) / 32 - 1;
    spectra.powers[i] *= static_cast<float>(place == 0 ? 30 : 1 - 0.7 * std::pow(place, 10));
  }
  Search wanted = spectra.search(16, 1);
  wanted.reporting.interval_s = 1;
  auto tracks = spectra.tracks(wanted, backend);
  ASSERT_EQ(tracks.size(), 1024 / 64 + 1);
  std::ranges::sort(tracks, {}, &Detection::snr_db);
  EXPECT_NEAR(estimate_of(tracks[0]).rate_hz_s, 0.6, 0.1);
  for (const Detection& spike : std::span(tracks).subspan(1)) {
    EXPECT_NEAR(estimate_of(spike).rate_hz_s, 0, 0.01);
    EXPECT_NEAR(std::fmod(estimate_of(spike).freq_hz, 64), 32, 0.3);
    EXPECT_EQ(spike.samples, 16) << "A track of one block has one report";
  }
}

using DriftSums = OnEachBackend;
CHIRPD_ON_EACH_BACKEND(DriftSums);

TEST(DriftPath, StaysNearItsStraightLine) {
  for (int drift = 0; drift < 256; ++drift) {
    const drift::Path path{5, -3, drift};
    for (int row = 0; row < 256; ++row)
      ASSERT_NEAR(static_cast<double>(path.cell(256, row)), 5 + path.rate(256) * row,
                  8 / 6.0 + 1e-9);
  }
}

TEST_P(DriftSums, TheTreeFindsTheBestOfThePathsAddedOneByOne) {
  for (const auto& [frames, channels] :
       {std::pair{2, 64}, {7, 333}, {16, 1025}, {20, 300}, {128, 70}, {300, 64}}) {
    SCOPED_TRACE(frames);
    const Spectra spectra(frames, channels, 4, 1);
    const drift::DriftDesign design = drift::make_design(spectra.search(frames, 0.7), backend);
    const auto engine = [&] {
      if constexpr (cuda::kBuilt) {
        if (backend.kind == BackendKind::cuda) return cuda::make_drift_engine(design, 0);
      }
      return cpu::make_drift_engine(design, 2);
    }();
    engine->set_mask(std::vector(channels, 1.0F));
    engine->upload(0, std::as_bytes(std::span(spectra.powers)));
    engine->prepare({.run = {.frames = frames}});
    for (int frame = 0; frame < frames; ++frame) engine->keep(frame, frame);
    static_cast<void>(engine->open_spectra({0, frames, frames}));
    engine->select(0, std::vector{0.0F, 1.0F, 0.0F, 0.0F, 0.7F, 0.7F});
    engine->sum({.threshold = 1e-3F, .knee = 1e9F});
    const std::vector<drift::Hit> hits = engine->end_round().hits;
    ASSERT_GT(hits.size(), channels / 40);

    const int rows = design.layout.rows;
    std::vector<float> plane(design.layout.floats());
    std::vector<float> strip(frames * drift::kStripColumns);
    for (int cell = 0; cell < design.layout.cells; cell += drift::kStripReach) {
      engine->cut(std::vector{drift::Path{cell}}, strip.data());
      for (int i = 0; i < frames * drift::kStripColumns; ++i) {
        plane[i / drift::kStripColumns * design.layout.pitch() +
              design.layout.wrap(cell + i % drift::kStripColumns - drift::kStripReach)] = strip[i];
      }
    }
    for (const drift::Hit& hit :
         std::span(hits).first(std::min<std::size_t>(hits.size(), 800 / frames))) {
      double best = 0;
      for (int path = 0; path < design.planes[0].end_tree * rows; ++path) {
        const drift::Path own{hit.cell, design.shears[path / rows], path % rows};
        double sum = 0;
        for (int row = 0; row < frames && design.wanted[path] != 0; ++row)
          sum += plane[row * design.layout.pitch() + design.layout.wrap(own.cell(rows, row))];
        if (path == hit.path) {
          EXPECT_NEAR(hit.sum, sum, 1e-3);
        }
        best = std::max(best, sum);
      }
      EXPECT_NEAR(hit.sum, best, 1e-3);
    }
  }
}

TEST_P(DriftSums, FalseAlarmsComeAtTheRateAsked) {
  constexpr double kAsked = 100;
  const auto expect_asked = [](const std::vector<Detection>& tracks, const char* what) {
    EXPECT_GT(tracks.size(), kAsked / 3) << what;
    EXPECT_LT(tracks.size(), kAsked * 2) << what;
  };
  const Signal x = noise(1200 * kBins, 1);
  Search search = sums_of(16, 0.5);
  search.threshold.value = kAsked * kRateHz / static_cast<double>(x.size());
  expect_asked(tracks_in(scan(search, backend, x)), "voltages");
  for (const double terms : {1, 100}) {
    const Spectra spectra(48, 8192, terms, 1);
    search = spectra.search(16, 1);
    search.threshold = {Threshold::Kind::false_alarm_rate, kAsked / (48 - 12)};
    expect_asked(spectra.tracks(search, backend), "spectra");
  }
}

TEST_P(DriftSums, CutsThreadsAndPicturesChangeNothing) {
  Search voltages = sums_of(12, 1);
  chirp_of(voltages).fft_size = 200;
  voltages.input.channels = 2;
  const Spectra spectra(70, 300, 2, 1);
  const auto powers = std::as_bytes(std::span(spectra.powers));
  for (auto [search, bytes] : {std::pair{voltages, encode(noise(2 * (90 * 200 + 77), 1))},
                               {spectra.search(12, 1), {powers.begin(), powers.end()}}}) {
    search.threshold = {Threshold::Kind::pfa, 5e-4};
    std::vector<Findings> findings(2);
    Pictures pictures;
    for (const int cut : {0, 1}) {
      backend.threads = 1 + 2 * cut;
      const auto detector = make_detector(search, backend);
      if (cut == 1) detector->watch(PictureRequest{100, 0});
      for (std::span rest(bytes); !rest.empty();) {
        const std::size_t size = std::min<std::size_t>(rest.size(), cut == 1 ? 2777 : 1 << 30);
        detector->push(rest.first(size), findings[cut]);
        if (cut == 1) detector->drain(findings[cut]);
        rest = rest.subspan(size);
      }
      detector->finish(findings[cut]);
      detector->take_pictures(pictures);
      EXPECT_EQ(detector->spectrum(50).value().floor_dbfs.size(), 50);
    }
    EXPECT_GT(findings[0].size(), 2);
    EXPECT_TRUE(findings[0] == findings[1]);
    EXPECT_GE(pictures.size(), 70);
  }
}

TEST_P(DriftSums, ReportsFollowOnEachOtherAndTheLastComesWithinThePlannedLatency) {
  Search search = sums_of(16, 1);
  search.reporting.interval_s = 10 * kBins / kRateHz;
  const auto detector = make_detector(search, backend);
  const Chirp chirp{20 * kBins, 50 * kBins, 1e5, 0.3 * kUnit, 20};
  Signal x = noise(70 * kBins + std::llround(detector->plan().latency_s * kRateHz), 1);
  add(x, chirp, kBins);
  Findings findings;
  detector->seek(1000);
  detector->push(encode(x), findings);
  detector->drain(findings);
  const auto reports = reports_in(findings);
  ASSERT_GE(reports.size(), 4);
  EXPECT_NEAR(reports.front().sample, 1000 + chirp.start, kBins);
  EXPECT_NEAR(reports.back().sample + reports.back().samples, 1000 + 70 * kBins, kBins);
  EXPECT_TRUE(reports.back().final);
  for (std::size_t i = 1; i < reports.size(); ++i) {
    EXPECT_EQ(reports[i].track, reports[0].track);
    EXPECT_EQ(reports[i].sample, reports[i - 1].sample + reports[i - 1].samples);
    EXPECT_NEAR(estimate_of(reports[i]).rate_hz_s, chirp.rate_hz_s, 0.1 * kUnit);
  }
}

TEST(DriftPlan, RefusesWhatCannotBeSummed) {
  const auto refused = [](const Search& search) -> std::string {
    try {
      static_cast<void>(plan_search(search, cpu_backend()));
    } catch (const SettingError& error) {
      return error.setting();
    }
    return "";
  };
  EXPECT_EQ(refused(sums_of(1025, 1)), "sum-frames");
  EXPECT_EQ(refused(sums_of(4, 600)), "chirp-rates");
  EXPECT_EQ(refused(Spectra(1, 64, 1, 1).search(1, 1)), "sum-frames");
  EXPECT_EQ(refused(Spectra(1, 63, 1, 1).search(8, 1)), "channels");
  Search packets = sums_of(4, 1);
  packets.reporting.groups.lora = true;
  EXPECT_EQ(refused(packets), "group");
}

using DriftAgreement = OnGpu;

TEST_F(DriftAgreement, TheGpuFindsWhatTheCpuFinds) {
  const auto expect_same = [](const std::vector<Detection>& gpu,
                              const std::vector<Detection>& cpu) {
    ASSERT_EQ(cpu.size(), 6);
    ASSERT_EQ(gpu.size(), 6);
    for (std::size_t i = 0; i < cpu.size(); ++i) {
      EXPECT_EQ(std::pair(gpu[i].sample, gpu[i].samples), std::pair(cpu[i].sample, cpu[i].samples));
      EXPECT_NEAR(gpu[i].sigma, cpu[i].sigma, 0.01 * cpu[i].sigma);
    }
  };
  for (const auto& [frame, frames] : {std::pair{1000, 24}, {4096, 128}, {32768, 16}}) {
    const double unit = std::pow(kRateHz / frame, 2);
    Signal x = noise(std::int64_t{frame} * frames, 1);
    for (int i = 0; i < 6; ++i)
      add(x, {0, std::ssize(x), 1.3e5 * i - 3e5, (1.1 * i - 3) * unit, 12.0 + 8 * i}, frame);
    Search search = search_of(frame, 4);
    chirp_of(search).sum_frames = frames;
    expect_same(tracks_in(scan(search, backend, x)), tracks_in(scan(search, cpu_backend(), x)));
  }
  Spectra spectra(40, 100'001, 10, 1);
  for (int i = 0; i < 6; ++i) spectra.add(1e4 * (i + 1), 1.7 * i - 4, 3 * std::pow(4, i));
  expect_same(spectra.tracks(spectra.search(32, 5), backend),
              spectra.tracks(spectra.search(32, 5), cpu_backend()));
}

}  // namespace
}  // namespace chirpd::dsp::test
