#include "io/sources/udp/udp_socket.hpp"

#include <fmt/core.h>
#include <linux/sock_diag.h>
#include <net/if.h>
#include <netdb.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include "dsp/core/settings/quantity.hpp"

namespace chirpd::io {
namespace {

void require_call(bool succeeded, const std::string& what) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), what);
}

template <class Value>
bool set_socket_option(int fd, int level, int name, const Value& value) {
  return ::setsockopt(fd, level, name, &value, sizeof value) == 0;
}

}  // namespace

UdpAddress::UdpAddress(const std::string& text) {
  const std::size_t colon = text.rfind(':');
  std::string host = text.substr(0, colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV;
  hints.ai_socktype = SOCK_DGRAM;
  addrinfo* found = nullptr;
  if (::getaddrinfo(host == "*" ? "0.0.0.0" : host.c_str(), &text[colon + 1], &hints, &found) != 0)
    throw dsp::BadValue("has a host that is no IP address");
  size_ = found->ai_addrlen;
  std::memcpy(&storage_, found->ai_addr, size_);
  ::freeaddrinfo(found);
}

bool UdpAddress::is_multicast() const {
  if (storage_.ss_family == AF_INET6)
    return reinterpret_cast<const sockaddr_in6*>(&storage_)->sin6_addr.s6_addr[0] == 0xff;
  return ntohl(reinterpret_cast<const sockaddr_in*>(&storage_)->sin_addr.s_addr) >> 28U == 0xe;
}

std::string to_string(const Peer& peer) {
  static_assert(sizeof peer.address == sizeof(sockaddr_in6));
  std::array<char, NI_MAXHOST> host{};
  std::array<char, NI_MAXSERV> port{};
  ::getnameinfo(reinterpret_cast<const sockaddr*>(peer.address.data()), sizeof peer.address,
                host.data(), host.size(), port.data(), port.size(),
                NI_NUMERICHOST | NI_NUMERICSERV);
  return fmt::format("{}:{}", host.data(), port.data());
}

UdpSocket::UdpSocket(const UdpAddress& address, const std::string& interface,
                     std::size_t buffer_bytes)
    : socket_(::socket(address.get()->sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket"),
      slots_(kBatch) {
  require_call(set_socket_option(fd(), SOL_SOCKET, SO_RCVBUF, static_cast<int>(buffer_bytes)),
               "SO_RCVBUF");
  // A sandbox's kernel may not count its drops. Numbered packets show them even so.
  set_socket_option(fd(), SOL_SOCKET, SO_RXQ_OVFL, 1);
  if (address.is_multicast()) join_group(address, interface);
  require_call(::bind(fd(), address.get(), address.size()) == 0, "cannot be bound");
  for (std::size_t i = 0; i < kBatch; ++i) {
    msghdr& message = messages_[i].msg_hdr;
    message.msg_name = datagrams_[i].from.address.data();
    message.msg_iov = slots_[i].parts.data();
    message.msg_control = slots_[i].control.data();
  }
}

void UdpSocket::join_group(const UdpAddress& group, const std::string& interface) {
  // Other programs may listen to the same group.
  require_call(set_socket_option(fd(), SOL_SOCKET, SO_REUSEADDR, 1), "SO_REUSEADDR");
  group_req request{};
  if (!interface.empty()) {
    request.gr_interface = ::if_nametoindex(interface.c_str());
    require_call(request.gr_interface != 0, "multicast-interface");
  }
  std::memcpy(&request.gr_group, group.get(), group.size());
  const int level = group.get()->sa_family == AF_INET6 ? IPPROTO_IPV6 : IPPROTO_IP;
  require_call(set_socket_option(fd(), level, MCAST_JOIN_GROUP, request),
               "the group cannot be joined; is multicast-interface right?");
}

std::size_t UdpSocket::buffer_bytes() const {
  int doubled = 0;  // The kernel adds as much again for its own records.
  socklen_t size = sizeof doubled;
  require_call(::getsockopt(fd(), SOL_SOCKET, SO_RCVBUF, &doubled, &size) == 0, "SO_RCVBUF");
  return static_cast<std::size_t>(doubled) / 2;
}

std::span<const Datagram> UdpSocket::receive(const Landing& landing) {
  const std::size_t places = landing.bytes > 0 ? landing.room.size() / landing.bytes : 0;
  const std::size_t most = places > 0 ? std::min(places, kBatch) : kBatch;
  const std::size_t after = landing.first + landing.bytes;
  for (std::size_t i = 0; i < most; ++i) {
    Slot& slot = slots_[i];
    iovec* part = slot.parts.data();
    std::size_t rest = 0;
    if (places > 0) {
      if (landing.first > 0) *part++ = {slot.bytes.data(), landing.first};
      *part++ = {&landing.room[i * landing.bytes], landing.bytes};
      rest = after;
    }
    *part++ = {&slot.bytes[rest], slot.bytes.size() - rest};
    msghdr& message = messages_[i].msg_hdr;
    message.msg_iovlen = static_cast<std::size_t>(part - slot.parts.data());
    message.msg_namelen = sizeof(Peer::address);
    message.msg_controllen = slot.control.size();
  }
  const int received =
      ::recvmmsg(fd(), messages_.data(), static_cast<unsigned>(most), MSG_DONTWAIT, nullptr);
  require_call(received >= 0 || errno == EAGAIN || errno == EINTR, "recvmmsg");
  const auto count = static_cast<std::size_t>(std::max(received, 0));
  for (std::size_t i = 0; i < count; ++i) {
    Datagram& datagram = datagrams_[i];
    const std::size_t size = messages_[i].msg_len;
    datagram.whole = {slots_[i].bytes.data(), size};
    datagram.landed = {};
    datagram.landed_from = landing.first;
    if (places > 0 && size > landing.first) {
      datagram.landed =
          landing.room.subspan(i * landing.bytes, std::min(size, after) - landing.first);
    }
    std::uint32_t total = drops_;
    if (const cmsghdr* note = CMSG_FIRSTHDR(&messages_[i].msg_hdr))
      std::memcpy(&total, CMSG_DATA(note), sizeof total);
    datagram.overflowed = drops_up_to(total);
  }
  return {datagrams_.data(), count};
}

std::uint32_t UdpSocket::overflowed_since() {
  std::array<std::uint32_t, SK_MEMINFO_VARS> memory{};
  socklen_t size = sizeof memory;
  pollfd queue{fd(), POLLIN, 0};
  if (::getsockopt(fd(), SOL_SOCKET, SO_MEMINFO, memory.data(), &size) != 0 ||
      ::poll(&queue, 1, 0) != 0) {
    return 0;
  }
  return drops_up_to(memory[SK_MEMINFO_DROPS]);
}

std::uint32_t UdpSocket::drops_up_to(std::uint32_t total) {
  const auto more =
      static_cast<std::uint32_t>(std::max(static_cast<std::int32_t>(total - drops_), 0));
  drops_ += more;
  return more;
}

}  // namespace chirpd::io
