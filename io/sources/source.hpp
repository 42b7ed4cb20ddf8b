#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dsp/core/settings/setting.hpp"
#include "io/events/event.hpp"
#include "io/keys/keyring.hpp"
#include "io/stream/ring.hpp"
#include "io/stream/ring_writer.hpp"
#include "io/stream/sequencer.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

/// Where samples come from: `listen`, or else `input`.
struct SourceAddress {
  std::string endpoint = "tcp://127.0.0.1:5555";
  bool bind = true;

  [[nodiscard]] std::string_view setting() const { return bind ? "listen" : "input"; }

  friend bool operator==(const SourceAddress&, const SourceAddress&) = default;
};

/// What every kind of source has.
struct SourceSettings {
  ClockMode clock = ClockMode::automatic;
  std::optional<std::size_t> buffer_bytes{};  ///< Empty leaves the ring's size to the plans.
  std::optional<WhenFull> when_full{};        ///< Empty until settle_source().
  double stall_timeout_s = 5;
};

struct SourceOptions {
  dsp::Values values;  ///< The two above, dsp::SampleFacts, and the kind's own.
  std::size_t buffer_bytes = 0;
  dsp::BackendKind memory = dsp::BackendKind::cpu;
  std::shared_ptr<const Keyring> keys{};  ///< With these, a bound socket takes only CURVE.
  std::string server_key{};  ///< With `keys`, the Z85 key of a CURVE sender to connect to.
  std::optional<Handover> handover{};  ///< From the source that this one replaces.

  [[nodiscard]] const SourceAddress& address() const { return values.get<SourceAddress>(); }
  [[nodiscard]] const SourceSettings& settings() const { return values.get<SourceSettings>(); }
  [[nodiscard]] const dsp::SampleFacts& samples() const { return values.get<dsp::SampleFacts>(); }
  [[nodiscard]] WhenFull when_full() const { return settings().when_full.value_or(WhenFull::wait); }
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

  /// Returns at once. The thread takes in what is queued, marks an End and closes the ring.
  virtual void stop() = 0;

  /// Takes new options for the messages to come, and keeps its connections and unread samples. It
  /// stays the kind of socket or radio that it is, at its endpoint and with its keys. The ring
  /// moves into `memory`, unless that is null. For any thread.
  virtual void reconfigure(const SourceOptions& options, const Ring::Memory& memory) = 0;

  /// Stops, waits for the thread, and gives what a successor should know.
  [[nodiscard]] virtual std::optional<Handover> hand_over() { return std::nullopt; }

  /// What is counted here; the rest is zero. For any thread.
  [[nodiscard]] virtual Counters counters() const = 0;
};

/// A source's row of the registry. The functions that are null at first are optional.
struct SourceKind {
  std::vector<std::string_view> forms;  ///< Such as `tcp://HOST:PORT`. Up to the colon is a scheme.
  std::string_view what;                ///< For the help of `input`.
  dsp::SettingList settings;

  /// Checks an endpoint with one of its schemes, and gives its one spelling. Throws dsp::BadValue.
  std::string (*parse)(std::string_view endpoint);

  /// Whether the sender cannot be held back, and drops samples without a word.
  bool (*is_lossy)(const dsp::Values&);

  std::string (*describe)(const dsp::Values&);

  /// Throws EndpointError, or as Ring does.
  std::unique_ptr<Source> (*open)(const SourceOptions&, const Warn&);

  /// Fills in what it implies, and refuses what it cannot be asked. Throws dsp::SettingError.
  void (*settle)(dsp::Values&) = nullptr;

  /// Whether it must open anew for a change that its settings' own rules would let through.
  bool (*must_reopen)(const dsp::Values& opened, const dsp::Values& next) = nullptr;

  bool exclusive = false;  ///< Two endpoints of such kinds may name the same hardware.
};

}  // namespace chirpd::io
