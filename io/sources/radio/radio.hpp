#pragma once

#include <chrono>
#include <cstddef>
#include <span>
#include <stdexcept>

#include "io/stream/header.hpp"

namespace chirpd::io {

/// The longest that a radio's read() waits.
inline constexpr std::chrono::milliseconds kRadioWait(100);

/// A radio cannot be reached, or has been lost. what() says what to do about it.
class RadioError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One connection to a tuned radio. After a RadioError it is replaced.
class Radio {
 public:
  struct Reading {
    std::span<const std::byte> samples{};  ///< Whole ones, valid until the next read. May be none.
    Header header{};                       ///< `time` is by the radio's own clock.
    bool overflow = false;                 ///< Samples were lost before these.
    bool cut = false;                      ///< Samples were lost after these.
  };

  Radio() = default;
  Radio(const Radio&) = delete;
  Radio& operator=(const Radio&) = delete;
  virtual ~Radio() = default;

  /// Throws RadioError.
  [[nodiscard]] virtual Reading read() = 0;
};

}  // namespace chirpd::io
