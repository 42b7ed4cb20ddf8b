#pragma once

#include <sys/types.h>

#include <stdexcept>
#include <string>

namespace zmq {
class socket_t;
}

namespace chirpd::io {

/// An endpoint that cannot be used. what() starts with it.
class EndpointError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Binds a socket. libzmq deletes whatever lies at an `ipc://` path, so this first makes sure that
/// it is nothing, or a socket that nobody serves. The socket's file is removed at the end.
class ZmqBinding {
 public:
  /// Throws EndpointError.
  ZmqBinding(zmq::socket_t& socket, const std::string& endpoint);
  ZmqBinding(const ZmqBinding&) = delete;
  ZmqBinding& operator=(const ZmqBinding&) = delete;
  ~ZmqBinding();

 private:
  std::string path_;  ///< Empty unless a file was made.
  ino_t inode_ = 0;
};

/// Throws EndpointError.
void connect_to(zmq::socket_t& socket, const std::string& endpoint);

}  // namespace chirpd::io
