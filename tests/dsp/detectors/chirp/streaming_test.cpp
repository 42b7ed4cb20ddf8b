// How a stream's cuts, breaks and limits bear on what is reported.
#include <algorithm>
#include <random>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/chirp/frames.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

class ChirpStreaming : public OnEachBackend {
 protected:
  Search search = search_of(kFrame, 12);
  Findings findings;
};
CHIRPD_ON_EACH_BACKEND(ChirpStreaming);

TEST_P(ChirpStreaming, CutsAndThreadsChangeNothing) {
  for (const std::int64_t frame : {1024, 200}) {
    search = search_of(frame, 12);
    search.input.channels = 3;
    search.input.format = {SampleFormat::Kind::signed_integer, 16};
    search.threshold = {Threshold::Kind::pfa, 1e-4};
    const Signal x = noise(3 * (250 * frame + 77), 1);
    const Findings whole = scan(search, backend, x);
    EXPECT_GT(whole.size(), 4);

    for (const std::size_t largest : {3000, 200000}) {
      backend.threads = largest == 3000 ? 1 : 3;
      EXPECT_TRUE(scan_in_pieces(search, backend, x, largest) == whole) << frame << " " << largest;
    }
  }
}

TEST_P(ChirpStreaming, ThreadsChangeNothingInCrowdedBatchesAndADrainHoldsNothingBack) {
  constexpr std::int64_t kLong = 8192;
  search = search_of(kLong);
  search.threshold = {Threshold::Kind::pfa, 0.05};
  const std::vector<std::byte> bytes = encode(noise(40 * kLong, 1), search.input.format);
  const auto drained = [&](int threads) {
    backend.threads = threads;
    const auto detector = make_detector(search, backend);
    Findings found;
    detector->push(bytes, found);
    detector->drain(found);
    return std::pair(found, detector->next_track());
  };
  const auto alone = drained(1);
  EXPECT_GT(alone.second, 1000);
  EXPECT_TRUE(drained(2) == alone);
}

TEST_P(ChirpStreaming, AStreamLongerThanTheBuffersLosesAndDoublesNothing) {
  const auto detector = make_detector(search, backend);
  Signal x = noise(100 * kFrame + 512, 2);
  const Chirp chirp{50 * kFrame, 3 * kFrame, 1e5, 5 * kUnitHzS, 30};
  add(x, chirp, kFrame);
  const std::vector<std::byte> bytes = encode(x);
  const std::size_t repeats = 5 * detector->plan().batch_bytes / bytes.size() + 2;
  for (std::size_t i = 0; i < repeats; ++i) detector->push(bytes, findings);
  detector->finish(findings);
  const auto tracks = tracks_in(findings);
  ASSERT_EQ(tracks.size(), repeats);
  Chirp expected = chirp;
  for (const Detection& track : tracks) {
    expect_is(track, expected, kFrame);
    expected.start += std::ssize(x);
  }
}

TEST_P(ChirpStreaming, TheAnswerComesWithinThePlannedLatency) {
  const auto detector = make_detector(search, backend);
  const std::int64_t latency = std::llround(detector->plan().latency_s * kRateHz);
  EXPECT_LE(latency, 8 * kFrame);
  const Chirp chirp{40 * kFrame + 100, 3 * kFrame, 1e5, 0, 60};
  Signal x = noise(chirp.start + chirp.samples + latency, 3);
  add(x, chirp, kFrame);
  detector->push(encode(x), findings);
  detector->drain(findings);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_TRUE(reports_in(findings)[0].final);
}

TEST_P(ChirpStreaming, TheFirstFrameAndTheSamplesAfterTheLastAreSearched) {
  chirp_of(search).overlap = 0;
  for (const std::int64_t frames : {4, 9, 31, 32, 70}) {
    SCOPED_TRACE(frames);
    Signal x = noise(frames * kFrame + 900, 4);
    const Chirp first{0, kFrame, 1e5, 0, 30};
    const Chirp last{frames * kFrame, 900, -3e5, 0, 30};
    add(x, first, kFrame);
    add(x, last, kFrame);
    const auto tracks = tracks_in(scan(search, backend, x));
    ASSERT_EQ(tracks.size(), 2);
    expect_is(tracks[0], first, kFrame);
    expect_is(tracks[1], last, kFrame);
  }
}

TEST_P(ChirpStreaming, FillerAtTheStartDoesNotUseUpTheWarmUp) {
  search.input.format = {SampleFormat::Kind::unsigned_integer, 8};
  Signal x = noise(128 * kFrame, 11);
  std::fill_n(x.begin(), 50 * kFrame, 0);  // In cu8 this is half a step, not zero.
  const Chirp chirp{51 * kFrame, 3 * kFrame, 1e5, 0, 30};
  add(x, chirp, kFrame);
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  expect_is(tracks[0], chirp, kFrame);
}

TEST_P(ChirpStreaming, NoiseThatStartsAfterAGlitchIsSearchedAtOnceAndDoesNotFire) {
  Signal x = noise(128 * kFrame, 12);
  for (auto& value : x) value += 3.0;
  std::fill_n(x.begin() + 2, 50 * kFrame, 0);
  const Chirp chirp{52 * kFrame, 3 * kFrame, 1e5, 0, 30};
  add(x, chirp, kFrame);
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  expect_is(tracks[0], chirp, kFrame);
}

