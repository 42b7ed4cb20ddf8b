#pragma once

#include <array>

#include "dsp/core/findings.hpp"
#include "dsp/detectors/burst/fitter.hpp"

namespace chirpd::dsp::burst {

/// Adds the frames' `band` to the track's tally, as far as they can still be read and are not
/// hidden.
void add_to_tally(const Spectrogram& map, const Covers& covers, Frames frames, Columns band,
                  Track& track);

/// Moves a track's tally into that of the `whole` that it is part of, whose core grows to hold it.
void pour_tally(Track& part, Track& whole);

/// One side of a valley in a track's spectrum.
struct Hump {
  Columns side;
  Columns core;
  int top = 0;
};

/// The two that the tally's deepest valley parts, if each has a fair share of its power.
[[nodiscard]] std::optional<std::array<Hump, 2>> humps_of(const Track& track);

/// The tally as a report that ends at `last_sample`.
[[nodiscard]] Detection report_of(const BurstDesign& design, const Spectrogram& map,
                                  const Track& track, std::int64_t last_sample,
                                  double center_freq_hz);

}  // namespace chirpd::dsp::burst
