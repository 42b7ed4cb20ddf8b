#include "io/stream/sequencer.hpp"

#include <gtest/gtest.h>

#include <random>

#include "dsp/core/search.hpp"
#include "io/stream/timeline.hpp"
#include "tests/io/recorded_stream.hpp"

namespace chirpd::io {
namespace {

constexpr std::int64_t kEpoch = 1'800'000'000;

Timestamp ms(std::int64_t milliseconds) {
  return {kEpoch + milliseconds / 1000, static_cast<std::int32_t>(milliseconds % 1000 * 1'000'000)};
}

/// Four bytes a sample, and a sample a millisecond.
struct Rig {
  explicit Rig(ClockMode mode = ClockMode::automatic,
               const dsp::SampleFacts& presumed = {kCi16, 1000})
      : sequencer(presumed, mode, out, [this](std::string_view w) { warnings.emplace_back(w); }) {}

  void send(const Header& header, std::size_t samples, const Arrival& arrival = {}) {
    sequencer.take(header, pattern(4 * samples), arrival);
  }

  RecordedStream out;
  std::vector<std::string> warnings;
  Sequencer sequencer;
};

TEST(Sequencer, HowBytesAreCutChangesNothing) {
  const std::vector<std::byte> bytes = pattern(12'000);
  std::mt19937 random(1);
  for (const std::size_t largest : {3, 20, 5000}) {
    Rig rig(ClockMode::sender, {kCi16, 1000, 0, 3});
    for (std::span<const std::byte> rest = bytes; !rest.empty();) {
      const std::size_t size = std::min<std::size_t>(random() % largest, rest.size());
      rig.sequencer.take({}, rest.first(size));
      rest = rest.subspan(size);
      ASSERT_EQ(rig.out.bytes.size() % 12, 0);
    }
    EXPECT_EQ(rig.out.story, (Story{"first at 0", "12000 bytes"}));
    EXPECT_EQ(rig.out.bytes, bytes);
  }
}

TEST(Sequencer, AJumpForwardIsAGapAndAJumpBackARestart) {
  Rig rig;
  rig.send({.sample = 500}, 10);
  rig.send({.sample = 510}, 10);
  rig.send({.sample = 600}, 5);
  rig.send({.sample = 604, .end = true}, 1);
  rig.send({}, 2);
  EXPECT_EQ(rig.out.story, (Story{"first at 500", "80 bytes", "sender gap of 80 at 520", "20 bytes",
                                  "restart at 604", "4 bytes", "end", "8 bytes"}));
}

TEST(Sequencer, AFirstIndexAfterBareSamplesIsAnOriginAndNoGap) {
  Rig rig;
  rig.send({}, 10);
  rig.send({.sample = 1 << 30}, 1);
  EXPECT_EQ(rig.out.story, (Story{"first at 0", "40 bytes", "restart at 1073741824", "4 bytes"}));
}

TEST(Sequencer, OnlyAChangeStartsASegmentAndOnlyAtItsFirstSample) {
  Rig rig;
  rig.send({.format = kCi16, .sample_rate_hz = 1000, .center_freq_hz = 0}, 1);
  rig.send({.format = kCi16, .sample_rate_hz = 1000, .center_freq_hz = 0}, 1);
  rig.send({.center_freq_hz = 5}, 1);
  rig.send({.sample_rate_hz = 2000}, 1);
  rig.send({.center_freq_hz = 6}, 0);
  rig.send({.format = kCu8}, 0);
  rig.send({}, 1);
  EXPECT_EQ(rig.out.story, (Story{"first at 0", "8 bytes", "retune at 2", "4 bytes", "rate at 3",
                                  "4 bytes", "format at 4", "4 bytes"}));
  EXPECT_EQ(rig.out.layouts.back(), (dsp::Input{kCu8, 2000, 6, 1}));
}

TEST(Sequencer, APartOfASampleIsLeftOutWithAWarningAtABreak) {
  for (const Header& header : {Header{.sample = 1}, Header{.format = kCu8}}) {
    Rig rig;
    rig.sequencer.take({.sample = 0}, pattern(7));
    rig.sequencer.take(header, pattern(4, 4));
    EXPECT_EQ(rig.out.bytes, pattern(8));
    ASSERT_EQ(rig.warnings.size(), 1);
    EXPECT_NE(rig.warnings[0].find("3 bytes into sample 1"), std::string::npos);
  }
}

TEST(Sequencer, AnInterruptionIsAGapUnlessTheIndexRunsOnOrTheStreamHadEnded) {
  Rig rig;
  rig.send({.sample = 0}, 1);
  for (const Header& header :
       {Header{.sample = 1}, Header{.sample = 9}, Header{.end = true}, Header{}}) {
    rig.sequencer.interrupt(Gap::Cause::reconnect);
    rig.send(header, 1);
  }
  EXPECT_EQ(rig.out.story, (Story{"first at 0", "8 bytes", "reconnect gap of 7 at 2", "4 bytes",
                                  "reconnect gap of ? at 10", "4 bytes", "end", "4 bytes"}));
}

TEST(Sequencer, SamplesThatCannotBePlacedAreRefusedAndChangeNothing) {
  Rig rig(ClockMode::automatic, {});
  EXPECT_THROW(rig.send({.sample_rate_hz = 10}, 1), BadMessage);
  EXPECT_THROW(rig.send({.format = kCi16}, 1), BadMessage);
  EXPECT_THROW(rig.send({dsp::kMaxSampleIndex - 1, {}, kCi16, 10}, 2), BadMessage);
  EXPECT_TRUE(rig.out.story.empty());
  rig.send({.format = kCi16, .sample_rate_hz = 10}, 0);
  rig.send({}, 1);
  EXPECT_EQ(rig.out.story, (Story{"first at 0", "4 bytes"}));
}

using Anchors = std::vector<Anchor>;
constexpr TimeSource kSender = TimeSource::sender;
constexpr TimeSource kArrival = TimeSource::arrival;

TEST(Clock, ASendersTimeIsAStepOnlyWhereItDisagrees) {
  Rig rig;
  rig.send({.time = ms(0)}, 100);
  rig.send({.time = ms(100)}, 100, {ms(99'000)});
  rig.send({.time = Timestamp{kEpoch, 200'000'400}}, 100);
  rig.send({.time = Timestamp{kEpoch, 50'000'400}}, 100, {ms(1150)});
  EXPECT_EQ(rig.out.anchors, (Anchors{{0, ms(0), kSender},
                                      {200, Timestamp{kEpoch, 200'000'400}, kSender},
                                      {300, Timestamp{kEpoch, 50'000'400}, kSender, -0.25}}));
  EXPECT_NEAR(rig.sequencer.clock_offset_s().value(), 1.0, 1e-6);
}

TEST(Clock, ArrivalIsSetAgainWhenItStraysButNotWhileTheSenderIsHeldBack) {
  Rig rig;
  rig.send({}, 500, {ms(500)});
  rig.send({}, 500, {ms(1099)});
  rig.send({}, 500, {ms(5000), true});
  rig.send({}, 500, {ms(2250)});
  rig.send({}, 500, {ms(2625)});
  EXPECT_EQ(rig.out.anchors, (Anchors{{0, ms(0), kArrival},
                                      {1500, ms(1750), kArrival, 0.25},
                                      {2000, ms(2125), kArrival, -0.125}}));
}

TEST(Clock, TheModeSaysWhoseTimeIsTaken) {
  const auto first_anchor = [](ClockMode mode, std::optional<Timestamp> time) {
    Rig rig(mode);
    rig.send({.time = time}, 10, {ms(10)});
    return rig.out.anchors.at(0);
  };
  const Timestamp uptime{3600, 0};
  EXPECT_EQ(first_anchor(ClockMode::automatic, uptime), (Anchor{0, ms(0), kArrival}));
  EXPECT_EQ(first_anchor(ClockMode::sender, uptime), (Anchor{0, uptime, kSender}));
  EXPECT_EQ(first_anchor(ClockMode::sender, {}), (Anchor{0, {}, kSender}));
  EXPECT_EQ(first_anchor(ClockMode::arrival, ms(7000)), (Anchor{0, ms(0), kArrival}));
  EXPECT_EQ(first_anchor(ClockMode::file, uptime), (Anchor{0, uptime, TimeSource::file}));
}

TEST(Clock, TheAnchorSurvivesAGapAndARateChangeButNotARestart) {
  Rig rig;
  rig.send({.sample = 0, .time = ms(0)}, 100);
  rig.send({.sample = 300, .sample_rate_hz = 100}, 100);
  rig.send({.center_freq_hz = 1}, 100);
  rig.send({.sample = 0}, 100, {ms(61'000)});
  EXPECT_EQ(rig.out.anchors, (Anchors{{0, ms(0), kSender},
                                      {300, ms(300), kSender},
                                      {400, ms(1300), kSender},
                                      {0, ms(60'000), kArrival}}));
}

TEST(Clock, AGapOfUnknownLengthEndsTheSendersAnchor) {
  for (const ClockMode mode : {ClockMode::automatic, ClockMode::sender}) {
    Rig rig(mode);
    rig.send({.time = ms(0)}, 100);
    rig.sequencer.interrupt(Gap::Cause::reconnect);
    rig.send({}, 100, {ms(3200)});
    EXPECT_EQ(rig.out.anchors.back(), mode == ClockMode::sender
                                          ? (Anchor{100, {}, kSender})
                                          : (Anchor{100, ms(3100), kArrival, 3.0}));
  }
}

TEST(Clock, AFloodOfStepsIsAnnouncedInFewerThatAddUpToIt) {
  Rig rig;
  for (int i = 0; i < 2000; ++i) rig.send({.time = ms(0)}, 1);  // Each is 1 ms behind.
  for (int i = 0; i < 20; ++i) rig.send({}, 1);
  int steps = 0;
  double total_s = 0;
  for (const Anchor& anchor : rig.out.anchors) {
    steps += anchor.step_s ? 1 : 0;
    total_s += anchor.step_s.value_or(0);
  }
  EXPECT_NEAR(steps, 100 + 200, 2);
  EXPECT_NEAR(total_s, -1.999, 1e-9);
  EXPECT_EQ(rig.out.anchors.at(1999).time, ms(0));
}

/// Two pulses of 5 ms, 20 ms apart, in each second.
constexpr dsp::SampleFacts kRadar{kCi16, 1000, 0, 1, dsp::Cadence{2, 5, 0.02, 1}};

TEST(Sequencer, OnlyARadarsFrameStartIsMarkedAndOnAWholeSample) {
  Rig radar(ClockMode::sender, kRadar);
  Rig radio(ClockMode::sender);
  for (Rig* rig : {&radar, &radio}) {
    rig->sequencer.take({.frame_start = true}, pattern(14));
    rig->sequencer.take({.frame_start = true}, pattern(42));
  }
  EXPECT_EQ(radar.out.story, (Story{"first at 0", "12 bytes", "frame at 3", "40 bytes"}));
  EXPECT_EQ(radio.out.story, (Story{"first at 0", "56 bytes"}));
}

TEST(Clock, ARadarsSilenceIsNoStepForASenderOrForArrival) {
  for (const ClockMode mode : {ClockMode::sender, ClockMode::arrival}) {
    Rig rig(mode, kRadar);
    for (std::int64_t frame = 0; frame < 50; ++frame) {
      rig.send({.sample = 7 + 10 * frame, .time = ms(1000 * frame)}, 6, {ms(1000 * frame + 21)});
      rig.send({.time = ms(1000 * frame + 21)}, 4, {ms(1000 * frame + 25)});
    }
    ASSERT_EQ(rig.out.anchors.size(), 1U);
    EXPECT_EQ(rig.out.anchors[0].time, ms(0));
    EXPECT_EQ(rig.sequencer.clock_offset_s(), 0);
  }
}

TEST(Clock, AFrameThatCutsAnotherShortStartsWhenTheNextWasDue) {
  Rig rig(ClockMode::sender, kRadar);
  rig.send({.sample = 0, .time = ms(0)}, 13);
  rig.send({.frame_start = true}, 10);
  rig.send({.sample = 43, .time = ms(5000)}, 10);
  ASSERT_EQ(rig.out.anchors.size(), 2U);
  Timeline timeline;
  timeline.start(rig.out.anchors[0], 1000, kRadar.cadence);
  timeline.add(rig.out.anchors[1]);
  EXPECT_EQ(timeline.at(12).time, ms(1002));
  EXPECT_EQ(timeline.at(13).time, ms(2000));
  EXPECT_EQ(timeline.at(49).time, ms(5021));
}

TEST(Timeline, ASampleTakesTheAnchorThatHeldThere) {
  Timeline timeline;
  timeline.start({100, ms(0), kArrival}, 1000);
  timeline.add({200, ms(5000), kSender});
  timeline.add({300, {}, kSender});
  EXPECT_EQ(timeline.at(199), (Anchor{199, ms(99), kArrival}));
  EXPECT_EQ(timeline.at(200), (Anchor{200, ms(5000), kSender}));
  EXPECT_FALSE(timeline.at(300).time);
}

TEST(Timeline, CountsBackFromTheOldestAnchorThatItStillHas) {
  Timeline timeline;
  timeline.start({0, ms(77), kSender}, 1000);
  for (std::int64_t i = 1; i <= std::int64_t{Timeline::kMaxAnchors}; ++i) {
    timeline.add({i, ms(i), kSender});
  }
  EXPECT_EQ(timeline.at(0).time, ms(0));
}

}  // namespace
}  // namespace chirpd::io
