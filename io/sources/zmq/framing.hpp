#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "io/sources/framing_kind.hpp"
#include "io/sources/zmq/gnuradio_header.hpp"
#include "io/stream/header.hpp"

namespace chirpd::io {

using Frame = std::span<const std::byte>;

/// A key, a header and the samples.
inline constexpr std::size_t kMaxFrames = 3;

struct Unframed {
  Header header;
  Frame payload;
  std::optional<GnuRadioHeader> gnuradio{};  ///< In place of `header`.
  std::string_view doubt{};                  ///< For the log, though the message is taken.
};

/// Finds the header and the samples among a message's frames.
class Unframer {
 public:
  /// An empty `key` is none.
  Unframer(Framing framing, std::string key);

  /// Throws BadMessage.
  [[nodiscard]] Unframed read(std::span<const Frame> frames);

 private:
  Framing framing_;
  std::string key_;
  bool inferred_;
};

}  // namespace chirpd::io
