#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "io/sources/source.hpp"

namespace chirpd::io {

/// A message this far past the limit is still read, so that it can be counted and named. Past
/// that, libzmq cuts the connection rather than allocate for it.
inline constexpr std::size_t kOversizeAllowance = std::size_t{64} << 20;

/// Receives one sender at a time from a ZeroMQ socket.
class ZmqSource final : public Source {
 public:
  /// Binds or connects. Throws EndpointError, or as Ring does.
  ZmqSource(const SourceOptions& options, Warn warn);
  ~ZmqSource() override;

  [[nodiscard]] Ring& ring() override;
  void start(std::function<void(std::string_view)> on_failure) override;
  void stop() override;
  [[nodiscard]] std::optional<Handover> hand_over() override;
  void reconfigure(const SourceOptions& options, const Ring::Memory& memory) override;
  [[nodiscard]] Counters counters() const override;

 private:
  class Receiver;
  std::unique_ptr<Receiver> receiver_;
};

}  // namespace chirpd::io
