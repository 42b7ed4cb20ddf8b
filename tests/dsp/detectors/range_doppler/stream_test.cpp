#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <limits>
#include <numeric>
#include <random>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/range_doppler/radar_scene.hpp"

namespace chirpd::dsp::test {
namespace {

using testing::ElementsAre;
using testing::Pair;

constexpr std::int64_t kFrame = 16 * 256;

Overflow broken(std::int64_t sample, std::int64_t samples) {
  return {Overflow::Cause::broken_frame, sample, samples, static_cast<std::uint64_t>(samples)};
}

std::vector<Overflow> overflows_in(const Findings& findings) {
  std::vector<Overflow> overflows;
  for (const Finding& finding : findings) {
    if (const auto* overflow = std::get_if<Overflow>(&finding)) overflows.push_back(*overflow);
  }
  return overflows;
}

/// A stream with one target in each frame.
class RadarStream : public OnEachBackend {
 protected:
  Detector& detector() {
    if (!made_) made_ = make_detector(search, backend, 7);
    return *made_;
  }

  void push(std::int64_t from, std::int64_t to) {
    detector().push(std::as_bytes(std::span(x).subspan(from, to - from)), findings);
  }

  /// The number and first sample of each frame that was searched.
  std::vector<std::pair<std::int64_t, std::int64_t>> frames() {
    std::vector<std::pair<std::int64_t, std::int64_t>> found;
    for (const Detection& detection : targets_in(findings)) {
      expect_are({detection}, search, {target});
      found.emplace_back(target_of(detection).frame, detection.sample);
    }
    return found;
  }

  Search search = fmcw_search(16, 256);
  Target target{80.3, 4.4, 40};
  Echoes x = scene_of(search, {target}, 6);
  Findings findings;

