#pragma once

#include <span>
#include <vector>

namespace chirpd::dsp::burst {

/// A steady plateau or line that stands this far out of the band is a signal, or else a filter's
/// pass band. Less is the receiver's ripple.
inline constexpr float kLeastPlateau = 4;

/// A column of a narrow hump that the floor holds, and the nearest one beside that.
struct Spur {
  int column;
  int beside;
};

struct FirstFloor {
  std::vector<float> shape;  ///< For each column. Empty if no row is live.
  double frames = 0;         ///< That it was measured over.
  std::vector<Spur> spurs;
};

/// The noise under one channel's spectra, which may hold signals that never stop. Each row is a
/// mean over `frames_each`, or 0 if it is dead. `zero_column` is that of 0 Hz.
[[nodiscard]] FirstFloor first_floor(std::vector<std::span<const float>> rows, int frames_each,
                                     int zero_column);

/// Whether many of these spectra of single frames are loud throughout the band.
[[nodiscard]] bool have_clicks(std::vector<std::span<const float>> frames);
/// Rows for first_floor() from the spectra of single frames, without the loud ones. A strong sender
/// that hops may leave no longer stretch free of its clicks.
[[nodiscard]] std::vector<std::vector<float>> quiet_means(
    std::vector<std::span<const float>> frames, int frames_each);

/// Beside a steep filter's edge, a column holds mostly what the window lets through from `source`.
/// That swells for longer, and in more columns at once, than noise does. So its floor is the most
/// that can come through: a `share` of that one's.
struct Leak {
  int column;
  int source;
  float share;
};
[[nodiscard]] std::vector<Leak> leaks_in(std::span<const float> shape);

}  // namespace chirpd::dsp::burst
