#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "dsp/core/search.hpp"
#include "dsp/detectors/range_doppler/pulse_order.hpp"

namespace chirpd::dsp::radar {

/// Tells from an FMCW radar's ci16 samples whether they are in a DCA1000's lanes, or in the pairs
/// of I and Q that TI's recorder rewrites those as.
///
/// Reading one as the other shares each echo out among four cells of the map: its own, its mirror
/// image's, and those half the range axis from these two. So the right order is the one in which
/// strong echoes keep to one cell of their four. Noise is alike in both, and decides nothing.
class LaneCheck {
 public:
  /// Checks nothing.
  LaneCheck() = default;
  /// Checks nothing either, unless the search's layout is one of such a pair.
  explicit LaneCheck(const Search& search);

  /// Takes bytes that start `at` bytes after the start of some frame. It looks at frames, ever more
  /// rarely, until one decides. Throws SettingError if the layout is the other one.
  void take(std::uint64_t at, std::span<const std::byte> bytes);

 private:
  void judge();

  std::optional<PulseLayout> other_;  ///< Empty once there is nothing to decide.
  PulseOrder order_;
  int receivers_ = 1;
  int pulses_ = 0;  ///< Looked at, from a frame's start.
  std::uint64_t frame_bytes_ = 1;
  std::vector<std::byte> gathered_;
  std::uint64_t frames_ = 0;
  std::uint64_t next_frame_ = 0;  ///< To be looked at.
};

}  // namespace chirpd::dsp::radar
