#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "dsp/detectors/pulse/claims.hpp"
#include "dsp/detectors/pulse/thresholds.hpp"

// A closer look at one trial around the pulses that it holds.
namespace chirpd::dsp::pulse {

/// A window over its threshold.
struct Cell {
  Span window;
  int level;
  int trial;
  float sum;
  const Thresholds* thresholds;
};

/// Windows of up to a segment, which take every sample, or the others, which take sums.
enum class Widths : std::uint8_t { narrow, wide };

/// A back end reports one cell of each group, so a strong pulse, or its ghost in another trial, can
/// hide a weak one. This appends every cell within `span` that is over its threshold without the
/// claimed samples, and over its neighbours. `sums` only saves allocations.
void find_hidden_cells(Series& series, const Claims& claims, const Thresholds& thresholds,
                       int trial, Span span, Widths widths, std::vector<float>& sums,
                       std::vector<Cell>& out);

/// The floor is measured before the filter, where a dispersed train has no gaps and passes for
/// noise. If `span` shows such gaps, this gives thresholds for the noise in them.
[[nodiscard]] std::optional<Thresholds> thresholds_in_gaps(Series& series,
                                                           const Thresholds& thresholds, int trial,
                                                           Span span, std::vector<float>& sums);

}  // namespace chirpd::dsp::pulse
