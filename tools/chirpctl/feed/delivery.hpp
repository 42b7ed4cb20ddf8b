#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tools/chirpctl/client/client.hpp"
#include "tools/chirpctl/feed/sender.hpp"

namespace chirpd::chirpctl {

/// Asks a daemon what has become of a sender's samples. Each call throws as Control::ask() does.
class Delivery {
 public:
  /// Before anything is sent. Keeps the reference.
  Delivery(Control control, const Sender& sender);

  /// Throws std::runtime_error if a message has been rejected, or the samples are refused.
  void check() const;

  /// After Sender::finish(). Waits until the samples have been searched, throws as check() does,
  /// and warns of any that were not.
  void confirm() const;

 private:
  struct Reader {
    std::string stream;
    JsonObject counters;
    JsonObject receipt;
  };

  /// The streams that have heard from the sender. Throws if a message has been rejected.
  [[nodiscard]] std::vector<Reader> readers() const;

  Control control_;
  const Sender& sender_;
  std::map<std::string, std::int64_t> lost_before_;  ///< By stream.
};

}  // namespace chirpd::chirpctl