 private:
  std::unique_ptr<Detector> made_;
};
CHIRPD_ON_EACH_BACKEND(RadarStream);

TEST_P(RadarStream, AnswersAfterEachFrameWithOneFinalReport) {
  push(0, kFrame - 1);
  detector().drain(findings);
  EXPECT_TRUE(findings.empty());
  push(kFrame - 1, kFrame);
  detector().drain(findings);
  ASSERT_EQ(findings.size(), 1);
  const auto& found = std::get<Detection>(findings[0]);
  EXPECT_TRUE(found.final);
  EXPECT_EQ(found.samples, kFrame);
  EXPECT_EQ(found.track, 7);
  EXPECT_EQ(detector().next_track(), 8);
}

TEST_P(RadarStream, GivesTheSameFindingsHoweverItIsCut) {
  search.threshold.value = 1e-3;
  search.reporting.max_events_per_s = 500;
  // Enough frames for the back end's circle of them to be used again.
  const auto batch = static_cast<int>(plan_search(search, backend).batch_bytes / (8 * kFrame));
  x = noise_frames(search, 5 * batch + 3);
  const auto bytes = std::as_bytes(std::span(x)).first(8 * x.size() - 99);
  const Findings whole = search_bytes(search, backend, bytes);
  ASSERT_GT(overflows_in(whole).size(), 1);
  std::mt19937 random(1);
  for (const std::size_t longest : {std::size_t{9000}, bytes.size() / 9}) {
    const auto cut = make_detector(search, backend);
    Findings pieces;
    for (auto left = bytes; !left.empty();) {
      const std::size_t size = std::min<std::size_t>(left.size(), random() % longest);
      cut->push(left.first(size), pieces);
      left = left.subspan(size);
      if (random() % 5 == 0) cut->drain(pieces);
    }
    cut->finish(pieces);
    EXPECT_EQ(pieces, whole);
  }
}

TEST_P(RadarStream, DropsAndCountsTheFrameThatAGapBreaksAndStaysAligned) {
  detector().seek(1000);
  push(0, kFrame + 300);
  detector().finish(findings);
  detector().seek(1000 + 3 * kFrame - 500);
  push(3 * kFrame - 500, 5 * kFrame + 9);
  detector().finish(findings);
  EXPECT_THAT(frames(),
              ElementsAre(Pair(0, 1000), Pair(3, 1000 + 3 * kFrame), Pair(4, 1000 + 4 * kFrame)));
  EXPECT_THAT(overflows_in(findings),
              ElementsAre(broken(1000 + kFrame, 300), broken(1000 + 3 * kFrame - 500, 500),
                          broken(1000 + 5 * kFrame, 9)));
}

TEST_P(RadarStream, StartsAFrameWhereItIsToldTo) {
  push(0, kFrame);
  detector().align_frames(findings);
  push(0, kFrame + 77);
  detector().align_frames(findings);
  push(0, kFrame);
  detector().finish(findings);
  EXPECT_THAT(frames(), ElementsAre(Pair(0, 0), Pair(1, kFrame), Pair(3, 2 * kFrame + 77)));
  EXPECT_THAT(overflows_in(findings), ElementsAre(broken(2 * kFrame, 77)));
}

TEST_P(RadarStream, CountsFramesAfreshAfterARestart) {
  push(0, 2 * kFrame);
  detector().finish(findings);
  findings.clear();
  detector().align_frames(findings);
  detector().seek(5);
  push(0, kFrame);
  detector().finish(findings);
  EXPECT_THAT(frames(), ElementsAre(Pair(0, 5)));
}

TEST_P(RadarStream, TakesItsVelocitiesFromTheLatestCarrier) {
  EXPECT_THROW(detector().retune(0), SettingError);
  search.input.center_freq_hz = 24e9;
  detector().retune(24e9);
  push(0, kFrame);
  detector().finish(findings);
  EXPECT_EQ(frames().size(), 1);
  EXPECT_DOUBLE_EQ(detector().plan().radar->max_velocity_m_s, kLightMS / 24e9 / (4 * 100e-6));
}

TEST_P(RadarStream, CountsEachInstantThatIsNotFiniteOnce) {
  for (const int pulses : {16, 18}) {
    search = fmcw_search(pulses, 256, 3);
    radar_of(search).clutter = Clutter::mti3;
    x = scene_of(search, {target}, 2);
    x[0] = x[1] = x[2] = x[3001] = std::numeric_limits<float>::quiet_NaN();
    x[3002] = x.back() = {0, -std::numeric_limits<float>::infinity()};
    const auto own = make_detector(search, backend);
    findings.clear();
    own->push(std::as_bytes(std::span(x)), findings);
    own->finish(findings);
    EXPECT_EQ(own->nonfinite_samples(), 3);
    EXPECT_EQ(frames().size(), 2);
  }
}

TEST_P(RadarStream, KeepsTheStrongestOfAFloodAndCountsTheRest) {
  search = fmcw_search(256, 512);
  search.threshold = {Threshold::Kind::snr_db, 0};
  x = scene_of(search, {target});
  const std::size_t all = detect(search, backend, x).size();
  ASSERT_GT(all, 5000);
  search.reporting.max_events_per_s = 1;
  push(0, std::ssize(x));
  detector().finish(findings);
  EXPECT_EQ(frames().size(), 1);
  EXPECT_THAT(overflows_in(findings),
              ElementsAre(Overflow{Overflow::Cause::max_events, 0, std::ssize(x), all - 1}));
}

TEST_P(RadarStream, MeasuresRatesAndDurationsByTheFramePeriod) {
  search.reporting.max_events_per_s = 1;
  search.reporting.min_duration_s = 0.4;
  EXPECT_TRUE(detect(search, backend, x).empty());
  radar_of(search).frame_period_s = 0.5;
  EXPECT_EQ(detect(search, backend, x).size(), 3);
}

TEST_P(RadarStream, ShowsTheLatestFramesRangeProfile) {
  EXPECT_FALSE(detector().spectrum(64));
  push(0, 3 * kFrame);
  detector().drain(findings);
  const Spectrum profile = detector().spectrum(64).value();
  EXPECT_EQ(profile.sample, 2 * kFrame);
  const auto peak = std::ranges::max_element(profile.power_dbfs);
  EXPECT_EQ(peak - profile.power_dbfs.begin(), 80 / 4);
  EXPECT_NEAR(*peak, 40 - 10 * std::log10(kFrame), 2);
  // One range's floor rests on 16 cells, so those beyond the target are averaged.
  const std::vector<float> floors = detector().spectrum(256).value().floor_dbfs;
  EXPECT_NEAR(std::accumulate(floors.begin() + 100, floors.end(), 0.0) / 156,
              10 * std::log10(1.5 * 1.5 / kFrame), 1.5);
}

TEST(RadarPlan, GivesResolutionsAndLimitsFromPhysics) {
  const Plan beat = plan_search(fmcw_search(), cpu_backend());
  EXPECT_NEAR(beat.radar->range_resolution_m, kLightMS / (2 * 20e12 * 256 / 5e6), 1e-9);
  EXPECT_NEAR(beat.radar->max_range_m, kLightMS * 5e6 / (2 * 20e12), 1e-9);
  EXPECT_NEAR(beat.radar->velocity_resolution_m_s, kLightMS / 77e9 / (2 * 64 * 100e-6), 1e-9);
  EXPECT_LT(plan_search(fmcw_search(128, 512, 8), cpu_backend()).host_bytes, 3 * (8 << 19));
  const Plan echo = plan_search(pulsed_search(), cpu_backend());
  EXPECT_NEAR(echo.radar->range_resolution_m, kLightMS / (2 * 4e6), 2);
  EXPECT_NEAR(echo.radar->max_range_m, 450 * kLightMS / (2 * 5e6), 1);
}

TEST(RadarPlan, RefusesEachWrongSettingByName) {
  using Change = std::function<void(Search&, RangeDopplerSearch&)>;
  const Change pulsed = [](Search& s, auto&) { s = pulsed_search(); };
  const std::pair<const char*, Change> cases[] = {
      {"pulses", [](auto&, auto& r) { r.pulses = 0; }},
      {"pulse-samples", [](auto&, auto& r) { r.pulse_samples = (1 << 22) + 1; }},
      {"pulse-period", [](auto&, auto& r) { r.pulse_period_s = 0; }},
      {"pulse-period", [](auto&, auto& r) { r.pulse_period_s = 40e-6; }},
      {"pulse-period", [&](auto& s, auto& r) { pulsed(s, r), r.pulse_period_s = 10e-6; }},
      {"frame-period", [](auto&, auto& r) { r.frame_period_s = 1e-3; }},
      {"slope", [](auto&, auto& r) { r.slope_hz_s = 0; }},
      {"slope", [](auto&, auto& r) { r.slope_hz_s.reset(); }},
      {"slope",
       [](auto&, auto& r) {
         r.waveform = Lfm{1e6, 1e-5};
       }},
      {"waveform", [](auto& s, auto&) { s = pulsed_search(32, 99); }},
      {"waveform", [&](auto& s, auto& r) { pulsed(s, r), s.input.format.complex = false; }},
      {"taper", [](auto&, auto& r) { r.taper = Window::hann; }},
      {"transmitters", [](auto&, auto& r) { r.transmitters = 2; }},
      {"channels", [](auto&, auto& r) { r.layout = PulseLayout::dca1000_four_lane; }},
      {"layout",
       [](auto&, auto& r) { r.layout = PulseLayout::dca1000_two_lane, r.pulse_samples = 99; }},
      {"guard", [](auto&, auto& r) { r.guard.doppler = kMaxCfarCells + 1; }},
      {"train", [](auto&, auto& r) { r.train = CfarCells{}; }},
      {"train", [](auto& s, auto&) { s = fmcw_search(4, 4); }},
      {"cfar",
       [](auto&, auto& r) {
         r.cfar = Cfar::go, r.train = CfarCells{0, 6};
       }},
      {"clutter", [](auto&, auto& r) { r.clutter = Clutter::mti3, r.pulses = 2; }},
      {"center-freq", [](auto& s, auto&) { s.input.center_freq_hz = 0; }},
      {"ignore",
       [](auto& s, auto&) {
         s.ignore = {{0, 1}};
       }},
      {"ranges", [](auto&, auto& r) { r.ranges_m = TargetGate{5, 2}; }},
      {"antennas", [](auto&, auto& r) { r.antennas = Antennas{.places = line_of(2)}; }},
      {"antennas", [](auto&, auto& r) { r.antennas = Antennas{.board = "xwr9999"}; }},
      {"antennas", [](auto& s, auto&) { s = with_antennas(s, {{1, 1}, {1, 1}}); }},
      {"antennas", [](auto& s, auto&) { s = with_antennas(s, {{0, 0}, {1, 1}, {3, 3}}); }},
      {"antennas", [](auto& s, auto&) { s = with_antennas(s, {{0, 0}, {1, 1}, {9e3, 0}, {0, 9e3}}); }},
      {"antennas", [](auto& s, auto& r) { s.input.channels = 8, r.antennas = Antennas{.board = "xwr1642"}; }},
      {"firing-order", [](auto& s, auto& r) { s.input.channels = r.transmitters = 3, r.antennas = Antennas{.board = "xwr1642"}; }},
      {"firing-order", [](auto& s, auto& r) { s.input.channels = r.transmitters = 2, r.antennas = Antennas{.board = "xwr1843"}, r.firing_order = std::vector{5U, 2U}; }},
      {"receivers", [](auto& s, auto& r) { s = with_antennas(s, line_of(3)), r.receivers = std::vector{1, 4}; }},
      {"calibration", [](auto& s, auto& r) { s = with_antennas(s, line_of(3)), r.calibration.emplace(2, 1.0); }},
      {"min-chirp-rate", [](auto& s, auto&) { s.reporting.min_chirp_rate_hz_s = 1; }},
      {"pulses", [](auto& s, auto&) { s = fmcw_search(16384, 32768, 1024); }},
  };
  for (const auto& [setting, change] : cases) {
    Search search = fmcw_search();
    change(search, radar_of(search));
    EXPECT_THAT([&] { static_cast<void>(plan_search(search, cpu_backend())); },
                testing::Throws<SettingError>(testing::Property(&SettingError::setting, setting)));
  }
}

}  // namespace
}  // namespace chirpd::dsp::test
