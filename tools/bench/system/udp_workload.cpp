#include <arpa/inet.h>
#include <fmt/core.h>
#include <netinet/udp.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <cstring>
#include <ctime>
#include <memory>
#include <system_error>
#include <thread>

#include "io/formats/dca1000/packet.hpp"
#include "io/sources/udp/kind.hpp"
#include "io/sources/udp/udp_socket.hpp"
#include "tools/bench/workloads.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::bench {
namespace {

constexpr std::size_t kUdpRingBytes = std::size_t{32} << 20;
constexpr std::size_t kUdpPassBytes = std::size_t{256} << 20;
constexpr std::size_t kUdpBatch = io::UdpSocket::kBatch;

using ByteCount = std::atomic<std::uint64_t>;

/// A loopback socket, on a port that the kernel has picked.
struct LoopbackSocket {
  LoopbackSocket() {
    address.sin_family = AF_INET;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    socklen_t size = sizeof address;
    auto* const any = reinterpret_cast<sockaddr*>(&address);
    if (::bind(socket.get(), any, size) != 0 || ::getsockname(socket.get(), any, &size) != 0)
      throw std::system_error(errno, std::generic_category(), "bind");
  }

  io::Descriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"};
  sockaddr_in address{};
};

/// The least that a receiver could do: many datagrams a call, headers and all, into a ring.
class BareUdpLoop {
 public:
  BareUdpLoop(std::size_t header_bytes, std::size_t payload_bytes) {
    auto asked = static_cast<int>(io::UdpSettings{}.socket_bytes);
    socklen_t size = sizeof asked;
    ::setsockopt(port.socket.get(), SOL_SOCKET, SO_RCVBUF, &asked, size);
    ::getsockopt(port.socket.get(), SOL_SOCKET, SO_RCVBUF, &asked, &size);
    buffer_bytes = static_cast<std::size_t>(asked) / 2;
    thread_ = std::jthread([=, this](const std::stop_token& stop) {
      run(header_bytes + payload_bytes, payload_bytes, stop);
    });
  }
  ~BareUdpLoop() {
    thread_.request_stop();
    ::shutdown(port.socket.get(), SHUT_RD);
  }

  LoopbackSocket port;
  std::size_t buffer_bytes = 0;
  ByteCount taken = 0;

 private:
  void run(std::size_t datagram_bytes, std::size_t payload_bytes, const std::stop_token& stop) {
    std::vector<std::byte> ring(kUdpRingBytes);
    std::array<iovec, kUdpBatch> places{};
    std::array<mmsghdr, kUdpBatch> messages{};
    for (std::size_t at = 0; !stop.stop_requested();) {
      if (at + kUdpBatch * datagram_bytes > ring.size()) at = 0;
      for (std::size_t i = 0; i < kUdpBatch; ++i) {
        places[i] = {&ring[at + i * datagram_bytes], datagram_bytes};
        messages[i].msg_hdr.msg_iov = &places[i];
        messages[i].msg_hdr.msg_iovlen = 1;
      }
      const auto count = static_cast<std::size_t>(std::max(
          ::recvmmsg(port.socket.get(), messages.data(), kUdpBatch, MSG_WAITFORONE, nullptr), 0));
      at += count * datagram_bytes;
      taken += count * payload_bytes;
    }
  }

  std::jthread thread_;
};

/// The daemon's own source, and a reader of its ring that waits as a stream does.
class UdpSourceRig {
 public:
  explicit UdpSourceRig(io::Framing framing) {
    io::SourceOptions options{.values = {}, .buffer_bytes = kUdpRingBytes};
    options.values.edit<io::SourceAddress>() = {
        fmt::format("udp://127.0.0.1:{}", ntohs(address.sin_port)), false};
    options.values.edit<dsp::SampleFacts>() = {dsp::parse_sample_format("ci16"), 1e9};
    options.values.edit<io::SourceSettings>() = {.when_full = io::WhenFull::drop,
                                                 .framing = framing};
    source_ = io::udp_source_kind().open(options, [](std::string_view /*advice*/) {});
    thread_ = std::jthread([this, reader = std::make_shared<io::Ring::Reader>(source_->ring())] {
      using Reader = io::Ring::Reader;
      for (Reader::Item item; !std::holds_alternative<Reader::Closed>(item);) {
        item = reader->next(kUdpRingBytes / 4);
        if (const auto* bytes = std::get_if<std::span<const std::byte>>(&item))
          taken += bytes->size();
        if (std::holds_alternative<Reader::Dry>(item)) reader->wait();
      }
    });
    source_->start([](std::string_view /*failure*/) {});
  }
  ~UdpSourceRig() { source_->stop(); }

  sockaddr_in address = LoopbackSocket().address;
  ByteCount taken = 0;

