#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "dsp/detector.hpp"

namespace chirpd::daemon {

/// The bytes that a stream has read lately.
struct SampleHistory {
  /// Keeps the pointer, to an io::Ring::Reader or a CopiedHistory.
  template <class Reader>
  explicit SampleHistory(const Reader* reader)
      : oldest(std::bind_front(&Reader::oldest, reader)),
        position(std::bind_front(&Reader::position, reader)),
        recall(std::bind_front(&Reader::recall, reader)) {}

  std::function<std::uint64_t()> oldest;
  std::function<std::uint64_t()> position;
  std::function<bool(std::uint64_t position, std::span<std::byte> out)> recall;
};

/// From a frame before a report's first sample to the last batch that may be read before it comes.
[[nodiscard]] std::size_t history_bytes_for(const config::StreamSettings& settings,
                                            const dsp::Input& input, const dsp::Plan& plan);

/// For a stream that has no ring.
class CopiedHistory {
 public:
  /// Keeps at least the latest `least_bytes` that came before these.
  void add(std::span<const std::byte> bytes, std::size_t least_bytes);

  [[nodiscard]] std::uint64_t oldest() const { return oldest_; }
  [[nodiscard]] std::uint64_t position() const { return oldest_ + bytes_.size(); }
  [[nodiscard]] bool recall(std::uint64_t position, std::span<std::byte> out) const;

 private:
  std::vector<std::byte> bytes_;
  std::uint64_t oldest_ = 0;
};

}  // namespace chirpd::daemon
