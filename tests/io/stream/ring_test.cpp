#include "io/stream/ring.hpp"

#include <gtest/gtest.h>

#include <random>
#include <thread>

#include "io/stream/ring_writer.hpp"
#include "tests/io/recorded_stream.hpp"

namespace chirpd::io {
namespace {

constexpr dsp::BackendKind kCpu = dsp::BackendKind::cpu;
const Start kStart{Start::Cause::first, {kCi16, 1000, 0, 1}, {}};

std::size_t size_of(const Ring::Reader::Item& item) {
  return std::get<std::span<const std::byte>>(item).size();
}

TEST(Ring, TheSlowestReaderSetsTheRoomUntilItLeaves) {
  Ring ring(1000, kCpu);
  Ring::Reader fast(ring);
  Ring::Reader slow(ring);
  RecordedStream out;
  EXPECT_EQ(ring.write(pattern(1500)), 1000);
  read_available(fast, out);
  EXPECT_EQ(size_of(slow.next(300)), 300);
  EXPECT_EQ(ring.room().bytes, 0) << "bytes that are handed out are still in use";
  EXPECT_EQ(size_of(slow.next(100)), 100);
  EXPECT_EQ(ring.room().bytes, 300);
  EXPECT_EQ(slow.fill(), 0.7);
  EXPECT_EQ(slow.least_fill(), 0);
  slow.leave();
  EXPECT_EQ(ring.room().bytes, 1000);
}

TEST(Ring, AMarkCutsTheBytesAndAnAnchorDoesNot) {
  Ring ring(1000, kCpu);
  Ring::Reader reader(ring);
  ASSERT_TRUE(ring.write(pattern(10)) && ring.write(Anchor{.sample = 7}) &&
              ring.write(pattern(20)) && ring.write(End{}) && ring.write(pattern(5)));
  EXPECT_EQ(std::get<Mark>(reader.next(100)), Mark(Anchor{.sample = 7}));
  EXPECT_EQ(size_of(reader.next(100)), 30);
  EXPECT_EQ(std::get<Mark>(reader.next(100)), Mark(End{}));
  EXPECT_EQ(size_of(reader.next(100)), 5);
  EXPECT_TRUE(std::holds_alternative<Ring::Reader::Dry>(reader.next(100)));
  ring.close();
  EXPECT_TRUE(std::holds_alternative<Ring::Reader::Closed>(reader.next(100)));
}

TEST(Ring, MarksHaveALimitToo) {
  Ring ring(1000, kCpu);
  Ring::Reader reader(ring);
  for (std::size_t i = 0; i < ring.mark_capacity(); ++i) ASSERT_TRUE(ring.write(End{}));
  EXPECT_FALSE(ring.write(End{}));
  (void)reader.next(1);
  EXPECT_TRUE(ring.write(End{}));
}

TEST(Ring, KeepsHistoryBehindAReaderAcrossTheSeam) {
  Ring ring(1000, kCpu);
  Ring::Reader reader(ring, 400);
  RecordedStream out;
  ASSERT_EQ(ring.write(pattern(1000)), 1000);
  read_available(reader, out);
  ASSERT_EQ(ring.write(pattern(200, 1000)), 200);
  read_available(reader, out);
  EXPECT_EQ(ring.write(pattern(1000, 1200)), 600);

  std::vector<std::byte> history(400);
  ASSERT_EQ(reader.position(), 1200);
  ASSERT_TRUE(reader.recall(800, history));
  EXPECT_EQ(history, pattern(400, 800));
  EXPECT_FALSE(reader.recall(799, history));
  EXPECT_FALSE(reader.recall(801, history));
  EXPECT_THROW(Ring::Reader(ring, 501), std::invalid_argument);
}

TEST(Ring, EveryReadingThreadSeesEverythingInOrder) {
  Ring ring(4099, kCpu);
  Ring::Reader first(ring);
  Ring::Reader second(ring, 1000);
  RecordedStream seen_first;
  RecordedStream seen_second;
  const auto read = [](Ring::Reader& reader, RecordedStream& out, std::size_t max_bytes) {
    while (read_available(reader, out, max_bytes)) reader.wait();
  };
  std::thread first_thread([&] { read(first, seen_first, 333); });
  std::thread second_thread([&] { read(second, seen_second, 1 << 20); });

  RingWriter writer(ring, WhenFull::wait, [] {});
  RecordedStream sent;
  std::mt19937 random(1);
  for (int i = 0; i < 600; ++i) {
    const Mark mark = i == 0 ? Mark(kStart) : random() % 4 == 0 ? Mark(End{}) : Mark(Anchor{i});
    const std::size_t samples = 1 + random() % (i % 20 == 0 ? 5000 : 50);  // Some exceed the ring.
    const std::vector<std::byte> bytes = pattern(4 * samples, sent.bytes.size());
    for (SampleSink* sink : std::initializer_list<SampleSink*>{&writer, &sent}) {
      sink->mark(mark);
      sink->samples(bytes);
    }
  }
  ring.close();
  first_thread.join();
  second_thread.join();
  for (const RecordedStream* seen : {&seen_first, &seen_second}) {
    EXPECT_EQ(seen->story, sent.story);
    EXPECT_EQ(seen->anchors, sent.anchors);
    EXPECT_TRUE(seen->bytes == sent.bytes);
  }
}

TEST(RingWriter, DropsInOneRunUntilTheRingIsHalfEmpty) {
  Ring ring(1000, kCpu);
  Ring::Reader reader(ring);
  RingWriter writer(ring, WhenFull::drop, [] { FAIL() << "it waited"; });
  RecordedStream out;
  writer.mark(kStart);
  for (int i = 0; i < 12; ++i) writer.samples(pattern(100));
  out.mark(std::get<Mark>(reader.next(0)));
  out.samples(std::get<0>(reader.next(400)));
  out.samples(std::get<0>(reader.next(100)));
  writer.mark(Anchor{300, {}, TimeSource::sender, 1.0});
  writer.samples(pattern(100));  // It would fit, but only 400 bytes are free.
  writer.mark(Anchor{325, {}, TimeSource::sender, 0.5});
  out.samples(std::get<0>(reader.next(100)));
  writer.samples(pattern(100));
  read_available(reader, out);

  EXPECT_EQ(out.story,
            (Story{"first at 0", "1000 bytes", "overload gap of 75 at 250", "100 bytes"}));
  EXPECT_EQ(out.anchors.back(), (Anchor{325, {}, TimeSource::sender, 1.5}));
  Counters counters;
  writer.read_counters(counters);
  EXPECT_EQ(counters.samples_received, 350);
  EXPECT_EQ(counters.samples_dropped, 75);
}

TEST(RingWriter, ADropIsAnnouncedBeforeTheNextMarkOrWhenThereIsRoomAgain) {
  Ring ring(400, kCpu);
  Ring::Reader reader(ring);
  RingWriter writer(ring, WhenFull::drop, [] {});
  RecordedStream out;
  writer.mark(kStart);
  writer.samples(pattern(400));
  writer.samples(pattern(40));
  writer.mark(Gap{Gap::Cause::sender, 110, 5});
  writer.samples(pattern(40));
  read_available(reader, out);
  writer.flush();
  read_available(reader, out);
  EXPECT_EQ(out.story, (Story{"first at 0", "400 bytes", "overload gap of 10 at 100",
                              "sender gap of 5 at 110", "overload gap of 10 at 115"}));
  EXPECT_FALSE(writer.dropping());
}

TEST(RingWriter, TheLastFrameStartAmongDroppedSamplesFollowsTheirOneGap) {
  Ring ring(400, kCpu);
  Ring::Reader reader(ring);
  RingWriter writer(ring, WhenFull::drop, [] { FAIL() << "it waited"; });
  RecordedStream out;
  writer.mark(kStart);
  writer.samples(pattern(400));
  for (std::int64_t sample = 100; sample < 2100; sample += 10) {
    writer.mark(FrameStart{sample});
    writer.samples(pattern(40));
  }
  read_available(reader, out);
  writer.samples(pattern(40));
  read_available(reader, out);
  EXPECT_EQ(out.story, (Story{"first at 0", "400 bytes", "frame at 100",
                              "overload gap of 2000 at 100", "frame at 2090", "40 bytes"}));
}

TEST(RingWriter, AMessageLargerThanAnEmptyRingIsWaitedForEvenWhenDropping) {
  Ring ring(400, kCpu);
  Ring::Reader reader(ring);
  RecordedStream out;
  RingWriter writer(ring, WhenFull::drop, [&] { read_available(reader, out); });
  writer.mark(kStart);
  EXPECT_FALSE(writer.held_back());
  writer.samples(pattern(4000));
  read_available(reader, out);
  EXPECT_EQ(out.bytes, pattern(4000));
}

}  // namespace
}  // namespace chirpd::io
