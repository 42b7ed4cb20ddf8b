#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>

#include "daemon/log.hpp"
#include "daemon/run_plan.hpp"
#include "daemon/stream/pipeline.hpp"

namespace chirpd::daemon {

/// How long stopping may take. With the second that the last events get to leave, it is under 10 s.
struct StopTimes {
  std::chrono::milliseconds search{5000};   ///< After this, unread samples become a gap.
  std::chrono::milliseconds abandon{8000};  ///< After this, run() returns whatever is still busy.
};

/// What a daemon calls on while it runs.
struct Providers {
  std::function<DetectorFactory(const dsp::Backend&)> detectors_on;
  /// For a reload; without it, reloads are refused. Throws config::Error.
  std::function<config::Settings()> read_settings{};
};

/// Sources, streams, and the loop that publishes their events and answers for them.
class Daemon {
 public:
  /// Binds the sockets and makes the rings and detectors. Throws config::Error for what the
  /// settings ask in vain, io::EndpointError for an endpoint that is not to be had, or GpuError.
  Daemon(const RunPlan& plan, Providers providers, Log& log, StopTimes stop_times = {});
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;

  /// Waits for any detector that was abandoned in the middle of a call.
  ~Daemon();

  struct Outcome {
    bool failed = false;
    bool abandoned = false;  ///< A thread is still busy, and the destructor would wait for it.
  };

  /// Runs the loop on this thread until every stream has ended, after stop(), a signal or a
  /// failure, and closes the event and control sockets. Call it once.
  [[nodiscard]] Outcome run();

  /// Makes every stream act as on `end`. For any thread.
  void stop();

  /// Makes SIGTERM and SIGINT wait for run(), which acts on them as on stop(), and SIGHUP, on which
  /// it reloads. Call it before the process has a second thread.
  static void block_signals();

 private:
  class Loop;
  std::unique_ptr<Loop> loop_;
};

}  // namespace chirpd::daemon
