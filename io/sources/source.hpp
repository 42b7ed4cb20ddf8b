#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/events/event.hpp"
#include "io/keys/keyring.hpp"
#include "io/sources/zmq/framing.hpp"
#include "io/stream/ring.hpp"
#include "io/stream/ring_writer.hpp"
#include "io/stream/sequencer.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

/// A radio that chirpd tunes. Its format, rate and channels are the source's.
struct RadioOptions {
  enum class Driver : std::uint8_t { rtl_tcp, soapy };
  Driver driver = Driver::rtl_tcp;
  std::string address;                     ///< `HOST:PORT`, or SoapySDR's arguments.
  std::optional<double> center_freq_hz{};  ///< Empty leaves it tuned as it is.
  std::optional<double> gain_db{};         ///< Empty for automatic.
  double ppm = 0;
  std::string antenna{};    ///< Empty leaves it to the driver.
  int direct_sampling = 0;  ///< 0 for off, 1 for the I input, 2 for Q.
  bool bias_tee = false;
  std::vector<std::pair<std::string, std::string>> driver_settings{};  ///< Keys and values.
  friend bool operator==(const RadioOptions&, const RadioOptions&) = default;
};

struct SourceOptions {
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
  std::optional<std::size_t> item_bytes{};  ///< Of GNU Radio's items. Empty for one sample.
  std::optional<RadioOptions> radio{};      ///< In place of a ZeroMQ socket.
  std::shared_ptr<const Keyring> keys{};    ///< With these, a bound socket takes only CURVE.
  std::string server_key{};  ///< With `keys`, the Z85 key of a CURVE sender to connect to.
  std::optional<Handover> handover{};  ///< From the source that this one replaces.
};

/// Receives samples into a ring, on a thread of its own.
class Source {
 public:
  Source() = default;
  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  /// Stops and waits for the thread. The ring's readers must be gone.
  virtual ~Source() = default;

  [[nodiscard]] virtual Ring& ring() = 0;

  /// Call it once, when the ring has its readers. If the thread fails, it calls `on_failure` and
  /// then ends as after stop().
  virtual void start(std::function<void(std::string_view)> on_failure) = 0;

  /// Returns at once. The thread takes in what ZeroMQ has queued, marks an End and closes the ring.
  virtual void stop() = 0;

  /// Takes new options for the messages to come, and keeps its connections and unread samples. It
  /// stays the kind of socket or radio that it is, at its endpoint and with its keys. The ring
  /// moves into `memory`, unless that is null. For any thread.
  virtual void reconfigure(const SourceOptions& /*options*/, const Ring::Memory& /*memory*/) {}

  /// Stops, waits for the thread, and gives what a successor should know.
  [[nodiscard]] virtual std::optional<Handover> hand_over() { return std::nullopt; }

  /// What is counted here; the rest is zero. For any thread.
  [[nodiscard]] virtual Counters counters() const = 0;
};

}  // namespace chirpd::io
