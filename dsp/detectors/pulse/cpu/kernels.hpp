#pragma once

#include <cstdint>

#include "dsp/cpu/planar.hpp"
#include "dsp/detectors/pulse/cells.hpp"
#include "dsp/detectors/pulse/tile.hpp"

// The pulse detector's vector passes. A tile's `live` has a bit for each segment that is not dead.
namespace chirpd::dsp::cpu {

/// Also turns non-finite samples and dead segments into zeros. Counts those of this channel.
[[nodiscard]] pulse::TileSurvey survey_tile(Planar tile, float nearest_to_zero,
                                            std::uint64_t& live);

void centre_tile(Planar tile, pulse::TileOffset offset, std::uint64_t live);

/// All of `noise` but its spectrum. Leaves the quiet segments in `quiet`, with a power of 1, and
/// zeros between them.
void measure_tile(Planar tile, std::uint64_t live, Planar quiet, pulse::TileNoise& noise);

/// x · gain, or x · gains.
void scale_by(Planar x, float gain, std::int64_t size);
void weigh(Planar x, const float* gains, Planar out, std::int64_t size);

/// total · keep + part · take, for a TileNoise's spectrum.
void blend_bands(float* total, float keep, const float* part, float take);

/// The factors of one DM: see pulse::dedispersion_half_turns.
void fill_dedispersion(double dm, const double* turns, Planar out, std::int64_t size);

/// Floats beyond Cells::span() that co_add() may read.
inline constexpr int kCoAddPadding = 4 * kMaxLanes;

/// Adds up one trial's powers in place, level by level, and offers each window over its threshold
/// to the block's slots, which threads may share. Returns whether any was.
bool co_add(float* power, const pulse::Cells& cells, const pulse::Gate& gate, int trial,
            pulse::Slot* slots);

}  // namespace chirpd::dsp::cpu
