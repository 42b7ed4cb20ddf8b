#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

#include "dsp/detectors/pulse/noise_record.hpp"
#include "dsp/detectors/pulse/series.hpp"

namespace chirpd::dsp::pulse {

/// A pulse, as far as it shows elsewhere.
struct Footprint {
  int trial = 0;
  Span extent;  ///< All that it claims.
  Span source;  ///< Where it would be without the width of a compressed pulse.
  double energy = 0;
  double density = 0;  ///< ToneFinder::Tone::density.
  /// The power of a pulse of one frequency, which no DM can raise.
  double line_power = HUGE_VAL;
  const Ringing* whitening = nullptr;
  bool blanked = false;  ///< It stands for the ringing that blanking has left, and claims nothing.
};

/// Bounds the energy that the pulses found so far put into a cell: smeared at other DMs, in range
/// sidelobes, and in the ringing of the whitening filter.
class Ghosts {
 public:
  /// Keeps the reference to `design`.
  Ghosts(const PulseDesign& design, const ResponseTraits& response)
      : design_(design),
        sidelobes_(response.spread),
        energy_over_lobe_(
            1 + 2 * sidelobes_.between(response.lobe / 2 + 1, std::ssize(response.spread))) {}

  void add(const Footprint& footprint);
  void clear();

  /// The most energy that a compressed pulse has, over that of its main lobe.
  [[nodiscard]] double energy_over_lobe() const { return energy_over_lobe_; }

  struct Ghost {
    double energy = 0;     ///< Outside the trial's claims.
    double of_points = 0;  ///< That part of it. The rest is as random as noise.
    double strongest = 0;  ///< The energy of the strongest pulse that reaches here.
  };
  /// It stops adding once it has `enough` energy.
  [[nodiscard]] Ghost on(int trial, Span window, double enough = HUGE_VAL) const;

 private:
  [[nodiscard]] double ringing(const Footprint& footprint, Span source, Span extent,
                               Span window) const;
  [[nodiscard]] double smeared(const Footprint& footprint, int trial, Span window) const;

  const PulseDesign& design_;
  Ringing sidelobes_;
  double energy_over_lobe_;
  std::vector<Footprint> footprints_;  ///< By start.
  std::int64_t longest_ = 0;
};

}  // namespace chirpd::dsp::pulse
