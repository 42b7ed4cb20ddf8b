#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "io/event.hpp"
#include "io/framing.hpp"
#include "io/ring.hpp"
#include "io/ring_writer.hpp"
#include "io/sequencer.hpp"
#include "io/warn.hpp"

namespace chirpd::io {

/// A message this far past the limit is still read, so that it can be counted and named. Past
/// that, libzmq cuts the connection rather than allocate for it.
inline constexpr std::size_t kOversizeAllowance = std::size_t{64} << 20;

struct ZmqSourceOptions {
  std::string endpoint;
  bool bind = true;
  bool subscribe = false;  ///< SUB, or else PULL.
  Framing framing = Framing::automatic;
  std::string key{};
  ClockMode clock = ClockMode::automatic;
  Presumed samples{};
  std::size_t buffer_bytes = 0;
  dsp::BackendKind memory = dsp::BackendKind::cpu;
  std::size_t max_message_bytes = 0;
  WhenFull when_full = WhenFull::wait;
  double stall_timeout_s = 0;
};

/// Receives one sender at a time from a ZeroMQ socket into a ring, on a thread of its own.
class ZmqSource {
 public:
  /// Binds or connects. Throws EndpointError, or as Ring does.
  ZmqSource(const ZmqSourceOptions& options, Warn warn);
  ZmqSource(const ZmqSource&) = delete;
  ZmqSource& operator=(const ZmqSource&) = delete;

  /// Stops and waits for the thread. The ring's readers must be gone.
  ~ZmqSource();

  [[nodiscard]] Ring& ring();

  /// Call it once, when the ring has its readers. If the thread fails, it calls `on_failure` and
  /// then ends as after stop().
  void start(std::function<void(std::string_view)> on_failure);

  /// Returns at once. The thread takes in what ZeroMQ has queued, marks an End and closes the ring.
  void stop();

  /// What is counted here; the rest is zero. For any thread.
  [[nodiscard]] Counters counters() const;

 private:
  class Receiver;
  std::unique_ptr<Receiver> receiver_;
};

}  // namespace chirpd::io
