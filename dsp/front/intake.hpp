#pragma once

#include <cstddef>
#include <span>

namespace chirpd::dsp::front {

/// The part of a detector's engine that takes its samples in, through a circular buffer.
class Intake {
 public:
  Intake() = default;
  Intake(const Intake&) = delete;
  Intake& operator=(const Intake&) = delete;
  virtual ~Intake() = default;

  /// Copies samples to byte `offset` of the buffer. They do not cross its end, and stay as they are
  /// until await_uploads().
  virtual void upload(std::size_t offset, std::span<const std::byte> bytes) = 0;
  /// For a back end whose copies outlast upload().
  virtual void await_uploads() {}
};

}  // namespace chirpd::dsp::front
