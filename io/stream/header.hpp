#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "dsp/core/input.hpp"
#include "io/stream/timestamp.hpp"

namespace chirpd::io {

inline constexpr std::size_t kMaxHeaderBytes = std::size_t{1} << 20;
inline constexpr int kMaxHeaderDepth = 64;
inline constexpr std::size_t kMaxSenderName = 64;

/// What a sender says about the samples of one message.
struct Header {
  std::optional<std::int64_t> sample{};  ///< The first sample's index.
  std::optional<Timestamp> time{};       ///< The first sample's time.
  std::optional<dsp::SampleFormat> format{};
  std::optional<double> sample_rate_hz{};
  std::optional<double> center_freq_hz{};
  bool end = false;          ///< Acts after the message's samples.
  bool frame_start = false;  ///< For detectors whose frames the sender sets.
  std::string sender{};      ///< A name under which `status` says what became of the message.
  std::optional<int> channels{};
  std::optional<double> channel_hz{};  ///< 0 for voltages.
  std::optional<bool> lower_sideband{};

  [[nodiscard]] dsp::SampleFacts facts() const {
    return {format, sample_rate_hz, center_freq_hz, channels, {}, channel_hz, lower_sideband};
  }
  friend bool operator==(const Header&, const Header&) = default;
};

/// Why a message cannot be taken. what() is printable ASCII, whatever the sender wrote.
class BadMessage : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Unknown keys and null values are passed over. Throws BadMessage.
[[nodiscard]] Header parse_header(std::string_view json);

/// JSON with only the keys that are set.
[[nodiscard]] std::string write_header(const Header& header);

}  // namespace chirpd::io
