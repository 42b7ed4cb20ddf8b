#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "io/events/event.hpp"
#include "io/keys/keyring.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

/// Events kept for each subscriber that is not reading. It misses those past this, and sees that
/// from `seq`.
inline constexpr int kSubscriberBacklog = 50'000;

/// Sends events on a PUB socket, stamped with the run and the time. It never waits, except for up
/// to a second in its destructor while the last events leave.
class ZmqPublisher final : public EventSink {
 public:
  /// With `keys`, only allowed subscribers are let in and kept, and `warn` names the others. Throws
  /// EndpointError.
  ZmqPublisher(const std::string& endpoint, std::string run,
               const std::shared_ptr<const Keyring>& keys = {}, Warn warn = {},
               int backlog = kSubscriberBacklog);
  ~ZmqPublisher() override;

  /// Sends each event there too, as one frame with a PMT dictionary. Throws EndpointError.
  void add_pmt(const std::string& endpoint);

  void publish(Event event) override;

  /// For an event whose JSON was written beforehand, with this run's name and `wall_time`.
  void send(const Event& event, Timestamp wall_time, std::string_view json);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
  std::string run_;
};

}  // namespace chirpd::io