 private:
  std::unique_ptr<io::Source> source_;
  std::jthread thread_;
};

double cpu_s_of(clockid_t clock) {
  timespec now{};
  clock_gettime(clock, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

/// Sends as fast as its packets are taken, and never more than the receiver's buffer can hold.
class UdpSender {
 public:
  UdpSender(const sockaddr_in& to, const ByteCount& taken, std::size_t header_bytes,
            std::size_t payload_bytes, std::size_t buffer_bytes)
      : to_(to), taken_(taken), header_bytes_(header_bytes), payload_bytes_(payload_bytes) {
    // One call sends many packets where the kernel can cut them apart, or no receiver is kept busy.
    const std::size_t datagram_bytes = header_bytes + payload_bytes;
    const auto segment = static_cast<int>(datagram_bytes);
    const bool cut =
        ::setsockopt(port_.socket.get(), SOL_UDP, UDP_SEGMENT, &segment, sizeof segment) == 0;
    bytes_.assign((cut ? 60'000 / datagram_bytes : 1) * datagram_bytes, 'x');
    window_bytes_ = std::max(buffer_bytes / 2, bytes_.size());
  }

  [[nodiscard]] std::uint64_t pass_bytes() const {
    const std::size_t call = bytes_.size() / (header_bytes_ + payload_bytes_) * payload_bytes_;
    return kUdpPassBytes / call * call;
  }

  /// Gives the CPU time that all other threads took.
  double pass() {
    const auto others_s = [] {
      return cpu_s_of(CLOCK_PROCESS_CPUTIME_ID) - cpu_s_of(CLOCK_THREAD_CPUTIME_ID);
    };
    const double before_s = others_s();
    for (const std::uint64_t end = sent_ + pass_bytes(); sent_ < end;) {
      for (std::size_t at = 0; at < bytes_.size(); at += header_bytes_ + payload_bytes_) {
        const std::array<std::uint32_t, 3> header{
            static_cast<std::uint32_t>(sent_ / payload_bytes_ + 1),
            static_cast<std::uint32_t>(sent_), static_cast<std::uint32_t>(sent_ >> 32U)};
        std::memcpy(&bytes_[at], header.data(), header_bytes_);
        sent_ += payload_bytes_;
      }
      await_backlog(window_bytes_);
      if (::sendto(port_.socket.get(), bytes_.data(), bytes_.size(), 0,
                   reinterpret_cast<const sockaddr*>(&to_), sizeof to_) < 0) {
        throw std::system_error(errno, std::generic_category(), "sendto");
      }
    }
    await_backlog(0);
    return others_s() - before_s;
  }

 private:
  void await_backlog(std::uint64_t bytes) const {
    using namespace std::chrono_literals;
    const auto deadline = std::chrono::steady_clock::now() + 30s;
    while (sent_ - taken_ > bytes) {
      if (chirpctl::interrupted()) throw std::runtime_error("interrupted");
      if (std::chrono::steady_clock::now() > deadline)
        throw std::runtime_error("UDP packets were lost on the loopback interface.");
      std::this_thread::yield();
    }
  }

  LoopbackSocket port_;
  sockaddr_in to_;
  const ByteCount& taken_;
  std::size_t header_bytes_;
  std::size_t payload_bytes_;
  std::size_t window_bytes_ = 0;
  std::string bytes_;
  std::uint64_t sent_ = 0;
};

/// A pass that ends has lost nothing, so there is nothing more to check.
struct CpuTimes {
  std::vector<double> seconds;

  Score score(double cpu_s) {
    seconds.push_back(cpu_s);
    return {};
  }
};

void measure_udp_at(const Trial& trial, io::Framing framing, std::size_t payload_bytes) {
  const bool card = framing == io::Framing::dca1000;
  const std::size_t header_bytes = card ? io::Dca1000Packet::kHeaderBytes : 0;
  const BareUdpLoop bare(header_bytes, payload_bytes);
  const UdpSourceRig ours(framing);
  UdpSender to_ours(ours.address, ours.taken, header_bytes, payload_bytes, bare.buffer_bytes);
  UdpSender to_bare(bare.port.address, bare.taken, header_bytes, payload_bytes, bare.buffer_bytes);
  std::array<CpuTimes, 2> times;
  const Benchmark benchmark{
      fmt::format("{} packets of {} bytes", card ? "a DCA1000's" : "bare", payload_bytes),
      {{"payload_bytes", payload_bytes}},
      kByteRate,
      static_cast<double>(to_ours.pass_bytes()),
      {Contender("chirpd's source", &times[0], [&] { return to_ours.pass(); }),
       Contender("a bare recvmmsg loop", &times[1], [&] { return to_bare.pass(); })}};
  std::vector<Result> results = time_in_turns(benchmark, trial.options.passes);
  for (std::size_t i = 0; i < results.size(); ++i)
    results[i].notes = {{"bytes_per_cpu_s", benchmark.work / quantile(times.at(i).seconds, 0.5)}};
  trial.show(benchmark, results);
}

}  // namespace

void measure_udp(const Trial& trial) {
  measure_udp_at(trial, io::Framing::dca1000, 1456);
  measure_udp_at(trial, io::Framing::bare, 8972);
}

}  // namespace chirpd::bench
