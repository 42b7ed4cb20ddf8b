#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "daemon/control/control_commands.hpp"
#include "daemon/log.hpp"
#include "daemon/stream/stream_set.hpp"
#include "io/journal/journal.hpp"

namespace chirpd::daemon {

/// Follows what has been published, logs what deserves it, and knows the daemon's status. For the
/// loop's thread.
class StatusBoard {
 public:
  StatusBoard(std::string node, std::string run, dsp::Backend backend, Log& log,
              const io::SeqByStream& earlier);

  void follow(const io::Event& event);

  void add_sink(std::string setting, std::shared_ptr<const io::SinkMeter> meter) {
    sinks_.emplace(std::move(setting), std::move(meter));
  }
  void set_journal(io::Counters::Journal state, const std::optional<std::string>& error);
  void set_reload(std::optional<std::string> error, std::optional<std::string> left_out) {
    base_.reload_error = std::move(error);
    base_.left_out = std::move(left_out);
  }
  void set_stopping() { base_.stopping = true; }
  [[nodiscard]] bool stopping() const { return base_.stopping; }

  [[nodiscard]] Status status(const std::vector<StreamSet::Reading>& streams);

  /// Call it once a second, after status().
  void remember_counters(const std::string& stream) { entry(stream).status.remember(); }

  /// Also of a stream that has been removed, or that only the journal knows. Else null.
  [[nodiscard]] const StreamStatus* find(const std::string& stream) const;

 private:
  struct Entry {
    StreamStatus status;
    io::Warn inform;
    io::Warn warn;
    io::Warn trace;
  };
  [[nodiscard]] Entry& entry(const std::string& stream);

  Log& log_;
  io::Warn journal_warn_;
  std::chrono::steady_clock::time_point began_ = std::chrono::steady_clock::now();
  Status base_;  ///< Without its streams.
  io::Counters::Journal journal_ = io::Counters::Journal::off;
  std::map<std::string, Entry> entries_;
  std::map<std::string, std::shared_ptr<const io::SinkMeter>> sinks_;
};

}  // namespace chirpd::daemon
