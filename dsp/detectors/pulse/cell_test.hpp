#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/fitter.hpp"
#include "dsp/detectors/pulse/ghosts.hpp"
#include "dsp/detectors/pulse/second_look.hpp"
#include "dsp/detectors/pulse/sighting.hpp"
#include "dsp/detectors/pulse/tone_finder.hpp"

namespace chirpd::dsp::pulse {

using CellLists = std::array<std::vector<Cell>, kLevels>;  ///< Each by start.

struct Pulse {
  Footprint footprint;
  double level = 0;
  bool reported = false;  ///< Or else it is the skirt or the ghost of a stronger one.
  bool line = false;      ///< ToneFinder::Tone::line.
  Sighting sighting;
};

/// Judges one cell beside the pulses known so far, and makes a pulse of it. A pulse claims its
/// samples and leaves its ghosts, and a cell counts only for what it has beyond those.
class CellTest {
 public:
  /// Keeps the references, but for `response`.
  CellTest(const PulseDesign& design, const ResponseTraits& response, Series& series,
           const NoiseRecord& record, const CellLists& cells);

  /// Forgets all pulses. `bounds` are the outputs that can be read.
  void begin(Span bounds);
  void remember(const Pulse& pulse);
  [[nodiscard]] const Claims& claims() const { return claims_; }

  /// What a cell has of its own.
  struct Residue {
    double energy;
    double background;
  };
  /// Empty if that is under the threshold.
  [[nodiscard]] std::optional<Residue> residue_of(const Cell& cell) const;
  /// Whether it has enough beyond the known pulses' ghosts. This reads no outputs.
  [[nodiscard]] bool may_count(const Cell& cell) const;
  /// Whether a cell nearby, of about its width, has so much more energy of its own that this may be
  /// a piece of that one's smear.
  [[nodiscard]] bool is_outshone(const Footprint& own) const;
  /// The pulse that the cell shows, in the trial that shows it best.
  [[nodiscard]] Pulse resolve(const Cell& seed, Residue residue);
  /// The same in the cell's own trial.
  [[nodiscard]] Pulse resolve_in_place(const Cell& cell, Residue residue) {
    return pulse_of(cell, residue, fit_from(cell, residue));
  }

 private:
  [[nodiscard]] Fitter fitter_for(const Cell& cell, double background) const;
  [[nodiscard]] std::span<const Cell> cells_over(int level, Span span) const;
  [[nodiscard]] bool stands_clear(const Cell& cell, double energy, double foreseen) const;
  [[nodiscard]] bool is_shadowed(const Cell& cell, const Fitter& fitter, const Fit& fit) const;
  [[nodiscard]] Fit fit_from(const Cell& cell, Residue residue) const;
  [[nodiscard]] const Cell* sharper_trial(const Cell& cell, Residue residue, const Fit& fit) const;
  [[nodiscard]] std::optional<int> trial_of_tilt(const Cell& cell, const Fit& fit) const;
  [[nodiscard]] bool is_on_slope(const Cell& cell, const Fit& fit, Span pulse) const;
  [[nodiscard]] bool is_skirt(const Cell& cell, const Fit& fit) const;
  [[nodiscard]] bool is_ghost(const Cell& cell, const Fitter& fitter, const Fit& fit) const;
  [[nodiscard]] bool is_click(const Footprint& footprint, const Whitening& whitening) const;
  [[nodiscard]] Span source_of(const Fitter& fitter, const Fit& fit, Span core) const;
  void rate(const Cell& cell, const Fitter& fitter, Span core, Sighting& sighting) const;
  [[nodiscard]] Pulse pulse_of(const Cell& cell, Residue residue, const Fit& fit);

  const PulseDesign& design_;
  int lobe_;
  Series& series_;
  const NoiseRecord& record_;
  const CellLists& cells_;
  ToneFinder tone_finder_;
  Claims claims_;
  Ghosts ghosts_;
  Span bounds_;
};

}  // namespace chirpd::dsp::pulse
