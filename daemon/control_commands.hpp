#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/stream_status.hpp"
#include "dsp/backend.hpp"

namespace chirpd::daemon {

inline constexpr std::size_t kMaxRequestBytes = std::size_t{64} << 10;

struct Status {
  std::string run;
  double uptime_s = 0;
  dsp::Backend backend;
  std::vector<std::pair<std::string, StreamStatus>> streams;
};

/// The JSON reply to a control request, whatever that holds.
[[nodiscard]] std::string answer(std::string_view request, const std::function<Status()>& status);

/// `{"ok": false, ...}`.
[[nodiscard]] std::string refusal_reply(std::string_view error);

}  // namespace chirpd::daemon
