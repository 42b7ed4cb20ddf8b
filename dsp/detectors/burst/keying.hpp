#pragma once

#include <array>
#include <span>

#include "dsp/detectors/burst/track.hpp"

namespace chirpd::dsp::burst {

/// How the power of some tones rises and falls within a window of frames.
struct Keying {
  static constexpr int kFrames = 12 * kEpochFrames;
  using Series = std::array<float, kFrames>;

  struct Box {
    Frames frames;
    Columns band;
    double base;             ///< A cell's mean power with the tone off.
    const Track* strongest;  ///< Whatever is far stronger there is another signal.
  };

  /// Adds the tone in a box of the window, without the cells of some `others`. Its unit is the
  /// noise of a `first` track.
  void add(const Spectrogram& map, Frames window, const Box& box,
           std::span<const Track* const> others, const Track& first);
  Keying& operator+=(const Keying& other);
  Keying& operator-=(const Keying& other);

  /// Its power while it is on, and for how many frames that is.
  [[nodiscard]] double level() const;
  [[nodiscard]] double frames_on() const;
  /// Of its steps, summed.
  [[nodiscard]] double squares() const;
  /// Whether it has as much of its power in one cell as a plain tone.
  [[nodiscard]] bool is_plain() const;

  Series powers{};   ///< In units of a cell's noise, and smoothed as far as that calls for.
  Series steps{};    ///< From the frame before to the one after, over which a window slides off.
  double peaks = 0;  ///< A sum of the frames' strongest cells, and
  double sums = 0;   ///< of their whole excess. Both are weighted by `powers`.
};

[[nodiscard]] double dot(const Keying::Series& a, const Keying::Series& b);

/// The logarithm of the odds against two separate senders' steps cancelling as well as these do.
[[nodiscard]] double opposition(const Keying& a, const Keying& b);

}  // namespace chirpd::dsp::burst
