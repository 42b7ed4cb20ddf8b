// UDP datagrams of any framing. Each follows a byte of its length, and a byte for who sent it, how
// long after the one before, and how many the kernel dropped in between.
#include <string>

#include "io/sources/udp/packet_stream.hpp"
#include "tests/fuzz/target.hpp"

namespace chirpd::fuzz {
namespace {

struct IndexCheck final : io::SampleSink {
  void mark(const io::Mark& mark) override {
    if (const auto* start = std::get_if<io::Start>(&mark)) {
      next = start->anchor.sample;
      sample_bytes = start->layout.sample_bytes();
    } else if (const auto* gap = std::get_if<io::Gap>(&mark)) {
      require(gap->sample == next, "a gap starts where the samples stop");
      require(gap->samples.value_or(1) > 0, "a gap has a length");
      next += gap->samples.value_or(0);
    }
  }
  void samples(std::span<const std::byte> more) override {
    require(sample_bytes > 0 && more.size() % sample_bytes == 0, "samples are whole");
    next += static_cast<std::int64_t>(more.size() / sample_bytes);
    bytes += more.size();
  }

  std::int64_t next = 0;
  std::size_t sample_bytes = 0;
  std::size_t bytes = 0;
};

}  // namespace

bool try_input(std::string_view input) {
  const std::size_t size = input.size();
  const dsp::SampleFacts facts{dsp::parse_sample_format("ci16"), 1e6, {}, size % 2 == 0 ? 1 : 3};
  IndexCheck out;
  io::Sequencer sequencer(facts, io::ClockMode::sender, out, require_readable);
  io::PacketStream stream({.samples = facts}, sequencer,
                          {[] { return io::Arrival{}; }, [](bool /*ends*/) {}}, require_readable);
  io::PacketStream::Clock::time_point now;
  while (input.size() >= 2) {
    const unsigned how = static_cast<unsigned char>(input[1]);
    std::string bytes(input.substr(2, static_cast<unsigned char>(input[0])));
    input.remove_prefix(2 + bytes.size());
    stream.catch_up(now += std::chrono::milliseconds(90 * (how >> 4U)));
    const io::Datagram datagram{{{0, 0, static_cast<char>(how & 3U)}}, bytes, how >> 2U & 3U};
    stream.take({&datagram, 1}, now);
  }
  stream.finish();
  require(out.bytes <= 4 * size, "no samples are invented");
  io::Counters counters;
  stream.read_counters(counters);
  return counters.messages_rejected == 0;
}

}  // namespace chirpd::fuzz
