#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/sources/udp/datagram.hpp"
#include "io/system/descriptor.hpp"

namespace chirpd::io {

class UdpAddress {
 public:
  /// From `HOST:PORT`, where the host is `*` or a number. Throws dsp::BadValue.
  explicit UdpAddress(const std::string& text);

  [[nodiscard]] const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage_); }
  [[nodiscard]] socklen_t size() const { return size_; }
  [[nodiscard]] bool is_multicast() const;

 private:
  sockaddr_storage storage_{};
  socklen_t size_ = 0;
};

/// As `HOST:PORT`.
[[nodiscard]] std::string to_string(const Peer& peer);

/// A bound socket that gives many datagrams a call, and says how many the kernel has dropped.
class UdpSocket {
 public:
  static constexpr std::size_t kBatch = 64;

  /// A multicast address is joined too, on the interface if one is named. Throws std::system_error.
  UdpSocket(const UdpAddress& address, const std::string& interface, std::size_t buffer_bytes);

  [[nodiscard]] int fd() const { return socket_.get(); }

  /// As the kernel granted it.
  [[nodiscard]] std::size_t buffer_bytes() const;

  /// Those that are queued, up to kBatch; valid until the next call. Never waits.
  [[nodiscard]] std::span<const Datagram> receive(const Landing& landing);

  /// Drops after the last datagram, which no later one has told of. 0 unless the queue is empty.
  [[nodiscard]] std::uint32_t overflowed_since();

 private:
  struct Slot {
    std::array<iovec, 3> parts{};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(sizeof(std::uint32_t))> control{};
    std::array<char, 65536> bytes{};
  };

  void join_group(const UdpAddress& group, const std::string& interface);
  std::uint32_t drops_up_to(std::uint32_t total);

  Descriptor socket_;
  std::vector<Slot> slots_;
  std::array<mmsghdr, kBatch> messages_{};
  std::array<Datagram, kBatch> datagrams_{};
  std::uint32_t drops_ = 0;  ///< The kernel's total, as far as it has been passed on.
};

}  // namespace chirpd::io
