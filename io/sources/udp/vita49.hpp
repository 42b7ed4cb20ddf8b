#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "io/sources/udp/packet.hpp"

namespace chirpd::io {

/// Follows one stream of VITA 49.2 in the DIFI profile: its context packets describe the samples,
/// and its data packets are placed by their counts and their times.
class Vita49Framing {
 public:
  /// With no `stream`, it keeps to the first that it reads.
  explicit Vita49Framing(std::optional<std::uint32_t> stream) : stream_(stream) {}

  [[nodiscard]] Packet read(std::string_view datagram, const Circumstances& known);

  /// The next samples have the offset 0. The context holds.
  void recount() { latest_.reset(); }

 private:
  struct Prologue {
    unsigned type = 0;
    int count = 0;  ///< Modulo 16.
    std::uint32_t stream = 0;
    std::optional<Timestamp> time{};
    std::size_t first = 0;  ///< The payload's bytes lie from here to `end`.
    std::size_t end = 0;
    std::size_t pad_bits = 0;
  };
  struct Context {
    std::optional<double> sample_rate_hz{};
    std::optional<double> center_freq_hz{};
    int bits = 0;  ///< Of I or Q. It is 0 if they are unknown, or not DIFI's complex integers.
  };
  /// The data packet that is furthest on.
  struct Latest {
    int count = 0;
    std::optional<Timestamp> time{};
    std::int64_t offset = 0;
    std::int64_t bytes = 0;
    dsp::SampleFormat format{};
    double sample_rate_hz = 0;
  };

  [[nodiscard]] Packet read_context(std::string_view fields, const Prologue& prologue);
  [[nodiscard]] Packet read_data(const Prologue& prologue, const Circumstances& known);
  [[nodiscard]] std::optional<std::int64_t> bytes_on(const Prologue& prologue,
                                                     std::size_t sample_bytes,
                                                     const Circumstances& known, bool& timely);
  [[nodiscard]] bool trusts_times() const;
  void apply_coming();

  std::optional<std::uint32_t> stream_;
  Context context_;
  std::optional<Context> coming_;
  Timestamp coming_from_;
  std::optional<Latest> latest_;
  int in_step_ = 0;  ///< Data packets in a row whose times agreed with their counts.
};

/// The first `bytes / 2` values of `bits` each, as big-endian integers of 16 at the same full
/// scale.
[[nodiscard]] std::string widen_values(std::string_view packed, int bits, std::size_t bytes);

}  // namespace chirpd::io
