#include "tools/chirpctl/interrupt.hpp"

#include <atomic>
#include <csignal>

namespace chirpd::chirpctl {
namespace {

std::atomic<bool> signalled = false;  // Any thread may run the handler.

}  // namespace

void catch_interrupts() {
  struct sigaction action {};
  action.sa_handler = [](int) { signalled = true; };
  action.sa_flags = static_cast<int>(SA_RESETHAND | SA_RESTART);
  ::sigaction(SIGINT, &action, nullptr);
  ::sigaction(SIGTERM, &action, nullptr);
}

bool interrupted() { return signalled; }

}  // namespace chirpd::chirpctl
