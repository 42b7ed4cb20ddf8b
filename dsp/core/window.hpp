#pragma once

#include <cstdint>
#include <vector>

namespace chirpd::dsp {

enum class Window : std::uint8_t { hann, rect, blackman_harris };

/// The window at `time` in frames from the centre; 0 outside [-0.5, 0.5].
[[nodiscard]] double window_at(Window window, double time);

/// The periodic window, scaled to a sum of 1 so that a tone's bin holds its amplitude.
[[nodiscard]] std::vector<float> window_taps(Window window, std::int64_t size);

/// How far two cells lie apart. A rate unit sweeps one bin in one frame.
struct CellOffset {
  double bins = 0;
  double rate_units = 0;
  double frames = 0;
};

/// Magnitude of the correlation between two cells' amplitudes in white noise.
[[nodiscard]] double noise_correlation(Window window, CellOffset offset);

/// The share of a chirp's power that is left when it is dechirped at the wrong rate.
[[nodiscard]] double mismatch_gain(Window window, double rate_units);

/// The step, in rate units, at which a chirp midway between two trials loses `loss_db`.
[[nodiscard]] double rate_step_for_loss(Window window, double loss_db);

/// The equivalent noise bandwidth of a bin, in bins.
[[nodiscard]] double noise_bins(Window window);

}  // namespace chirpd::dsp
