#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "config/settings.hpp"
#include "dsp/detector.hpp"
#include "io/stream/ring.hpp"

namespace chirpd::daemon {

/// The bytes that a stream has read lately. The functions are those of io::Ring::Reader.
class SampleHistory {
 public:
  SampleHistory() = default;
  SampleHistory(const SampleHistory&) = delete;
  SampleHistory& operator=(const SampleHistory&) = delete;
  virtual ~SampleHistory() = default;

  [[nodiscard]] virtual std::uint64_t oldest() const = 0;
  [[nodiscard]] virtual std::uint64_t position() const = 0;
  [[nodiscard]] virtual bool recall(std::uint64_t position, std::span<std::byte> out) const = 0;
};

/// From a frame before a report's first sample to the last batch that may be read before it comes.
[[nodiscard]] std::size_t history_bytes_for(const config::StreamSettings& settings,
                                            const dsp::Input& input, const dsp::Plan& plan);

class RingHistory final : public SampleHistory {
 public:
  /// Keeps the reference.
  explicit RingHistory(const io::Ring::Reader& reader) : reader_(reader) {}

  [[nodiscard]] std::uint64_t oldest() const override { return reader_.oldest(); }
  [[nodiscard]] std::uint64_t position() const override { return reader_.position(); }
  [[nodiscard]] bool recall(std::uint64_t position, std::span<std::byte> out) const override {
    return reader_.recall(position, out);
  }

 private:
  const io::Ring::Reader& reader_;
};

/// For a stream that has no ring.
class CopiedHistory final : public SampleHistory {
 public:
  /// Keeps at least the latest `least_bytes` that came before these.
  void add(std::span<const std::byte> bytes, std::size_t least_bytes);

  [[nodiscard]] std::uint64_t oldest() const override { return oldest_; }
  [[nodiscard]] std::uint64_t position() const override { return oldest_ + bytes_.size(); }
  [[nodiscard]] bool recall(std::uint64_t position, std::span<std::byte> out) const override;

 private:
  std::vector<std::byte> bytes_;
  std::uint64_t oldest_ = 0;
};

}  // namespace chirpd::daemon
