#include "daemon/stream/pipeline.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>

#include "daemon/stream/scan.hpp"
#include "tests/daemon/fake_detector.hpp"
#include "tests/daemon/recorded_events.hpp"

namespace chirpd::daemon {
namespace {

using io::Story;

io::Start start_at(std::int64_t sample, io::Start::Cause cause = io::Start::Cause::first,
                   double rate_hz = 1000, double center_hz = 0) {
  return {cause, {io::kCi16, rate_hz, center_hz, 1}, {sample, io::Timestamp{100, 0}}};
}

class PipelineTest : public testing::Test {
 protected:
  [[nodiscard]] io::Counters counters() const {
    io::Counters counters;
    pipeline_.read_counters(counters);
    return counters;
  }

  config::StreamSettings settings_ = settings_from({}).streams.at(0);
  RecordedEvents events_;
  std::vector<std::string> warnings_;
  io::Warn warn_ = [this](std::string_view line) { warnings_.emplace_back(line); };
  Pipeline pipeline_{prepare_search(settings_, settings_.samples(), fake_detectors()), events_,
                     warn_};
};

TEST_F(PipelineTest, ABreakClosesWhatIsOpenBeforeItIsAnnounced) {
  pipeline_.mark(start_at(1000));
  pipeline_.samples(signals_at(20, {3}));
  pipeline_.mark(io::Gap{io::Gap::Cause::sender, 1020, 80});
  pipeline_.samples(signals_at(20, {0}));
  pipeline_.mark(start_at(1120, io::Start::Cause::retune, 1000, 433e6));
  pipeline_.samples(signals_at(20, {19}));
  pipeline_.mark(io::End{});
  EXPECT_EQ(events_.story(),
            (Story{"first at 1000", "track 1 at 1003", "sender gap of 80 at 1020",
                   "track 2 at 1100", "retune at 1120", "track 3 at 1139", "end after 60"}));

  const std::vector<io::Event> events = events_.all();
  for (std::size_t i = 0; i < events.size(); ++i) {
    EXPECT_EQ(events[i].seq, i + 1);
    EXPECT_EQ(events[i].segment, i < 4 ? 1 : 2);
  }
  const auto found = events_.only<io::DetectionEvent>();
  EXPECT_EQ(found[1].time, (io::Timestamp{100, 100'000'000}));
  EXPECT_EQ(found[1].duration_s, 0.001);
  EXPECT_EQ(std::get<dsp::ChirpEstimate>(found[2].detection.estimate).freq_hz, 433e6);
  EXPECT_EQ(counters().detections, 3);
  EXPECT_TRUE(warnings_.empty());
}

TEST_F(PipelineTest, ALateReportKeepsTheTimeThatHeldAtItsSample) {
  pipeline_.mark(start_at(0));
  pipeline_.mark(io::Anchor{10, io::Timestamp{200, 0}, io::TimeSource::arrival, 99.99});
  pipeline_.samples(signals_at(20, {9, 11}));
  pipeline_.drain();
  EXPECT_EQ(events_.story(), (Story{"first at 0", "clock", "track 1 at 9", "track 2 at 11"}));
  const auto found = events_.only<io::DetectionEvent>();
  EXPECT_EQ(found[0].time, (io::Timestamp{100, 9'000'000}));
  EXPECT_EQ(found[1].time, (io::Timestamp{200, 1'000'000}));
  EXPECT_EQ(found[1].time_source, io::TimeSource::arrival);
}

TEST_F(PipelineTest, ARefusedLayoutIsAnErrorAndAGapAndTheNextOneIsSearched) {
  pipeline_.mark(start_at(0));
  pipeline_.samples(signals_at(20, {1}));
  pipeline_.mark(start_at(20, io::Start::Cause::rate, 2 * kFastestFakeRateHz));
  for (int i = 0; i < 3; ++i) {
    pipeline_.samples(signals_at(10, {1}));
    pipeline_.drain();
  }
  EXPECT_EQ(counters().samples_dropped, 30);
  pipeline_.mark(start_at(50, io::Start::Cause::rate, 2000));
  pipeline_.samples(signals_at(20, {1}));
  pipeline_.mark(io::End{});
  EXPECT_EQ(events_.story(),
            (Story{"first at 0", "track 1 at 1", "rate at 20", "error", "refused gap of 30 at 20",
                   "rate at 50", "track 2 at 51", "end after 70"}));
  EXPECT_NE(events_.only<io::ErrorEvent>().at(0).message.find("chirp-rates has too many trials"),
            std::string::npos);
  EXPECT_EQ(counters().samples_nonfinite, 2) << "one from each detector";
  EXPECT_EQ(counters().samples_blanked, 6);
}

TEST_F(PipelineTest, SheddingThatStartsAndStopsInsideSamplesLosesWholeOnes) {
  const std::vector<std::byte> bytes = signals_at(100, {19, 30, 41, 99});
  pipeline_.mark(start_at(0));
  pipeline_.samples(std::span(bytes).first(82));
  pipeline_.shed(40);
  pipeline_.shed(39);
  pipeline_.samples(std::span(bytes).subspan(161, 1));
  pipeline_.samples(std::span(bytes).subspan(162));
  pipeline_.mark(io::End{});
  EXPECT_EQ(events_.story(), (Story{"first at 0", "track 1 at 19", "overload gap of 21 at 20",
                                    "track 2 at 41", "track 3 at 99", "end after 100"}));
  EXPECT_EQ(counters().samples_processed, 79);
  EXPECT_EQ(counters().samples_dropped, 21);
}

TEST_F(PipelineTest, WhatWasFoundBeforeAGpuErrorIsPublished) {
  std::vector<std::byte> bytes = signals_at(20, {5});
  bytes.back() = kFault;
  pipeline_.mark(start_at(0));
  EXPECT_THROW(pipeline_.samples(bytes), dsp::GpuError);
  EXPECT_EQ(events_.story(), (Story{"first at 0", "track 1 at 5"}));
}

TEST_F(PipelineTest, AScanShorterThanAFrameWarnsWithBothLengths) {
  for (const std::size_t samples : {0, 15, 16}) {
    Scan scan(settings_, settings_.samples(), fake_detectors(), events_, warn_);
    scan.push({}, signals_at(samples, {}));
    scan.finish();
  }
  EXPECT_EQ(warnings_, (Story{"nothing was searched: 0 samples are fewer than one frame of 16",
                              "not searched: 15 samples in a row are fewer than one frame of 16"}));
}

TEST_F(PipelineTest, AScanTakesItsTimeFromTheFileAndThrowsForARefusedLayout) {
  Scan scan(settings_, settings_.samples(), fake_detectors(), events_, warn_);
  scan.push({.sample = 0}, signals_at(20, {2}));
  scan.push({.sample = 25, .time = io::Timestamp{5, 0}}, signals_at(20, {2}));
  scan.push({.time = io::Timestamp{9, 0}}, signals_at(20, {}));
  EXPECT_EQ(events_.story(), (Story{"first at 0", "track 1 at 2", "sender gap of 5 at 20",
                                    "track 2 at 27", "clock"}));
  const auto found = events_.only<io::DetectionEvent>();
  EXPECT_FALSE(found[0].time);
  EXPECT_EQ(found[1].time, (io::Timestamp{5, 2'000'000}));
  EXPECT_EQ(found[1].time_source, io::TimeSource::file);
  EXPECT_THROW(scan.push({.sample_rate_hz = 1e9}, signals_at(1, {})), dsp::SettingError);
}

TEST_F(PipelineTest, APulseSearchDoesNotCallAShortRunUnsearched) {
  const config::StreamSettings pulse = settings_from({"--detector=pulse"}).streams.at(0);
  Scan scan(pulse, pulse.samples(), fake_detectors(), events_, warn_);
  scan.push({}, signals_at(15, {}));
  scan.finish();
  EXPECT_EQ(
      warnings_,
      Story{
          "searched only for pulses that fit: 15 samples in a row are fewer than one frame of 16"});
}

class RadarPipelineTest : public PipelineTest {
 protected:
  [[nodiscard]] std::vector<std::int64_t> alignments() const {
    std::vector<std::int64_t> samples;
    for (const dsp::Overflow& overflow : events_.only<dsp::Overflow>())
      samples.push_back(overflow.sample);
    return samples;
  }

