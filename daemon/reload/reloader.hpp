#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "daemon/reload/changes.hpp"
#include "daemon/stores.hpp"
#include "daemon/stream/stream_set.hpp"

namespace chirpd::daemon {

/// Reads the settings again and puts them into effect. For one thread, which must not be the
/// loop's.
class Reloader {
 public:
  /// Keeps the references. `read_settings` may be empty.
  Reloader(RunPlan running, std::function<config::Settings()> read_settings, StreamSet& streams,
           Stores& stores, Log& log);

  struct Result {
    Changes changes;
    std::optional<std::string> error;
    std::optional<std::string> left_out;  ///< Why streams of the settings are not running.
    std::vector<std::string> http_keys;   ///< Those that hold now.
  };
  [[nodiscard]] Result reload();

 private:
  void adopt(RunPlan plan);

  RunPlan running_;
  std::function<config::Settings()> read_settings_;
  std::optional<std::string> left_out_;
  StreamSet& streams_;
  Stores& stores_;
  Log& log_;
};

}  // namespace chirpd::daemon
