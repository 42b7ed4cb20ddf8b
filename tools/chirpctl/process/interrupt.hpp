#pragma once

namespace chirpd::chirpctl {

/// From here on, the first SIGINT or SIGTERM only sets interrupted(), so that a command can finish
/// in good order. The same signal again ends the process. A write to stdout or stderr that stays
/// blocked for a second after it fails with EBADF.
void catch_interrupts();

[[nodiscard]] bool interrupted();

}  // namespace chirpd::chirpctl