  config::StreamSettings radar_ =
      settings_from({"--detector=range-doppler", "--pulses=2", "--pulse-samples=8",
                     "--pulse-period=10ms", "--frame-period=1s", "--slope=1M"})
          .streams.at(0);
};

TEST_F(RadarPipelineTest, FramesAreAlignedAtTheFirstSampleAFrameStartAndARestartAlone) {
  Scan scan(radar_, radar_.samples(), fake_detectors(), events_, warn_);
  scan.push({.sample = 1003}, signals_at(21, {}));
  scan.push({.frame_start = true}, signals_at(20, {}));
  scan.push({.sample = 1100}, signals_at(20, {}));
  scan.push({.center_freq_hz = 24e9}, signals_at(20, {}));
  scan.push({.sample = 5}, signals_at(20, {}));
  scan.push({.sample_rate_hz = 2000}, signals_at(20, {}));
  scan.finish();
  EXPECT_EQ(alignments(), (std::vector<std::int64_t>{1003, 1024, 5, 37}))
      << "a new rate has a new detector, on the old grid";
  EXPECT_EQ(scan.counters().samples_processed, 5 * 16) << "only whole frames";
  EXPECT_EQ(scan.counters().samples_dropped, 2);
  EXPECT_EQ(events_.only<io::EndEvent>().at(0).samples, 121);
}

TEST_F(RadarPipelineTest, AFrameStartAmongShedSamplesStillSetsTheGrid) {
  Pipeline pipeline(prepare_search(radar_, radar_.samples(), fake_detectors()), events_, warn_);
  pipeline.mark(start_at(0));
  pipeline.samples(signals_at(16, {}));
  pipeline.shed(28);
  pipeline.mark(io::FrameStart{23});
  pipeline.shed(9);
  pipeline.samples(std::span<const std::byte>(signals_at(20, {4})).subspan(1));
  pipeline.mark(io::End{});
  EXPECT_EQ(alignments(), (std::vector<std::int64_t>{0, 23 + 16}));
  EXPECT_EQ(events_.only<io::DetectionEvent>().at(0).detection.sample, 29);
}

TEST_F(RadarPipelineTest, TimeAndDurationAdvanceByTheFramePeriod) {
  Scan scan(radar_, radar_.samples(), fake_detectors(), events_, warn_);
  scan.push({.sample = 3, .time = io::Timestamp{50, 0}}, signals_at(64, {48}));
  scan.finish();
  const io::DetectionEvent found = events_.only<io::DetectionEvent>().at(0);
  EXPECT_EQ(found.time, (io::Timestamp{53, 0}));
  EXPECT_EQ(found.duration_s, 1.0 / 16) << "one sample of a frame's 16";
}

TEST(PipelineWithTheChirpDetector, FindsAToneWhereItIsHoweverTheBytesAreCut) {
  constexpr int kStart = 20'000;
  constexpr int kLength = 2048;
  std::mt19937 random(1);
  std::normal_distribution<double> noise(0, 300);
  std::vector<std::int16_t> values;
  for (int i = 0; i < 32'768; ++i) {
    const double amplitude = i >= kStart && i < kStart + kLength ? 600 : 0;
    const double phase = 2 * std::numbers::pi * 0.123 * i;
    values.push_back(static_cast<std::int16_t>(noise(random) + amplitude * std::cos(phase)));
    values.push_back(static_cast<std::int16_t>(noise(random) + amplitude * std::sin(phase)));
  }
  const config::Settings settings = settings_from({"--fft-size=256", "--report-interval=10s"});
  const config::StreamSettings& stream = settings.streams.at(0);

  std::vector<dsp::Detection> found;
  for (const std::size_t largest : {200, 1'000'000}) {
    RecordedEvents events;
    Scan scan(stream, stream.samples(),
              detectors_on(dsp::choose_backend(dsp::backend_request(settings.values))), events,
              [](std::string_view line) { ADD_FAILURE() << line; });
    for (auto rest = std::as_bytes(std::span(values)); !rest.empty();) {
      const std::size_t size = std::min<std::size_t>(random() % largest, rest.size());
      scan.push({}, rest.first(size));
      scan.drain();
      rest = rest.subspan(size);
    }
    scan.finish();
    ASSERT_EQ(events.only<io::DetectionEvent>().size(), 1);
    found.push_back(events.only<io::DetectionEvent>()[0].detection);
  }
  EXPECT_EQ(found[0], found[1]);
  EXPECT_NEAR(static_cast<double>(found[0].sample), kStart, 256);
  EXPECT_NEAR(std::get<dsp::ChirpEstimate>(found[0].estimate).offset_hz, 123, 1);
}

}  // namespace
}  // namespace chirpd::daemon
