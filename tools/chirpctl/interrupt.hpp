#pragma once

namespace chirpd::chirpctl {

/// From here on, the first SIGINT or SIGTERM only sets interrupted(), so that a command can finish
/// in good order. The same signal again ends the process.
void catch_interrupts();

[[nodiscard]] bool interrupted();

}  // namespace chirpd::chirpctl
