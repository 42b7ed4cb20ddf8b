#include "io/sources/udp/udp_source.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <array>
#include <functional>
#include <system_error>

#include "dsp/core/settings/quantity.hpp"
#include "io/sources/udp/kind.hpp"
#include "io/sources/udp/packet_stream.hpp"
#include "io/zmq/binding.hpp"

namespace chirpd::io {
namespace {

/// How often it looks again, while something is held back or has only just come.
constexpr std::chrono::milliseconds kUdpTick(20);

/// The least that the kernel counts against its buffer for one datagram.
constexpr std::size_t kLeastDatagramBytes = 256;

PacketStream::Options packet_options(const SourceOptions& options) {
  return {options.settings().framing, options.values.get<UdpSettings>().vita_stream,
          options.samples()};
}

UdpSocket bound_socket(const UdpAddress& address, const SourceOptions& options) {
  const auto& udp = options.values.get<UdpSettings>();
  try {
    return {address, udp.multicast_interface, udp.socket_bytes};
  } catch (const std::system_error& error) {
    throw EndpointError(fmt::format("{}: {}", options.address().endpoint, error.what()));
  }
}

class UdpSource final : public Source {
 public:
  UdpSource(const UdpAddress& address, const SourceOptions& options, const Warn& warn)
      : Source(options, true, warn, [] {}),
        warn_(warn),
        socket_(bound_socket(address, options)),
        stream_(packet_options(options), sequencer(),
                {[this] { return begin_message(); }, [this](bool ends) { end_message(ends); }},
                warn) {}
  ~UdpSource() override { join(); }

 private:
  void read_own_counters(Counters& counters) const override { stream_.read_counters(counters); }

  void receive_until_stopped() override {
    for (bool lately = false; !stopping();) {
      take_options([this](const SourceOptions& next) { stream_.change(packet_options(next)); });
      if (take_batch() > 0) {
        lately = true;
        continue;
      }
      if (!lately) overflow(socket_.overflowed_since());
      const bool holding = stream_.catch_up(Clock::now());
      check_stall();
      flush();
      lately = wait(lately || holding || dropping());
    }
    // A sender may go on, so no more is taken than can have been queued.
    const std::size_t most = 2 * socket_.buffer_bytes() / kLeastDatagramBytes;
    for (std::size_t taken = 0, more = 1; more > 0 && taken < most; taken += more)
      more = take_batch();
    overflow(socket_.overflowed_since());
    stream_.finish();
  }

  /// The samples are received where they would be copied to, if their packets come in order.
  std::size_t take_batch() {
    Landing landing = stream_.landing();
    if (landing.bytes > 0) {
      const std::size_t held = sequencer().partial_bytes();
      const std::span<std::byte> room = ring().reserve(held + UdpSocket::kBatch * landing.bytes);
      landing.room = room.subspan(std::min(held, room.size()));
    }
    const std::span<const Datagram> datagrams = socket_.receive(landing);
    if (datagrams.empty()) return 0;
    if (std::ranges::any_of(datagrams, std::identity{}, &Datagram::overflowed)) name_overflow();
    stream_.take(datagrams, Clock::now());
    return datagrams.size();
  }

  void overflow(std::uint32_t datagrams) {
    if (datagrams > 0) name_overflow();
    stream_.overflow(datagrams);
  }

  void name_overflow() {
    if (!overflow_reminder_.due()) return;
    warn_(fmt::format(
        "the kernel has dropped packets, for which its buffer of {} had no room; raise "
        "net.core.rmem_max and socket-buffer",
        dsp::format_quantity(static_cast<double>(socket_.buffer_bytes()), dsp::Unit::bytes)));
  }

  /// True if a datagram has come.
  bool wait(bool briefly) {
    using std::chrono::milliseconds;
    milliseconds limit = briefly ? kUdpTick : milliseconds(-1);
    if (const std::optional<Clock::time_point> stall = stall_time(); stall && !briefly) {
      limit = std::clamp<milliseconds>(std::chrono::ceil<milliseconds>(*stall - Clock::now()),
                                       milliseconds(0), std::chrono::hours(1));
    }
    std::array<pollfd, 2> ready{{{socket_.fd(), POLLIN, 0}, {stop_fd(), POLLIN, 0}}};
    ::poll(ready.data(), ready.size(), static_cast<int>(limit.count()));
    return ready[0].revents != 0;
  }

  Warn warn_;
  UdpSocket socket_;
  PacketStream stream_;
  Reminder overflow_reminder_;
};

}  // namespace

std::unique_ptr<Source> open_udp_source(const UdpAddress& address, const SourceOptions& options,
                                        const Warn& warn) {
  return std::make_unique<UdpSource>(address, options, warn);
}

}  // namespace chirpd::io