TEST_P(ChirpStreaming, LessThanAFrameFindsNothingButIsCounted) {
  const auto detector = make_detector(search, backend);
  Signal x = noise(kFrame - 1, 5);
  x[7] = std::nan("");
  detector->push(encode(x), findings);
  detector->finish(findings);
  EXPECT_TRUE(findings.empty());
  EXPECT_EQ(detector->nonfinite_samples(), 1);
  EXPECT_FALSE(detector->spectrum(16));
}

TEST_P(ChirpStreaming, AGapClosesTracksAndKeepsTheNoiseButARetuneForgetsIt) {
  constexpr std::int64_t kResumed = std::int64_t{1} << 50;
  const auto detector = make_detector(search, backend, 7);
  Signal x = noise(40 * kFrame, 6);
  add(x, {36 * kFrame, 4 * kFrame, 1e5, 0, 30}, kFrame);
  Signal after = noise(8 * kFrame, 7);
  add(after, {0, 2 * kFrame, 1e5, 0, 30}, kFrame);

  detector->push(encode(x), findings);
  detector->finish(findings);
  detector->seek(kResumed);
  detector->push(encode(after), findings);
  detector->drain(findings);
  ASSERT_EQ(findings.size(), 2);
  expect_is(reports_in(findings)[1], {kResumed, 2 * kFrame, 1e5}, kFrame);

  detector->finish(findings);
  detector->retune(433e6);
  detector->push(encode(after), findings);
  detector->drain(findings);
  EXPECT_EQ(findings.size(), 2);  // It is warming up again.
  detector->finish(findings);
  ASSERT_EQ(findings.size(), 3);
  EXPECT_NEAR(estimate_of(reports_in(findings)[2]).freq_hz, 433.1e6, kBinHz);
  EXPECT_EQ(reports_in(findings)[0].track, 7);
  EXPECT_EQ(detector->next_track(), 10);
}

TEST_P(ChirpStreaming, ALongSignalIsReportedInAdjoiningSpans) {
  search.reporting.interval_s = 0.1;
  Signal x = noise(450000, 8);
  add(x, {0, std::ssize(x), -77e3, 2e5, 30}, kFrame);
  const auto reports = reports_in(scan(search, backend, x));
  ASSERT_EQ(reports.size(), 5);
  for (std::size_t i = 0; i < reports.size(); ++i) {
    EXPECT_EQ(reports[i].track, 1);
    EXPECT_EQ(reports[i].final, i == 4);
    EXPECT_EQ(reports[i].sample,
              i == 0 ? kFrame / 4 : reports[i - 1].sample + reports[i - 1].samples);
    const double middle_s =
        static_cast<double>(2 * reports[i].sample + reports[i].samples - 450000) / 2 / kRateHz;
    EXPECT_NEAR(estimate_of(reports[i]).offset_hz, -77e3 + 2e5 * middle_s, kBinHz / 20);
    EXPECT_NEAR(estimate_of(reports[i]).rate_hz_s, 2e5, 2e3);
  }
}

TEST_P(ChirpStreaming, FiltersDropTheTracksOutsideThem) {
  const Chirp brief{35 * kFrame, 2 * kFrame, 1e5, 10 * kUnitHzS, 30};
  const Chirp lasting{40 * kFrame, 20 * kFrame, -3e5, 0, 60};
  Signal x = noise(64 * kFrame, 9);
  add(x, brief, kFrame);
  add(x, lasting, kFrame);
  const auto expect_only = [&](const Chirp& chirp, const Reporting& reporting,
                               const std::vector<Band>& ignore) {
    search.reporting = reporting;
    search.ignore = ignore;
    const auto tracks = tracks_in(scan(search, backend, x));
    ASSERT_EQ(tracks.size(), 1);
    expect_is(tracks[0], chirp, kFrame);
  };
  expect_only(lasting, {1, 100, 0.01, {}, {}}, {});
  expect_only(brief, {0.005, 100, {}, 0.01, {}}, {});
  expect_only(brief, {1, 100, {}, {}, 5 * kUnitHzS}, {});
  search.input.center_freq_hz = 1e9;
  expect_only(brief, {}, {{1e9 - 3.1e5, 1e9 - 2.9e5}});
}

TEST_P(ChirpStreaming, TheSpectrumKeepsPeaksAndShowsTheFloor) {
  const auto detector = make_detector(search, backend);
  Signal x = noise(200 * kFrame, 10);
  add(x, {0, std::ssize(x), 260 * kBinHz, 0, 50}, kFrame);
  detector->push(encode(x), findings);
  detector->drain(findings);
  const Spectrum spectrum = detector->spectrum(64).value_or(Spectrum{});
  ASSERT_EQ(spectrum.power_dbfs.size(), 64);
  EXPECT_EQ(spectrum.sample, 199 * kFrame);
  EXPECT_NEAR(spectrum.low_hz, -kRateHz / 2, kBinHz);
  EXPECT_NEAR(spectrum.high_hz, kRateHz / 2, kBinHz);
  EXPECT_NEAR(spectrum.power_dbfs[(512 + 260) / 16], 50 - 10 * std::log10(kFrame), 0.1);
  for (const float floor_dbfs : spectrum.floor_dbfs)
    EXPECT_NEAR(floor_dbfs, 10 * std::log10(1.5 / kFrame), 0.7);
}

}  // namespace
}  // namespace chirpd::dsp::test
