#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dsp/detectors/burst/spectrogram.hpp"

/// What a change of the gain can do to a spectrum. It scales all of the floor but the converter's
/// own noise, which is white, and so is no more than the floor's lowest part. A `shape` has a value
/// for each column. `ratios` are an epoch's powers over it, for each block of columns, and in noise
/// they have the relative `deviation`.
namespace chirpd::dsp::burst {

struct QuietPart {
  Sectors sectors = kAllSectors;
  float level = 0;  ///< The mean of their ratios.
};

/// If most of the band has risen over the `usual` level, the part that a rise of the gain would
/// have taken along, but that has stayed behind. The rest is then a signal. `calm_ratios` are those
/// of an epoch at that level, and `earlier` are the last epoch's quiet sectors.
[[nodiscard]] std::optional<QuietPart> quiet_part(std::span<const float> shape,
                                                  std::span<const float> ratios, float deviation,
                                                  float usual, std::span<const float> calm_ratios,
                                                  Sectors earlier);

/// The same for a band full of lines, which leave no sector quiet. `means` are those of so many
/// `frames`, for each column.
[[nodiscard]] std::optional<QuietPart> between_lines(std::span<const float> shape,
                                                     std::span<const float> means, int frames,
                                                     float deviation, float usual);

/// Whether so much of the band lies beyond a filter that the level would be taken from there.
[[nodiscard]] bool has_wide_stop_band(std::span<const float> shape);

/// The ratio of such a filter's pass band, if it has the floor's own shape, down to the foot of its
/// slopes. A signal does not, unless it is flat and wider than the filter. 1 if chance explains it.
[[nodiscard]] std::optional<float> pass_band_gain(std::span<const float> shape,
                                                  std::span<const float> ratios, float deviation);

/// The shape after the level has changed by a factor of `gain`, with `ratios` over the new level.
/// Empty if it is the same, since it has no stop band, or that has followed.
[[nodiscard]] std::vector<float> shape_at_gain(std::span<const float> shape,
                                               std::span<const float> ratios, float deviation,
                                               float gain);

/// The sectors that follow the gain in full and hold no signal, or else all.
[[nodiscard]] Sectors pass_band(std::span<const float> shape, std::span<const float> ratios,
                                float deviation);

}  // namespace chirpd::dsp::burst
