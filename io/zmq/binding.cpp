#include "io/zmq/binding.hpp"

#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <string_view>
#include <zmq.hpp>

#include "io/system/descriptor.hpp"

namespace chirpd::io {
namespace {

constexpr std::string_view kIpc = "ipc://";

/// Only a refused connection shows that a socket's owner is gone.
bool is_abandoned(const std::string& path) {
  sockaddr_un address{};
  address.sun_family = AF_UNIX;
  path.copy(address.sun_path, sizeof(address.sun_path) - 1);
  const Descriptor probe(::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                         "socket");
  return ::connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) !=
             0 &&
         errno == ECONNREFUSED;
}

void check_vacant(const std::string& endpoint, const std::string& path) {
  struct stat found {};
  if (::lstat(path.c_str(), &found) != 0) return;
  if (!S_ISSOCK(found.st_mode)) {
    throw EndpointError(endpoint +
                        " names a file that is no socket; it was left alone. Choose another path.");
  }
  if (!is_abandoned(path)) {
    throw EndpointError(endpoint + " is in use. Stop the program that has it, or choose another.");
  }
}

/// With the option always on, libzmq would prefer IPv6 for a name that has both kinds of address.
void allow_ipv6_literal(zmq::socket_t& socket, const std::string& endpoint) {
  socket.set(zmq::sockopt::ipv6, endpoint.starts_with("tcp://["));
}

std::string_view advice(int error) {
  switch (error) {
    case EADDRINUSE:
      return " Stop the program that has it, or choose another.";
    case ENODEV:
    case EADDRNOTAVAIL:
      return " The host must be an address or interface of this machine, or *.";
    case ENOENT:
      return " Its folder must exist.";
    default:
      return "";
  }
}

}  // namespace

ZmqBinding::ZmqBinding(zmq::socket_t& socket, const std::string& endpoint) {
  const std::string path = endpoint.starts_with(kIpc) ? endpoint.substr(kIpc.size()) : "";
  if (!path.empty()) check_vacant(endpoint, path);
  allow_ipv6_literal(socket, endpoint);
  try {
    socket.bind(endpoint);
  } catch (const zmq::error_t& error) {
    throw EndpointError(
        fmt::format("{} cannot be bound: {}.{}", endpoint, error.what(), advice(error.num())));
  }
  if (struct stat made{}; !path.empty() && ::lstat(path.c_str(), &made) == 0) {
    path_ = path;
    inode_ = made.st_ino;
  }
}

ZmqBinding::~ZmqBinding() {
  struct stat found {};
  if (!path_.empty() && ::lstat(path_.c_str(), &found) == 0 && S_ISSOCK(found.st_mode) &&
      found.st_ino == inode_) {
    ::unlink(path_.c_str());
  }
}

void connect_to(zmq::socket_t& socket, const std::string& endpoint) {
  allow_ipv6_literal(socket, endpoint);
  try {
    socket.connect(endpoint);
  } catch (const zmq::error_t& error) {
    throw EndpointError(fmt::format("{} cannot be connected to: {}.", endpoint, error.what()));
  }
}

}  // namespace chirpd::io
