// UDP datagrams of any framing. Each follows a byte of its length, and a byte for who sent it, how
// long after the one before, and how many the kernel dropped in between. They are read with
// no settings, and again with those that their length picks.
#include <array>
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

/// False if any is rejected.
bool take_all(std::string_view input, const io::PacketStream::Options& options) {
  const std::size_t size = input.size();
  IndexCheck out;
  io::Sequencer sequencer(options.samples, io::ClockMode::sender, out, require_readable);
  io::PacketStream stream(options, sequencer, {[] { return io::Arrival{}; }, [](bool /*ends*/) {}},
                          require_readable);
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

}  // namespace

bool try_input(std::string_view input) {
  using enum io::Framing;
  const std::size_t pick = input.size();
  io::PacketStream::Options options{
      .samples = {dsp::parse_sample_format("ci16"), 1e6, {}, pick % 2 == 0 ? 1 : 3}};
  const bool accepted = take_all(input, options);
  options.framing = std::array{automatic, bare, dca1000, vita49}[pick / 2 % 4];
  if (pick / 8 % 2 == 0) {
    options.samples.cadence = {
        .pulses = 2, .pulse_samples = 8, .pulse_period_s = 1e-3, .frame_period_s = 0.1};
  } else if (options.framing == automatic || options.framing == vita49) {
    options.samples = {};
  }
  take_all(input, options);
  return accepted;
}

}  // namespace chirpd::fuzz
