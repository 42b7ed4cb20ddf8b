#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "dsp/core/settings/setting.hpp"
#include "io/events/event.hpp"
#include "io/keys/keyring.hpp"
#include "io/sources/framing_kind.hpp"
#include "io/stream/ring.hpp"
#include "io/stream/ring_writer.hpp"
#include "io/stream/sequencer.hpp"
#include "io/stream/source_watch.hpp"
#include "io/system/descriptor.hpp"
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
  Framing framing = Framing::automatic;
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

/// Receives samples into a ring, on a thread of its own. It has what every kind needs: the way from
/// a sequencer into the ring, the counters, and the watch for stalls and mistakes.
class Source {
 public:
  using Clock = std::chrono::steady_clock;

  Source(const Source&) = delete;
  Source& operator=(const Source&) = delete;

  /// Stops and waits for the thread. The ring's readers must be gone.
  virtual ~Source() = default;

  [[nodiscard]] Ring& ring() { return ring_; }

  /// Call it once, when the ring has its readers. If the thread fails, it calls `on_failure` and
  /// then ends as after stop().
  void start(std::function<void(std::string_view)> on_failure);

  /// Returns at once. The thread takes in what is queued, marks an End and closes the ring.
  void stop();

  /// Takes new options for the messages to come, and keeps its connections and unread samples. It
  /// stays the kind of socket or radio that it is, at its endpoint and with its keys. The ring
  /// moves into `memory`, unless that is null. For any thread.
  void reconfigure(const SourceOptions& options, const Ring::Memory& memory);

  /// Stops, waits for the thread, and gives what a successor should know.
  [[nodiscard]] virtual std::optional<Handover> hand_over() { return std::nullopt; }

  /// What is counted here; the rest is zero. For any thread.
  [[nodiscard]] Counters counters() const;

 protected:
  /// `lossy` is as in SourceKind, and `before_wait` is RingWriter's. Throws as Ring does.
  Source(const SourceOptions& options, bool lossy, const Warn& warn,
         std::function<void()> before_wait);

  /// Stops and waits. Each kind's destructor calls it, before anything that the thread uses goes.
  void join();

  /// Fills in what only this kind counts. For any thread.
  virtual void read_own_counters(Counters& /*counters*/) const {}

  /// The thread's work. All that follows is for that thread alone.
  virtual void receive_until_stopped() = 0;

  /// Call it between messages. It applies what is its own of any new options, and gives them.
  /// `before` sees them while the sequencer still has the old ones.
  std::optional<SourceOptions> take_options(
      const std::function<void(const SourceOptions&)>& before = {});

  [[nodiscard]] bool stopping() const { return stopping_; }

  /// Readable once stopping() holds, and while new options wait for take_options().
  [[nodiscard]] int stop_fd() const { return stop_.get(); }

  /// These two go round each accepted message's calls to the sequencer.
  [[nodiscard]] Arrival begin_message();
  void end_message(bool ends_stream);
  [[nodiscard]] Sequencer& sequencer() { return sequencer_; }

  void count_rejected(std::uint64_t messages) { rejected_ += messages; }

  /// Notes that a named sender's message was taken, or with a `reason` that it was rejected.
  void write_receipt(const std::string& sender, std::string_view reason = {});

  /// When the latest message had been taken.
  [[nodiscard]] Clock::time_point heard() const { return heard_; }

  /// Silence is a stall only in the middle of a stream: not before it, and not after its end.
  [[nodiscard]] std::optional<Clock::time_point> stall_time() const;

  /// Marks a stall if one is due, and says whether it did.
  bool check_stall();

  // As RingWriter's.
  void flush() { writer_.flush(); }
  [[nodiscard]] bool dropping() const { return writer_.dropping(); }
  [[nodiscard]] bool held_back() const { return writer_.held_back(); }

 private:
  Clock::duration stall_timeout_;
  Ring ring_;
  Descriptor stop_;
  RingWriter writer_;
  SourceWatch watch_;
  Sequencer sequencer_;
  Clock::time_point heard_;
  bool streaming_ = false;
  bool stalled_ = false;

  mutable std::mutex receipt_mutex_;
  std::vector<Receipt> receipts_;  ///< The most recent last.

  std::mutex change_mutex_;
  std::optional<SourceOptions> change_;
  Ring::Memory next_memory_;
  std::atomic<bool> changing_ = false;  ///< One of those two is set.

  std::atomic<bool> stopping_ = false;
  std::atomic<std::uint64_t> rejected_ = 0;
  std::atomic<double> clock_offset_s_;  ///< NaN if unknown.
  std::optional<Handover> handover_;
  std::thread thread_;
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
  bool binds = false;      ///< Its `input` is a port of this host, which no key can guard.
};

}  // namespace chirpd::io
