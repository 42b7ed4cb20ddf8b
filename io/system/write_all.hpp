#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <span>

namespace chirpd::io {

/// Goes on after a short or interrupted write. False, with errno set, if one fails.
template <class Bytes>
[[nodiscard]] bool write_all(int fd, const Bytes& bytes) {
  for (std::span<const std::byte> rest = std::as_bytes(std::span(bytes)); !rest.empty();) {
    const ssize_t written = ::write(fd, rest.data(), rest.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) rest = rest.subspan(static_cast<std::size_t>(written));
  }
  return true;
}

}  // namespace chirpd::io
