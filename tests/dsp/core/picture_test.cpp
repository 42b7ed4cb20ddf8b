#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsp/core/picture_hold.hpp"
#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/pulse/pulses.hpp"
#include "tests/dsp/detectors/range_doppler/radar_scene.hpp"

namespace chirpd::dsp::test {
namespace {

constexpr double kHannBins = 1.5;  ///< The window's noise bandwidth.

struct Seen {
  Findings findings;
  Pictures pictures;
  std::optional<double> noise_dbfs;

  [[nodiscard]] const SpectrumRow& row(std::size_t index) const {
    return std::get<SpectrumRow>(pictures.at(index));
  }
  [[nodiscard]] const RadarMap& map(std::size_t index) const {
    return std::get<RadarMap>(pictures.at(index));
  }
};

/// With `cut`, in pieces of that many bytes, and draining after every third.
Seen look_at(const Search& search, const Backend& backend, std::span<const std::byte> bytes,
             const std::optional<PictureRequest>& request, std::size_t cut = 0,
             std::int64_t origin = 0) {
  const auto detector = make_detector(search, backend);
  Seen seen;
  EXPECT_EQ(detector->noise_dbfs(), std::nullopt);
  detector->watch(request);
  detector->seek(origin);
  for (int piece = 1; !bytes.empty(); ++piece) {
    const auto part = cut > 0 && cut < bytes.size() ? bytes.first(cut) : bytes;
    detector->push(part, seen.findings);
    if (piece % 3 == 0) detector->drain(seen.findings);
    detector->take_pictures(seen.pictures);
    bytes = bytes.subspan(part.size());
  }
  detector->drain(seen.findings);
  seen.noise_dbfs = detector->noise_dbfs();
  detector->finish(seen.findings);
  detector->take_pictures(seen.pictures);
  return seen;
}

double in_db(double power) { return 10 * std::log10(power); }

double mean_of(const std::vector<float>& values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

double point_hz(const SpectrumRow& row) {
  return (row.high_hz - row.low_hz) / static_cast<double>(row.power_dbfs.size());
}

void expect_peak(const SpectrumRow& row, double freq_hz, double power_dbfs,
                 double within_db = 0.3) {
  const auto peak = std::ranges::max_element(row.power_dbfs);
  const auto point = static_cast<double>(peak - row.power_dbfs.begin());
  EXPECT_NEAR(row.low_hz + (point + 0.5) * point_hz(row), freq_hz, point_hz(row));
  EXPECT_NEAR(*peak, power_dbfs, within_db);
}

std::pair<std::int64_t, std::int64_t> span_of(const Picture& picture) {
  return std::visit([](const auto& any) { return std::pair(any.sample, any.samples); }, picture);
}

std::vector<float> values_of(const Picture& picture) {
  const auto* row = std::get_if<SpectrumRow>(&picture);
  if (row == nullptr) return std::get<RadarMap>(picture).power_dbfs;
  std::vector<float> values = row->power_dbfs;
  values.insert(values.end(), row->floor_dbfs.begin(), row->floor_dbfs.end());
  return values;
}

/// Searches of every kind that makes rows. All have 1024 bins of a Hann window.
std::vector<Search> row_searches() {
  std::vector<Search> searches{search_of(1024, 8), pulse_search(),
                               pulse_search({.dm = BankRange{0, 20, {}}})};
  searches.front().input.center_freq_hz = kCenterHz;
  return searches;
}

class Viewer : public OnEachBackend {};
CHIRPD_ON_EACH_BACKEND(Viewer);

TEST(Decibels, AreTheLogarithmAndAlwaysFinite) {
  for (double power = 1e-36; power < 1e36; power *= 1.07)
    ASSERT_NEAR(picture::decibels(static_cast<float>(power)), in_db(power), 1e-3);
  EXPECT_NEAR(picture::decibels(0), -370, 0.01);
  EXPECT_NEAR(picture::decibels(INFINITY), 370, 0.01);
}

TEST_P(Viewer, ACarrierAndTheFloorHaveTheirLevels) {
  constexpr std::int64_t kSamples = 1 << 18;
  constexpr double kToneHz = -200 * kRateHz / 1024;
  Signal x = noise(kSamples, 1);
  add(x, 0, burst(kSamples, 10, kToneHz));
  for (const Search& search : row_searches()) {
    const Seen seen = look_at(search, backend, encode(x), PictureRequest{512, 16384});
    ASSERT_EQ(seen.pictures.size(), 16);
    const SpectrumRow& row = seen.row(12);
    EXPECT_EQ(row.power_dbfs.size(), 512);
    EXPECT_NEAR(row.low_hz, kCenterHz - kRateHz / 2, kRateHz / 1024);
    EXPECT_NEAR(row.high_hz, kCenterHz + kRateHz / 2, kRateHz / 1024);
    expect_peak(row, kCenterHz + kToneHz, 10);
    EXPECT_NEAR(mean_of(row.floor_dbfs), in_db(kHannBins / 1024), 0.6);
    if (std::holds_alternative<PulseSearch>(search.detector)) {
      EXPECT_TRUE(row.threshold_dbfs.empty());
    } else {
      EXPECT_NEAR(mean_of(row.threshold_dbfs) - mean_of(row.floor_dbfs),
                  plan_search(search, backend).threshold_db, 0.01);
    }
  }
}

TEST_P(Viewer, ColouredNoiseIsNotWhitened) {
  const Signal x = filtered(noise(1 << 17, 2), [](double f) { return f < 0 ? 1 : 10; });
  for (const Search& search : row_searches()) {
    const SpectrumRow row = look_at(search, backend, encode(x), PictureRequest{1024, 8192}).row(14);
    const auto step_db = [](const std::vector<float>& v) {
      return mean_of({&v[600], &v[900]}) - mean_of({&v[100], &v[400]});
    };
    EXPECT_NEAR(step_db(row.power_dbfs), 20, 2);
    EXPECT_NEAR(step_db(row.floor_dbfs), 20, 1);
  }
}

TEST_P(Viewer, TheFloorFollowsAGainStep) {
  Signal x = noise(1 << 18, 12);
  for (std::size_t n = x.size() * 3 / 4; n < x.size(); ++n) x[n] *= 10;
  for (const Search& search : row_searches()) {
    const Seen seen = look_at(search, backend, encode(x), PictureRequest{1024, 4096});
    EXPECT_NEAR(mean_of(seen.row(46).floor_dbfs), in_db(kHannBins / 1024), 0.6);
    EXPECT_NEAR(mean_of(seen.row(58).floor_dbfs), in_db(kHannBins / 1024) + 20, 0.6);
  }
}

TEST_P(Viewer, ABurstOfOneFrameIsKeptInALongRow) {
  constexpr double kToneHz = 300 * kRateHz / 1024;
  Signal x = noise(3 << 17, 3);
  add(x, 201 * 1024L, burst(1024, 6, kToneHz));
  for (const Search& search : row_searches()) {
    const Seen seen = look_at(search, backend, encode(x), PictureRequest{100, 1 << 17});
    ASSERT_EQ(seen.pictures.size(), 3);
    expect_peak(seen.row(1), kCenterHz + kToneHz, 6, 0.5);
    EXPECT_LT(std::ranges::max(seen.row(0).power_dbfs), -14);
    EXPECT_LT(std::ranges::max(seen.row(2).power_dbfs), -14);
  }
}

TEST_P(Viewer, APulseAtTheEndOfATileIsKept) {
  Signal x = noise(3 << 17, 4);
  add(x, 201 * 1024L, burst(16, 30, 250e3));
  const Seen seen = look_at(pulse_search(), backend, encode(x), PictureRequest{16, 1 << 17});
  expect_peak(seen.row(1), kCenterHz + 250e3, 30 + 2 * in_db(16.0 / 1024), 1.5);
}

TEST_P(Viewer, ALongFrameKeepsTheLevelOfALine) {
  constexpr std::int64_t kBins = 65536;
  constexpr double kToneHz = 12345 * kRateHz / kBins;
  Signal x = noise(4 * kBins, 5);
  add(x, 0, burst(4 * kBins, -10, kToneHz));
  expect_peak(look_at(search_of(kBins), backend, encode(x), PictureRequest{}).row(2), kToneHz, -10);
}

TEST_P(Viewer, RealSwappedAndSeveralChannelsAreShownAsTheyAreSearched) {
  constexpr std::int64_t kSamples = 1 << 17;
  constexpr double kToneHz = 100 * kRateHz / 1024;
  Signal x = noise(kSamples, 6);
  add(x, 0, burst(kSamples, 10, kToneHz));
  Signal two = noise(2 * kSamples, 7);
  for (std::int64_t n = 0; n < kSamples; ++n) two[2 * n + 1] = x[n];
  const PictureRequest request{1024, 8192};
  for (const Search& plain : row_searches()) {
    Search search = plain;
    search.input.format.complex = false;
    const SpectrumRow real =
        look_at(search, backend, encode(x, search.input.format), request).row(9);
    EXPECT_NEAR(real.low_hz, kCenterHz, kRateHz / 1024);
    EXPECT_NEAR(real.high_hz, kCenterHz + kRateHz / 2, kRateHz / 1024);
    expect_peak(real, kCenterHz + kToneHz, 10);

    search = plain;
    search.input.swap_iq = true;
    expect_peak(look_at(search, backend, encode(x), request).row(9), kCenterHz - kToneHz, 10);

    search = plain;
    search.input.channels = 2;
    const SpectrumRow mean = look_at(search, backend, encode(two), request).row(9);
    expect_peak(mean, kCenterHz + kToneHz, 10 - in_db(2));
    EXPECT_NEAR(mean_of(mean.floor_dbfs), in_db(kHannBins / 1024), 0.6);
  }
}

TEST_P(Viewer, NoiseIsThePowerOfASample) {
  Signal x = noise(1 << 17, 8);
  for (auto& sample : x) sample *= 0.01;
  for (Search search : row_searches()) {
    for (const bool complex : {true, false}) {  // A real sine at full scale has a power of a half.
      search.input.format.complex = complex;
      const Seen seen = look_at(search, backend, encode(x, search.input.format), std::nullopt);
      EXPECT_NEAR(seen.noise_dbfs.value_or(0), -40, 0.5) << search.detector.index() << complex;
      EXPECT_TRUE(seen.pictures.empty());
    }
  }
  for (Search search : {fmcw_search(64, 256, 2), pulsed_search(32, 2000)}) {
    for (const Clutter clutter : {Clutter::none, Clutter::mti3}) {
      radar_of(search).clutter = clutter;
      const Seen seen = look_at(search, backend, stored(noise_frames(search, 1), search), {});
      EXPECT_NEAR(seen.noise_dbfs.value_or(9), 0, 0.7);
    }
  }
}

TEST_P(Viewer, ATargetIsInItsCellWithItsPower) {
  Search falling = fmcw_search(63, 200, 2);
  radar_of(falling).slope_hz_s = -20e12;
  for (const Search& search : {fmcw_search(), falling, pulsed_search()}) {
    const auto& radar = std::get<RangeDopplerSearch>(search.detector);
    Echoes x = noise_frames(search, 2);
    const Echoes lit = scene_of(search, {{70, 9, 60}});
    x.insert(x.begin() + std::ssize(lit), lit.begin(), lit.end());
    const double gain = radar.pulses * (radar.waveform ? 100.0 : radar.pulse_samples);
    for (const std::size_t points : {1024, 20}) {
      const Seen seen = look_at(search, backend, stored(x, search),
                                PictureRequest{points, 3 * radar.frame_samples()});
      ASSERT_EQ(seen.pictures.size(), 1);
      const RadarMap& map = seen.map(0);
      EXPECT_EQ(map.frame, 2);
      EXPECT_EQ(map.velocities, std::min<std::size_t>(points, radar.pulses));
      ASSERT_EQ(map.power_dbfs.size(), map.ranges * map.velocities);
      const auto peak = std::ranges::max_element(map.power_dbfs);
      const auto [line, point] =
          std::ldiv(peak - map.power_dbfs.begin(), static_cast<long>(map.ranges));
      const double point_m = (map.far_m - map.near_m) / static_cast<double>(map.ranges);
      const double point_m_s = (map.high_m_s - map.low_m_s) / static_cast<double>(map.velocities);
      const double cell_m = radar.waveform ? kLightMS / (2 * 5e6)
                                           : kLightMS * 5e6 / (2 * 20e12 * radar.pulse_samples);
      const double bin_m_s = kLightMS / (2 * search.input.center_freq_hz * 100e-6 * radar.pulses);
      EXPECT_NEAR(map.near_m + (point + 0.5) * point_m, 70 * cell_m, 0.6 * point_m);
      EXPECT_NEAR(map.low_m_s + (line + 0.5) * point_m_s, 9 * bin_m_s, 0.6 * point_m_s);
      EXPECT_NEAR(*peak, 60 - in_db(gain), 0.2);
    }
  }
}

TEST_P(Viewer, NeitherAViewerNorTheCutChangesAnything) {
  constexpr std::int64_t kOrigin = 1'000'003;
  constexpr std::int64_t kSamples = 18 * 16384;
  Signal x = noise(kSamples + 77, 9);
  add(x, 150'000, burst(3000, 6, 123e3));
  std::vector<Search> searches = row_searches();
  searches.push_back(fmcw_search());
  for (const Search& search : searches) {
    const bool radar = std::holds_alternative<RangeDopplerSearch>(search.detector);
    const auto bytes = radar ? stored(scene_of(search, {{70, 9, 30}}, 18), search) : encode(x);
    const Findings plain = look_at(search, backend, bytes, std::nullopt, 0, kOrigin).findings;
    EXPECT_FALSE(plain.empty());
    for (const std::int64_t row_samples : {0, 5 * 16384}) {
      const PictureRequest request{200, row_samples};
      const Seen whole = look_at(search, backend, bytes, request, 0, kOrigin);
      const Seen cut = look_at(search, backend, bytes, request, 30'011, kOrigin);
      EXPECT_EQ(whole.findings, plain);
      EXPECT_EQ(cut.findings, plain);
      ASSERT_EQ(cut.pictures.size(), whole.pictures.size());
      std::int64_t next = span_of(whole.pictures.front()).first;
      EXPECT_NEAR(next, kOrigin, 512);
      for (std::size_t i = 0; i < whole.pictures.size(); ++i) {
        const auto [sample, samples] = span_of(whole.pictures[i]);
        ASSERT_EQ(span_of(cut.pictures[i]), std::pair(sample, samples));
        ASSERT_EQ(values_of(cut.pictures[i]), values_of(whole.pictures[i])) << i;
        ASSERT_EQ(std::exchange(next, sample + samples), sample);
        if (i > 0 && row_samples > 0) {
          EXPECT_EQ((sample - (radar ? kOrigin : 0)) % row_samples, 0);
        }
      }
      EXPECT_NEAR(next, kOrigin + kSamples, 1024);
    }
  }
}

TEST_P(Viewer, ABreakCutsARowShortAndARetuneMovesTheNext) {
  const auto bytes = encode(noise(140'000, 10));
  for (const Search& search : row_searches()) {
    const auto detector = make_detector(search, backend);
    Seen seen;
    detector->push(bytes, seen.findings);
    detector->drain(seen.findings);
    detector->watch(PictureRequest{64, 1 << 20});
    detector->push(bytes, seen.findings);
    detector->finish(seen.findings);
    detector->retune(2 * kCenterHz);
    detector->seek(500'000);
    detector->push(bytes, seen.findings);
    detector->finish(seen.findings);
    detector->watch(std::nullopt);
    detector->push(bytes, seen.findings);
    detector->finish(seen.findings);
    detector->take_pictures(seen.pictures);
    ASSERT_EQ(seen.pictures.size(), 2);
    EXPECT_NEAR(seen.row(0).sample, 140'000, 1024);
    EXPECT_EQ(seen.row(0).sample + seen.row(0).samples, 280'000);
    EXPECT_NEAR(seen.row(0).low_hz, kCenterHz, kRateHz);
    EXPECT_EQ(seen.row(1).sample, 500'000);
    EXPECT_EQ(seen.row(1).samples, 140'000);
    EXPECT_NEAR(seen.row(1).low_hz, 2 * kCenterHz, kRateHz);
  }
}

TEST_P(Viewer, PicturesThatNobodyTakesAreDroppedOldestFirst) {
  Search search = search_of(1024);
  chirp_of(search).overlap = 0.99;
  const auto detector = make_detector(search, backend);
  detector->watch(PictureRequest{});
  const std::int64_t hop = detector->plan().hop_samples;
  const auto batch = static_cast<std::int64_t>(detector->plan().batch_bytes / 8) / hop;
  const auto most =
      std::max<std::int64_t>(kWaitingPictureBytes / (2 * sizeof(float) * 1024), 6 * batch);
  const std::int64_t samples = (most + 500) * hop;
  Seen seen;
  detector->push(encode(noise(samples, 11)), seen.findings);
  detector->finish(seen.findings);
  detector->take_pictures(seen.pictures);
  EXPECT_LE(std::ssize(seen.pictures), most);
  EXPECT_GT(std::ssize(seen.pictures), most / 4);
  EXPECT_NEAR(span_of(seen.pictures.back()).first, samples, 1024);
}

}  // namespace
}  // namespace chirpd::dsp::test
