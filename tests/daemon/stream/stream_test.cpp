#include "daemon/stream/stream.hpp"

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <future>

#include "daemon/event_queue.hpp"
#include "daemon/log.hpp"
#include "io/stream/ring_writer.hpp"
#include "tests/daemon/fake_detector.hpp"
#include "tests/daemon/recorded_events.hpp"
#include "tests/io/sockets.hpp"

namespace chirpd::daemon {
namespace {

using io::eventually;
using io::Story;

const io::Start kStart{io::Start::Cause::first, {io::kCi16, 1000, 0, 1}, {}};

void ignore(std::string_view /*line*/) {}
void expect_no_failure(const std::optional<std::string>& failure) { EXPECT_FALSE(failure); }

TEST(Stream, TakesAllThatTheRingHasABatchAtATimeAndAnswersWhenItRunsDry) {
  io::Ring ring(1 << 16, dsp::BackendKind::cpu);
  RecordedEvents events;
  std::vector<std::size_t> pushes;
  {
    const auto count = [&](const dsp::Search& /*search*/, std::size_t bytes) {
      EXPECT_EQ(events.all().size(), 1) << "it drained early";
      pushes.push_back(bytes);
    };
    Stream stream(prepared(settings_from({}).streams[0], fake_detectors(count)), ring, events,
                  ignore, {});
    io::RingWriter writer(ring, io::WhenFull::wait, [] {});
    writer.mark(kStart);
    for (std::int64_t i = 0; i < 25; ++i) {
      writer.mark(io::Anchor{25 * i});
      writer.samples(i == 0 ? signals_at(25, {7}) : signals_at(25, {}));
    }
    stream.start(expect_no_failure);
    EXPECT_TRUE(eventually([&] { return events.story() == Story{"first at 0", "track 1 at 7"}; }));
    ring.close();
  }
  EXPECT_EQ(pushes, (std::vector<std::size_t>{1024, 1024, 452}));
}

TEST(Stream, AnswersOnceItHasCaughtUpThoughMoreArrivesDuringEveryPush) {
  io::Ring ring(1 << 16, dsp::BackendKind::cpu);
  io::RingWriter writer(ring, io::WhenFull::wait, [] {});
  RecordedEvents events;
  std::vector<std::size_t> found_before_push;
  {
    const auto send_more = [&](const dsp::Search& /*search*/, std::size_t /*bytes*/) {
      found_before_push.push_back(events.only<io::DetectionEvent>().size());
      if (found_before_push.size() < 4) writer.samples(signals_at(25, {7}));
    };
    Stream stream(prepared(settings_from({}).streams[0], fake_detectors(send_more)), ring, events,
                  ignore, {});
    writer.mark(kStart);
    writer.samples(signals_at(25, {7}));
    stream.start(expect_no_failure);
    EXPECT_TRUE(eventually([&] { return events.only<io::DetectionEvent>().size() == 4; }));
    ring.close();
  }
  EXPECT_EQ(found_before_push, (std::vector<std::size_t>{0, 1, 2, 3}));
}

TEST(Stream, OneThatFallsBehindOnASharedSourceLosesSamplesAlone) {
  const config::StreamSettings settings = settings_from({"--when-full=drop"}).streams[0];
  io::Ring ring(40'000, dsp::BackendKind::cpu);
  RecordedEvents fast_events;
  RecordedEvents slow_events;
  {
    Stream fast(prepared(settings, fake_detectors()), ring, fast_events, ignore, {});
    Stream slow(prepared(settings, fake_detectors()), ring, slow_events, ignore, {});
    io::RingWriter writer(ring, io::WhenFull::drop, [] {});
    fast.start(expect_no_failure);
    writer.mark(kStart);
    for (std::size_t i = 1; i <= 8; ++i) {
      writer.samples(signals_at(1024, {0}));
      writer.flush();
      EXPECT_TRUE(eventually([&] { return fast_events.all().size() == i + 1; }));
    }
    writer.mark(io::End{});
    slow.start(expect_no_failure);
    EXPECT_TRUE(eventually([&] { return !slow_events.only<io::EndEvent>().empty(); }));
    ring.close();
  }
  EXPECT_TRUE(fast_events.only<io::Gap>().empty());
  // It sheds batches of 256 samples until a quarter of the ring, 2500 samples, is left at most.
  EXPECT_EQ(slow_events.story(), (Story{"first at 0", "overload gap of 5888 at 0",
                                        "track 1 at 6144", "track 2 at 7168", "end after 8192"}));
}

TEST(EventQueue, RowsThatFindNoRoomJoinTheLastAndKeepTheirPeaks) {
  constexpr int kRows = 2 * EventQueue::kMaxPictures;
  EventQueue queue([] {});
  for (int i = 0; i < kRows; ++i) {
    dsp::SpectrumRow row;
    row.sample = i;
    row.samples = 1;
    row.power_dbfs = {i == kRows - 7 ? -30.0F : -90.0F};
    queue.offer("main", row);
  }
  std::vector<io::Event> events;
  queue.take(events);
  ASSERT_EQ(events.size(), EventQueue::kMaxPictures / 2);
  const auto& last =
      std::get<dsp::SpectrumRow>(std::get<io::SpectrumEvent>(events.back().body).picture);
  EXPECT_EQ(last.sample + last.samples, kRows);
  EXPECT_EQ(last.power_dbfs.at(0), -30);
}

TEST(EventQueue, AFullQueueMakesAStreamWaitAndLosesNothing) {
  constexpr std::size_t kEvents = 3 * EventQueue::kCapacity;
  EventQueue queue([] {});
  std::thread stream([&queue] {
    for (std::uint64_t seq = 1; seq <= kEvents; ++seq) queue.publish({"a", 1, seq, io::Stalled{}});
  });
  std::uint64_t seq = 0;
  std::vector<io::Event> events;
  EXPECT_TRUE(eventually([&] {
    queue.take(events);
    EXPECT_LE(events.size(), EventQueue::kCapacity);
    for (const io::Event& event : events) seq += event.seq == seq + 1 ? 1 : 0;
    return seq == kEvents;
  }));
  stream.join();
}

class LogTest : public testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(pipe(ends_.data()), 0); }
  void TearDown() override { close(ends_[0]); }

