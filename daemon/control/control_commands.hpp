#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "daemon/control/stream_status.hpp"
#include "daemon/reload/changes.hpp"
#include "dsp/core/backend.hpp"
#include "io/journal/journal.hpp"
#include "io/sinks/sink_meter.hpp"

namespace chirpd::daemon {

inline constexpr std::size_t kMaxRequestBytes = std::size_t{64} << 10;

struct Status {
  std::string run;
  double uptime_s = 0;
  dsp::Backend backend;
  std::vector<std::pair<std::string, StreamStatus>> streams;
  std::optional<std::string> journal_error{};
  std::optional<std::string> reload_error{};  ///< Why the latest one was refused.
  std::optional<std::string> left_out{};      ///< Why streams of the settings are not running.
  bool stopping = false;
  std::string node{};
  std::vector<std::pair<std::string, io::SinkStatus>> sinks{};  ///< Those with a queue, by setting.
};

struct Request {
  std::string command{};  ///< `status`, `reload` or `events`, unless there is an error.
  std::string error{};    ///< Why it is refused.
  // Of `events`.
  std::string stream = "main";
  std::uint64_t after = 0;
  std::size_t limit = 1000;
};

[[nodiscard]] Request parse_request(std::string_view request);

[[nodiscard]] std::string status_reply(const Status& status);
[[nodiscard]] std::string reload_reply(const Changes& changes);
[[nodiscard]] std::string events_reply(const io::Replay& replay, std::uint64_t newest);

/// `{"ok": false, ...}`.
[[nodiscard]] std::string refusal_reply(std::string_view error);

}  // namespace chirpd::daemon
