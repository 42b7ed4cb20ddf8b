#include "tools/chirpctl/process/interrupt.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>

namespace chirpd::chirpctl {
namespace {

// Any thread may run the handlers.
std::atomic<bool> signalled = false;
std::array<std::atomic<bool>, STDERR_FILENO + 1> was_blocked{};

/// Runs each second after an interrupt. An output that is blocked twice running is replaced by one
/// that cannot be written, so the write that waits is restarted there, and fails.
void drop_blocked_outputs(int /*signal*/) {
  const int earlier_errno = errno;
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    pollfd output{fd, POLLOUT, 0};
    const bool blocked = ::poll(&output, 1, 0) == 0;
    if (!was_blocked[static_cast<std::size_t>(fd)].exchange(blocked) || !blocked) continue;
    const int closed = ::open("/dev/null", O_RDONLY | O_CLOEXEC);
    ::dup2(closed, fd);
    ::close(closed);
  }
  ::alarm(1);
  errno = earlier_errno;
}

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = drop_blocked_outputs;
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGALRM, &action, nullptr);
  action.sa_handler = [](int signal) {
    if (!signalled.exchange(true)) drop_blocked_outputs(signal);
  };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
}

bool interrupted() { return signalled; }

}  // namespace chirpd::chirpctl