  std::string read_until_closed() {
    std::string text;
    std::array<char, 4096> piece{};
    for (ssize_t size = 0; (size = read(ends_[0], piece.data(), piece.size())) > 0;) {
      text.append(piece.data(), static_cast<std::size_t>(size));
    }
    return text;
  }

  void finish(Log& log) {
    EXPECT_TRUE(eventually([&log] { return log.flush(); }));
    close(ends_[1]);
  }

  std::array<int, 2> ends_{};
};

TEST_F(LogTest, AFloodIsCutShortAndTextStaysText) {
  Log log(ends_[1]);
  const io::Warn warn = log.limited("source");
  for (int i = 0; i < 1000; ++i) warn("a\nb\x1b");
  finish(log);
  const std::string text = read_until_closed();
  EXPECT_TRUE(text.starts_with(R"(chirpd: source: a\x0)")) << text;
  EXPECT_EQ(text.find('\x1b'), std::string::npos);
  EXPECT_GE(std::ranges::count(text, '\n'), 20);
  EXPECT_LT(std::ranges::count(text, '\n'), 100);
}

TEST_F(LogTest, NobodyWaitsForALogThatIsNotRead) {
  Log log(ends_[1]);
  for (int i = 0; i < 4000; ++i) log.write(std::string(1000, 'x'));
  auto text = std::async(std::launch::async, [this] { return read_until_closed(); });
  finish(log);
  EXPECT_NE(text.get().find("lines were lost"), std::string::npos);
}

}  // namespace
}  // namespace chirpd::daemon
