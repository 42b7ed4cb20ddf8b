#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "dsp/core/settings/setting.hpp"
#include "io/events/event_json.hpp"
#include "io/keys/keyring.hpp"
#include "io/sinks/sink_meter.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

class JournalWriter;

/// Events that wait for one sink, or for one subscriber that is not reading. It misses those past
/// this, and sees that from `seq`.
inline constexpr std::size_t kMaxBacklog = 50'000;

/// An event on its way out. It is encoded once, for the journal and every sink.
struct Published {
  const Event& event;
  RunStamp stamp;
  std::string_view json;
};

/// Takes every event, in order. Destroying it may take a second, while the last ones leave.
using Sink = std::function<void(const Published&)>;

struct SinkOptions {
  dsp::Values values;
  std::shared_ptr<const Keyring> keys{};  ///< If they guard, only allowed subscribers are let in.
  Warn warn{};
  std::size_t backlog = kMaxBacklog;
  std::shared_ptr<SinkMeter> meter = std::make_shared<SinkMeter>();
  std::string run{};
  JournalWriter* journal = nullptr;  ///< It outlasts the sink.
};

/// A sink's row of the registry.
struct SinkKind {
  std::string_view label;     ///< What it sends, in a word: for the log and `--check`.
  dsp::SettingList settings;  ///< The first is its address, and has no value while it is off.

  /// Throws EndpointError.
  Sink (*open)(const SinkOptions&);

  /// Reads what the settings name, before anything is opened. Throws dsp::SettingError.
  void (*check)(const dsp::Values&) = nullptr;

  bool binds = false;  ///< Others connect to its address.

  /// A bounded queue and a thread keep a sink from holding up the loop, or another sink.
  enum class Queue : std::uint8_t {
    none,   ///< It never waits, and counts nothing.
    given,  ///< By queued().
    own,    ///< Such as an Outbox.
  };
  Queue queue = Queue::given;

  [[nodiscard]] std::string_view setting() const { return settings.front().name; }

  /// Empty while it is off, also where its codec has a word for that.
  [[nodiscard]] std::string address(const dsp::Values& values) const {
    const std::string text = settings.front().value.write(values);
    return text == "off" || text == "none" ? "" : text;
  }
};

}  // namespace chirpd::io
