#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "io/sources/source.hpp"

namespace chirpd::io {

struct ZmqSettings {
  bool subscribe = false;                   ///< SUB, or else PULL.
  std::optional<std::size_t> item_bytes{};  ///< Of GNU Radio's items. Empty for one sample.
  std::string key{};                        ///< Empty for none.
  std::size_t max_message_bytes = std::size_t{64} << 20;
  std::string server_key{};  ///< The path of the sender's certificate. Empty for none.
};

[[nodiscard]] SourceKind zmq_source_kind();

}  // namespace chirpd::io
