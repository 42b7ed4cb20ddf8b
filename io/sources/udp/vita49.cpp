#include "io/sources/udp/vita49.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "io/formats/input_file.hpp"
#include "io/stream/sequencer.hpp"

namespace chirpd::io {
namespace {

constexpr std::size_t kWord = 4;
constexpr unsigned kContextType =
    4;  ///< Types 0 and 1 are data, and those to 7 are of no use here.
constexpr int kCountModulus = 16;
constexpr int kPacketsToTrust = 8;
constexpr double kLongestNoticeS = 1;

/// From 1970 to 1980, less the leap seconds since then.
constexpr std::int64_t kGpsToUtcS = 315'964'800 - 18;

// A context packet has a field for each bit of its first word that is set, from bit 30 down.
constexpr unsigned kRfFrequency = 27;
constexpr unsigned kRfOffset = 26;
constexpr unsigned kSampleRate = 21;
constexpr unsigned kPayloadFormat = 15;
constexpr std::array<std::size_t, 16> kFieldWords{1, 2, 2, 2, 2, 2, 1, 1, 1, 2, 2, 1, 1, 2, 1, 2};

constexpr std::uint64_t bits_of(std::uint64_t word, unsigned lowest, unsigned count = 1) {
  return word >> lowest & ((std::uint64_t{1} << count) - 1);
}

std::optional<Timestamp> vita_time(std::uint64_t seconds, bool gps, std::uint64_t picoseconds) {
  if (picoseconds >= 1'000'000'000'000) return std::nullopt;
  return Timestamp{static_cast<std::int64_t>(seconds) + (gps ? kGpsToUtcS : 0),
                   static_cast<std::int32_t>(picoseconds / 1000)};
}

/// DIFI has signed complex integers of 4 to 16 bits, with nothing between them.
int difi_bits(std::uint64_t format) {
  const auto item = static_cast<int>(bits_of(format, 32, 6)) + 1;
  const auto field = static_cast<int>(bits_of(format, 38, 6)) + 1;
  const bool unpadded = field <= item && (bits_of(format, 63) != 0 || item == 8 || item == 16);
  return bits_of(format, 56, 7) == 0x20 && unpadded && item >= 4 && item <= 16 ? item : 0;
}

}  // namespace

Packet Vita49Framing::read(std::string_view datagram, const Circumstances& known) {
  constexpr std::string_view kShort = "it is shorter than its VITA 49 header says";
  if (datagram.size() < kWord) return {Packet::Kind::cut_short, kShort};
  const std::uint64_t header = big_endian(datagram, 0, kWord);
  Prologue prologue{static_cast<unsigned>(bits_of(header, 28, 4)),
                    static_cast<int>(bits_of(header, 16, 4))};
  const std::size_t size = kWord * bits_of(header, 0, 16);
  const bool has_stream = prologue.type != 0 && prologue.type != 2;
  const bool has_class = bits_of(header, 27) != 0;
  const bool has_trailer = prologue.type < kContextType && bits_of(header, 26) != 0;
  const std::uint64_t epoch = bits_of(header, 22, 2);
  const std::uint64_t fraction = bits_of(header, 20, 2);
  const std::size_t class_at = has_stream ? 2 * kWord : kWord;
  const std::size_t time_at = class_at + (has_class ? 2 * kWord : 0);
  prologue.first = time_at + (epoch != 0 ? kWord : 0) + (fraction != 0 ? 2 * kWord : 0);
  const std::size_t trailer = has_trailer ? kWord : 0;
  if (prologue.type > 7 || size < datagram.size() || size < prologue.first + trailer)
    return {Packet::Kind::foreign, "it is no packet of VITA 49"};
  if (size > datagram.size()) return {Packet::Kind::cut_short, kShort};
  if (prologue.type > 1 && prologue.type != kContextType) return {Packet::Kind::notice};

  prologue.end = size - trailer;
  if (has_stream) prologue.stream = static_cast<std::uint32_t>(big_endian(datagram, kWord, kWord));
  if (has_class) prologue.pad_bits = bits_of(big_endian(datagram, class_at, 1), 3, 5);
  if (epoch != 0 && fraction == 2) {
    prologue.time = vita_time(big_endian(datagram, time_at, kWord), epoch == 2,
                              big_endian(datagram, time_at + kWord, 2 * kWord));
  }
  if (stream_.value_or(prologue.stream) != prologue.stream)
    return {Packet::Kind::foreign, "it has another stream ID; vita-stream picks one"};
  if (prologue.type == kContextType) return read_context(datagram.substr(prologue.first), prologue);
  stream_ = prologue.stream;
  return read_data(prologue, known);
}

Packet Vita49Framing::read_context(std::string_view fields, const Prologue& prologue) {
  constexpr std::string_view kShort = "it is a context packet that ends within its fields";
  if (fields.size() < kWord) return {Packet::Kind::cut_short, kShort};
  const std::uint64_t present = big_endian(fields, 0, kWord);
  // Bits 1 to 3 add words like this one, whose fields come last. Bit 7 gives every field
  // attributes.
  if (bits_of(present, 7) != 0)
    return {Packet::Kind::foreign, "it is a context packet with attributes, which DIFI has not"};
  std::size_t at = kWord * (1 + static_cast<std::size_t>(std::popcount(bits_of(present, 1, 3))));
  std::array<std::uint64_t, 32> values{};
  unsigned field = 31;
  for (const std::size_t words : kFieldWords) {
    if (bits_of(present, --field) == 0) continue;
    if (at + words * kWord > fields.size()) return {Packet::Kind::cut_short, kShort};
    values.at(field) = big_endian(fields, at, words * kWord);
    at += words * kWord;
  }
  const auto hertz = [&](unsigned which) {
    return std::ldexp(static_cast<double>(static_cast<std::int64_t>(values.at(which))), -20);
  };
  // A sender that does not know its rate or its frequency writes 0.
  const double rate_hz = hertz(kSampleRate);
  if (rate_hz != 0 && (rate_hz < dsp::kMinSampleRateHz || rate_hz > dsp::kMaxSampleRateHz))
    return {Packet::Kind::foreign, "it is a context packet with an impossible sample rate"};
  if (rate_hz == 0 && values[kRfFrequency] == 0 && values[kPayloadFormat] == 0)
    return {Packet::Kind::notice};

  stream_ = prologue.stream;
  apply_coming();
  Context& next = coming_.emplace(context_);
  if (rate_hz != 0) next.sample_rate_hz = rate_hz;
  if (values[kRfFrequency] != 0) next.center_freq_hz = hertz(kRfFrequency) + hertz(kRfOffset);
  if (values[kPayloadFormat] != 0) next.bits = difi_bits(values[kPayloadFormat]);
  if (trusts_times() && prologue.time && latest_ && latest_->time &&
      seconds_between(*latest_->time, *prologue.time) <= kLongestNoticeS) {
    coming_from_ = *prologue.time;
  } else {
    apply_coming();
  }
  return {Packet::Kind::notice};
}

void Vita49Framing::apply_coming() {
  context_ = coming_.value_or(context_);
  coming_.reset();
}

bool Vita49Framing::trusts_times() const { return in_step_ >= kPacketsToTrust; }

Packet Vita49Framing::read_data(const Prologue& prologue, const Circumstances& known) {
  using Format = dsp::SampleFormat;
  if (coming_ && prologue.time.value_or(coming_from_) >= coming_from_) apply_coming();
  Packet packet{.first = prologue.first,
                .facts = {{}, context_.sample_rate_hz, context_.center_freq_hz}};
  const int bits = context_.bits;
  constexpr Format kLittle16{Format::Kind::signed_integer, 16};
  if (bits == 8) {
    packet.facts.format = {Format::Kind::signed_integer, 8};
  } else if (bits != 0 && (bits != 16 || known.settings.format != kLittle16)) {
    packet.facts.format = {Format::Kind::signed_integer, 16, true, true};
    packet.packed_bits = bits % 16;
  }
  const dsp::SampleFacts facts = packet.facts.over(known.settings);
  if (!facts.format || !facts.sample_rate_hz) {
    return {Packet::Kind::undescribed,
            "no context packet has given a rate and complex integers yet; if none will, set "
            "format and sample-rate"};
  }
  const std::size_t payload_bits = 8 * (prologue.end - prologue.first);
  const std::size_t used_bits = payload_bits - std::min(prologue.pad_bits, payload_bits);
  packet.bytes = packet.packed_bits == 0
                     ? used_bits / 8
                     : used_bits / (2 * static_cast<std::size_t>(bits)) * facts.format->bytes();
  if (packet.bytes == 0) return {Packet::Kind::notice};

  bool timely = true;
  if (latest_) {
    const std::size_t sample_bytes =
        facts.format->bytes() * static_cast<std::size_t>(facts.channels.value_or(1));
    const std::optional<std::int64_t> on = latest_->format == facts.format
                                               ? bytes_on(prologue, sample_bytes, known, timely)
                                               : std::nullopt;
    packet.recounted = !on || latest_->offset + *on > Packet::kMaxOffset;
    if (!packet.recounted) packet.offset = latest_->offset + *on;
  }
  if (timely) packet.time = prologue.time;
  if (!latest_ || packet.recounted || packet.offset > latest_->offset) {
    latest_ = {prologue.count, prologue.time,
               packet.offset,  static_cast<std::int64_t>(packet.bytes),
               *facts.format,  *facts.sample_rate_hz};
  }
  return packet;
}

/// How far a data packet lies beyond the latest; empty if the sender has started anew. The count
/// gives that but for a multiple of 16 packets, which the times settle. Some senders stamp a packet
/// as they send it, so a time that contradicts the count is believed only after several have not.
std::optional<std::int64_t> Vita49Framing::bytes_on(const Prologue& prologue,
                                                    std::size_t sample_bytes,
                                                    const Circumstances& known, bool& timely) {
  const int counted = (prologue.count - latest_->count + kCountModulus) % kCountModulus;
  const auto packets_near = [counted](double packets) -> std::int64_t {
    return counted + kCountModulus * std::llround((packets - counted) / kCountModulus);
  };
  std::int64_t packets = packets_near(1 + static_cast<double>(known.overflowed));
  timely = false;
  if (!prologue.time || !latest_->time) return packets * latest_->bytes;

  const double later_s = seconds_between(*latest_->time, *prologue.time);
  const auto sample = static_cast<double>(sample_bytes);
  const double samples = later_s * latest_->sample_rate_hz;
  if (std::abs(later_s) > kLongestRadioGapS ||
      std::abs(samples * sample) > static_cast<double>(Packet::kMaxOffset)) {
    timely = true;
    return std::nullopt;
  }
  // A radar's times run on through its silences.
  if (!known.settings.cadence) {
    const double packet_samples = static_cast<double>(latest_->bytes) / sample;
    const std::int64_t timed = packets_near(samples / packet_samples);
    const double error = samples - static_cast<double>(timed) * packet_samples;
    const bool trusted = trusts_times();
    if (std::abs(error) <= 1 + kSmallestClockStepS * latest_->sample_rate_hz) {
      if (timed > 0 && !trusted) ++in_step_;
      timely = true;
      return timed * latest_->bytes;
    }
    if (counted == 1) in_step_ = 0;
    if (trusted) {
      timely = true;
      if (counted == 1 && samples < 0) return std::nullopt;
      const std::int64_t bytes = std::llround(samples) * static_cast<std::int64_t>(sample_bytes);
      return counted == 1 ? std::max(bytes, latest_->bytes) : bytes;
    }
  }
  if (later_s > 0 && packets <= 0) packets += kCountModulus;
  return packets * latest_->bytes;
}

std::string widen_values(std::string_view packed, int bits, std::size_t bytes) {
  std::string wide(bytes, '\0');
  const auto width = static_cast<unsigned>(bits);
  std::uint64_t held = 0;
  unsigned held_bits = 0;
  for (std::size_t from = 0, to = 0; to < bytes; to += 2) {
    for (; held_bits < width; held_bits += 8)
      held = held << 8U | static_cast<unsigned char>(packed[from++]);
    held_bits -= width;
    const std::uint64_t value = bits_of(held, held_bits, width) << (16 - width);
    wide[to] = static_cast<char>(value >> 8U);
    wide[to + 1] = static_cast<char>(value);
  }
  return wide;
}

}  // namespace chirpd::io
