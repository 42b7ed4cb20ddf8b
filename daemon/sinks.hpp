#pragma once

#include <vector>

#include "daemon/log.hpp"
#include "daemon/run_plan.hpp"
#include "io/sinks/sink.hpp"

namespace chirpd::daemon {

/// The sinks that a plan turns on.
class Sinks {
 public:
  /// Throws io::EndpointError.
  Sinks(const RunPlan& plan, Log& log);
  Sinks(const Sinks&) = delete;
  Sinks& operator=(const Sinks&) = delete;

  /// They take their time over the last events side by side.
  ~Sinks();

  /// Never waits.
  void send(const io::Published& published) {
    for (const io::Sink& sink : sinks_) sink(published);
  }

 private:
  std::vector<io::Sink> sinks_;
};

}  // namespace chirpd::daemon
