#pragma once

#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace chirpd::io {

/// Owns a file descriptor.
class Descriptor {
 public:
  /// Takes what the system call named `call` has just returned, and throws if that failed.
  Descriptor(int fd, const char* call) : fd_(fd) {
    if (fd < 0) throw std::system_error(errno, std::generic_category(), call);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(fd_); }

  [[nodiscard]] int get() const { return fd_; }

 private:
  int fd_;
};

}  // namespace chirpd::io
