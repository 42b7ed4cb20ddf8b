#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "io/sinks/pmt/event_pmt.hpp"
#include "io/sources/zmq/gnuradio_header.hpp"
#include "io/sources/zmq/gnuradio_stream.hpp"
#include "io/zmq/pmt.hpp"
#include "tests/io/recorded_stream.hpp"
#include "tests/io/sources/gnuradio_bytes.hpp"

namespace chirpd::io {
namespace {

using namespace gnuradio;

std::string from_hex(const std::string& hex) {
  std::string bytes;
  for (std::size_t i = 0; i < hex.size(); i += 2) {
    bytes += static_cast<char>(std::stoi(hex.substr(i, 2), nullptr, 16));
  }
  return bytes;
}

/// As pmt.serialize_str of GNU Radio 3.10.5 gives them: one of each type.
const std::vector<std::string> kSerialised{
    "00",
    "01",
    "06",
    "0200026162",
    "03fffffffe",
    "0d0000010000000000",
    "0b0000000000000003",
    "043ff8000000000000",
    "053ff00000000000004000000000000000",
    "070001",
    "09070200016200090702000161030000000106",
    "08000000020000",
    "0c0000000100",
    "0c00000000",
    "0a000000000201000102",
    "0a010000000201000102",
    "0a0200000002010000010002",
    "0a0300000002010000010002",
    "0a040000000201000000000100000002",
    "0a050000000201000000000100000002",
    "0a0600000002010000000000000000010000000000000002",
    "0a0700000002010000000000000000010000000000000002",
    "0a080000000201003f80000040000000",
    "0a090000000201003ff00000000000004000000000000000",
    "0a0a0000000201003f800000000000004000000000000000",
    "0a0b0000000201003ff0000000000000000000000000000040000000000000000000000000000000"};

std::string random_pmt(std::mt19937& random, int depth) {
  if (depth == 0 || random() % 3 == 0) return from_hex(kSerialised[random() % kSerialised.size()]);
  const bool pair = random() % 2 == 0;
  const std::uint64_t count = pair ? 2 : random() % 4;
  std::string bytes(1, (pair ? "\x07\x09" : "\x08\x0c")[random() % 2]);
  if (!pair) bytes += big(count, 4);
  for (std::uint64_t i = 0; i < count; ++i) bytes += random_pmt(random, depth - 1);
  return bytes;
}

TEST(Pmt, EveryTypeIsSkippedExactlyAndRefusedWhenCutShort) {
  std::mt19937 random(1);
  for (std::size_t i = 0; i < 300; ++i) {
    const std::string pmt =
        i < kSerialised.size() ? from_hex(kSerialised[i]) : random_pmt(random, 4);
    EXPECT_EQ(pmt_size(bytes_of(pmt + "more")), pmt.size());
    EXPECT_THROW((void)pmt_size(bytes_of(pmt).first(random() % pmt.size())), BadMessage);
  }
}

TEST(Pmt, DepthAndSizeAreLimitedButALongListIsNotDeep) {
  const auto nested = [](std::size_t depth) {
    return std::string(depth, '\x07') + std::string(depth + 1, '\x06');
  };
  EXPECT_EQ(pmt_size(bytes_of(nested(64))), 129);
  EXPECT_THROW((void)pmt_size(bytes_of(nested(65))), BadMessage);
  std::string list;
  for (int i = 0; i < 10'000; ++i) list += "\x07\x01";
  EXPECT_EQ(pmt_size(bytes_of(list + '\x06')), 20'001);

  std::string blob = from_hex("0a00") + big(kMaxPmtBytes, 4) + '\0';
  EXPECT_THROW((void)pmt_size(bytes_of(blob.append(kMaxPmtBytes, 'x'))), BadMessage);
  for (const char* hex : {"0e", "0a0c0000000000", "08ffffffff06", "0a0bffffffff00"}) {
    EXPECT_THROW((void)pmt_size(bytes_of(from_hex(hex))), BadMessage) << hex;
  }
}

TEST(Pmt, NumbersAndTimesAreReadOrLeftEmpty) {
  EXPECT_EQ(pmt_number(bytes_of(from_hex("03fffffffe"))), -2);
  EXPECT_EQ(pmt_number(bytes_of(from_hex("0d0000010000000000"))), 0x1p40);
  EXPECT_EQ(pmt_number(bytes_of(from_hex("043ff8000000000000"))), 1.5);
  EXPECT_FALSE(pmt_number(bytes_of(symbol("12345678"))));
  EXPECT_EQ(pmt_time(bytes_of(stamp(7, 0.25))), (Timestamp{7, 250'000'000}));
  EXPECT_EQ(pmt_time(bytes_of(stamp(7, 1.9999999999))), (Timestamp{9, 0}));
  for (const std::string& pmt : {stamp(1ULL << 63, 0), stamp(7, NAN), stamp(7, INFINITY),
                                 stamp(7, -8), stamp(7, 0).substr(0, 20), real(7)}) {
    EXPECT_FALSE(pmt_time(bytes_of(pmt)));
  }
}

TEST(GnuRadioHeader, TagsAreSortedAndMergedAndOthersSkipped) {
  const std::string bytes =
      message(100,
              {tag(107, "rx_freq", real(1e6)), tag(100, "rx_time", stamp(5, 0.5)),
               tag(101, "other", from_hex(kSerialised[10])), tag(107, "rx_rate", real(48e3)),
               tag(107, "rx_freq", real(2e6))},
              80);
  const GnuRadioHeader header = parse_gnuradio_header(bytes_of(bytes));
  EXPECT_EQ(header.offset, 100);
  EXPECT_EQ(header.bytes, bytes.size() - 80);
  EXPECT_EQ(header.tags,
            (std::vector<RadioTags>{{100, Timestamp{5, 500'000'000}}, {107, {}, 48e3, 2e6}}));
  EXPECT_EQ(header.problem, "");
}

TEST(GnuRadioHeader, AnUnusableTagIsNamedAndCostsNoSamples) {
  for (const std::string& bad : {tag(9, "rx_rate", real(0)), tag(9, "rx_freq", real(NAN)),
                                 tag(9, "rx_time", symbol("noon")), tag(8, "rx_freq", real(1))}) {
    const GnuRadioHeader header = parse_gnuradio_header(bytes_of(message(9, {bad}, 8)));
    EXPECT_TRUE(header.tags.empty());
    EXPECT_NE(header.problem, "");
  }
}

TEST(GnuRadioHeader, ADamagedOneIsRefusedOrStaysWithinItsMessage) {
  std::mt19937 random(2);
  int refused = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string bytes =
        message(5, {tag(6, "rx_time", stamp(1, 0.5)), tag(7, "other", random_pmt(random, 2))}, 16);
    bytes[random() % bytes.size()] = static_cast<char>(random());
    try {
      const GnuRadioHeader header = parse_gnuradio_header(bytes_of(bytes));
      EXPECT_LE(header.bytes, bytes.size());
      for (const RadioTags& tags : header.tags) EXPECT_GE(tags.offset, header.offset);
    } catch (const BadMessage&) {
      ++refused;
    }
  }
  EXPECT_GT(refused, 0);
  EXPECT_LT(refused, 2000);
}

constexpr std::int64_t kEpoch = 1'800'000'000;

/// Four bytes a sample, and a sample a millisecond.
struct Flowgraph {
  explicit Flowgraph(std::optional<std::size_t> item_bytes = {},
                     const dsp::SampleFacts& presumed = {kCi16, 1000})
      : sequencer(presumed, ClockMode::automatic, out, warn), stream(sequencer, item_bytes, warn) {}

  void send(std::uint64_t offset, const std::vector<std::string>& tags, std::size_t payload_bytes) {
    const std::string bytes = message(offset, tags, payload_bytes);
    const GnuRadioHeader header = parse_gnuradio_header(bytes_of(bytes));
    stream.check(header, payload_bytes);
    stream.take(header, bytes_of(bytes).subspan(header.bytes), {{kEpoch + 99, 0}});
  }

  RecordedStream out;
  std::string warnings;
  Warn warn = [this](std::string_view line) { warnings += line; };
  Sequencer sequencer;
  GnuRadioStream stream;
};

TEST(GnuRadioStream, OffsetsGiveGapsAndRestarts) {
  Flowgraph graph;
  for (const std::uint64_t offset : {50, 60, 100, 0}) graph.send(offset, {}, 40);
  EXPECT_EQ(graph.out.story, (Story{"first at 50", "80 bytes", "sender gap of 30 at 70", "40 bytes",
                                    "restart at 0", "40 bytes"}));
  EXPECT_THROW(graph.send(1ULL << 61, {}, 4), BadMessage);
  EXPECT_EQ(graph.warnings, "");
}

TEST(GnuRadioStream, TagsHoldFromTheSampleThatTheyMark) {
  Flowgraph graph({}, {kCi16});
  EXPECT_THROW(graph.send(0, {tag(1, "rx_rate", real(1000))}, 40), BadMessage);
  graph.send(0,
             {tag(0, "rx_rate", real(1000)), tag(0, "rx_time", stamp(kEpoch, 0)),
              tag(3, "rx_freq", real(9e6)), tag(7, "rx_rate", real(500)),
              tag(9, "rx_time", stamp(kEpoch, 0.011)), tag(10, "rx_freq", real(1))},
             40);
  EXPECT_EQ(graph.out.story,
            (Story{"first at 0", "12 bytes", "retune at 3", "16 bytes", "rate at 7", "12 bytes"}));
  EXPECT_EQ(graph.out.layouts.back(), (dsp::Input{kCi16, 500, 9e6}));
  EXPECT_EQ(graph.out.anchors.back(), (Anchor{7, Timestamp{kEpoch, 7'000'000}}));
  EXPECT_EQ(graph.warnings, "passed over a tag: it lies outside its message");
}

TEST(GnuRadioStream, TheSettingsSayWhatTheFirstTagsMeanAndLaterOnesFollow) {
  Flowgraph graph({}, {kCi16, 250, 100'030});
  // Decimated by 4, so the radio's samples 0 and 42 are marked on items 0 and 10.
  graph.send(0,
             {tag(0, "rx_rate", real(1000)), tag(0, "rx_freq", real(100'000)),
              tag(0, "rx_time", stamp(kEpoch, 0)), tag(10, "rx_time", stamp(kEpoch, 0.043)),
              tag(15, "rx_freq", real(101'000)), tag(18, "rx_rate", real(2000))},
             80);
  graph.sequencer.presume({kCi16, 250, 100'030}, ClockMode::automatic);
  graph.send(20, {}, 40);
  EXPECT_EQ(graph.out.story, (Story{"first at 0", "60 bytes", "retune at 15", "12 bytes",
                                    "rate at 18", "48 bytes"}));
  EXPECT_EQ(graph.out.layouts.front(), (dsp::Input{kCi16, 250, 100'030}));
  EXPECT_EQ(graph.out.layouts.back(), (dsp::Input{kCi16, 500, 101'030}));
  for (const char* words :
       {"rx_rate is 1000 and sample-rate is 250", "is 100000 and center-freq is 100030"}) {
    EXPECT_NE(graph.warnings.find(words), std::string::npos) << graph.warnings;
  }

  graph.sequencer.presume({kCi16, 250, 7}, ClockMode::automatic);
  graph.send(30, {}, 40);
  EXPECT_EQ(graph.out.layouts.back(), (dsp::Input{kCi16, 500, 7}));
  graph.send(0, {tag(0, "rx_rate", real(8000))}, 40);
  EXPECT_EQ(graph.out.layouts.back(), (dsp::Input{kCi16, 250, 7}));
}

TEST(GnuRadioStream, ATimeThatJumpsAheadIsARadioGapWhateverTheYear) {
  for (const std::uint64_t epoch : {kEpoch, std::int64_t{0}}) {
    Flowgraph graph;
    graph.send(0, {tag(0, "rx_time", stamp(epoch, 0)), tag(4, "rx_time", stamp(epoch, 0.104))}, 40);
    graph.send(10, {tag(12, "rx_time", stamp(epoch, 0.112))}, 40);
    graph.send(0, {tag(0, "rx_time", stamp(epoch + 9, 0))}, 40);
    EXPECT_EQ(graph.out.story, (Story{"first at 0", "16 bytes", "radio gap of 100 at 4", "64 bytes",
                                      "restart at 0", "40 bytes"}));
  }
}

TEST(GnuRadioStream, AClockThatIsSetLosesNoKnownNumberOfSamples) {
  Flowgraph graph;
  graph.send(0,
             {tag(0, "rx_time", stamp(0, 0)), tag(4, "rx_time", stamp(kEpoch, 0.5)),
              tag(6, "rx_time", stamp(kEpoch, 0.002))},
             40);
  EXPECT_EQ(graph.out.story, (Story{"first at 0", "16 bytes", "radio gap of ? at 4", "24 bytes"}));
  EXPECT_EQ(graph.out.anchors.back(),
            (Anchor{6, Timestamp{kEpoch, 2'000'000}, TimeSource::sender, -0.5}));
}

TEST(GnuRadioStream, ARadarsSilenceIsNoGapAndALostFrameIsOne) {
  Flowgraph graph({}, {kCi16, 1000, 0, 1, dsp::Cadence{2, 5, 0.01, 0.25}});
  std::uint64_t offset = 0;
  for (const double start_s : {0.0, 0.25, 0.75}) {
    graph.send(offset, {tag(offset, "rx_time", stamp(kEpoch, start_s))}, 40);
    offset += 10;
  }
  EXPECT_EQ(graph.out.story,
            (Story{"first at 0", "80 bytes", "radio gap of 10 at 20", "40 bytes"}));
}

TEST(GnuRadioStream, ItemsNeedNotBeSamples) {
  Flowgraph vectors(40);
  vectors.send(2, {tag(3, "rx_freq", real(1))}, 80);
  vectors.send(4, {}, 40);
  EXPECT_EQ(vectors.out.story, (Story{"first at 20", "40 bytes", "retune at 30", "80 bytes"}));

  Flowgraph shorts(2);
  shorts.send(0, {}, 6);
  shorts.send(3, {}, 10);
  shorts.send(21, {}, 10);
  EXPECT_EQ(shorts.out.story, (Story{"first at 0", "16 bytes", "sender gap of 7 at 4", "8 bytes"}));

  Flowgraph untold;
  for (const std::uint64_t offset : {0, 1, 2}) untold.send(offset, {}, 40);
  EXPECT_NE(untold.warnings.find("set item-size to 40"), std::string::npos);
}

TEST(EventPmt, IsOneDictionaryWithTheEventsKeys) {
  const auto entry = [](const std::string& key, const std::string& value) {
    return "\x09\x07" + symbol(key) + value;
  };
  const auto small = [](std::uint64_t value) { return '\x03' + big(value, 4); };
  EXPECT_EQ(
      to_pmt({"roof", 2, 7, Gap{Gap::Cause::radio, 1LL << 40}}, RunStamp{"r", {5, 250'000'000}}),
      entry("type", symbol("gap")) + entry("v", small(1)) + entry("stream", symbol("roof")) +
          entry("segment", small(2)) + entry("seq", small(7)) +
          entry("sample", '\x0d' + big(1ULL << 40, 8)) + entry("samples", "\x06") +
          entry("cause", symbol("radio")) + entry("run", symbol("r")) +
          entry("wall_time", stamp(5, 0.25)) + '\x06');
}

}  // namespace
}  // namespace chirpd::io
