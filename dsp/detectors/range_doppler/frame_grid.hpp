#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>

#include "dsp/core/findings.hpp"

namespace chirpd::dsp::radar {

struct FrameId {
  std::int64_t number = 0;
  std::int64_t sample = 0;
};

/// Follows a stream's bytes through frames that lie on a grid of sample indices. A piece is the
/// bytes of one frame that have come without a break.
class FrameGrid {
 public:
  FrameGrid(std::int64_t frame_samples, std::size_t sample_bytes)
      : frame_samples_(frame_samples), sample_bytes_(sample_bytes) {}

  /// Both only between pieces. They may come in either order.
  void seek(std::int64_t sample) { start_ = sample; }
  void align() { aligning_ = true; }

  /// Call before bytes are taken.
  void settle();

  /// The frame of the current piece.
  [[nodiscard]] FrameId frame() const;
  /// Whether the piece starts where its frame does.
  [[nodiscard]] bool intact() const { return frame().sample == start_; }
  [[nodiscard]] std::size_t held() const { return held_; }
  /// Bytes up to the end of the frame.
  [[nodiscard]] std::size_t room() const;

  void take(std::size_t bytes) { held_ += bytes; }
  /// Ends the piece, without any part of a sample, and describes it as lost.
  Overflow close();

 private:
  std::int64_t frame_samples_;
  std::size_t sample_bytes_;
  FrameId origin_;
  std::int64_t start_ = 0;  ///< Of the piece.
  std::size_t held_ = 0;
  std::int64_t reached_ = std::numeric_limits<std::int64_t>::max();  ///< The end of the last piece.
  bool aligning_ = true;
};

}  // namespace chirpd::dsp::radar
