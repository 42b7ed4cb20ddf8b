#include "dsp/detectors/pulse/ghosts.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::pulse {
namespace {

std::int64_t start_of(const Footprint& footprint) { return footprint.extent.start; }

}  // namespace

void Ghosts::add(const Footprint& footprint) {
  if (design_.ghost_reach == 0) return;
  footprints_.insert(std::ranges::upper_bound(footprints_, footprint.extent.start, {}, start_of),
                     footprint);
  longest_ = std::max(longest_, footprint.extent.width());
}

void Ghosts::clear() {
  footprints_.clear();
  longest_ = 0;
}

/// Into the parts of `window` on either side of `extent`.
double Ghosts::ringing(const Footprint& footprint, Span source, Span extent, Span window) const {
  const auto side = [&](Span part, std::int64_t near, std::int64_t far) {
    if (part.width() <= 0) return 0.0;
    const double share =
        std::min(1.0, static_cast<double>(part.width()) / static_cast<double>(source.width()));
    // As amplitudes, since the two filters' ringing may be in phase.
    return share * std::pow(std::sqrt(sidelobes_.between(near, far)) +
                                std::sqrt(footprint.whitening->between(near, far)),
                            2);
  };
  const Span before{window.start, std::min(window.end, extent.start)};
  const Span after{std::max(window.start, extent.end), window.end};
  return footprint.energy *
         (side(before, source.start - before.end + 1, source.end - before.start) +
          side(after, after.start - source.end + 1, after.end - source.start));
}

/// At the wrong DM each frequency arrives at its own time, so the pulse takes the shape of its
/// spectrum.
double Ghosts::smeared(const Footprint& footprint, int trial, Span window) const {
  const double error = design_.dms[footprint.trial] - design_.dms[trial];
  const auto [earliest, latest] =
      std::minmax({error * design_.low_delay, error * design_.high_delay});
  const Span covered{footprint.extent.start + static_cast<std::int64_t>(std::floor(earliest)),
                     footprint.extent.end + static_cast<std::int64_t>(std::ceil(latest))};
  constexpr double kEdgeRipple = 1.4;
  const double most =
      kEdgeRipple * std::min(footprint.density / design_.smear(error), footprint.line_power);
  const auto inside = static_cast<double>(window.within(covered).width());
  const double outside = static_cast<double>(window.width()) - inside;
  const Span edge = window.start < covered.start ? Span{covered.start, covered.start + 1}
                                                 : Span{covered.end - 1, covered.end};
  const double tails =
      outside > 0 ? std::min(most * outside, ringing(footprint, edge, covered, window)) : 0;
  return tails + (inside > 0 ? std::min(footprint.energy, most * inside) : 0);
}

Ghosts::Ghost Ghosts::on(int trial, Span window, double enough) const {
  Ghost ghost;
  const Span near = window.padded(design_.ghost_reach);
  for (auto next = std::ranges::lower_bound(footprints_, near.start - longest_, {}, start_of);
       next != footprints_.end() && start_of(*next) < near.end && ghost.energy <= enough; ++next) {
    const Footprint& footprint = *next;
    if (!footprint.extent.overlaps(near)) continue;
    const double energy = footprint.trial == trial && !footprint.blanked
                              ? ringing(footprint, footprint.source, footprint.extent, window)
                              : smeared(footprint, trial, window);
    // Distortion spreads a pulse only as far as it was spread in the samples.
    if (energy == 0 && design_.dispersed && footprint.trial == design_.zero_trial) continue;
    ghost.energy += energy;
    if (design_.dispersed || footprint.source.width() == 1) ghost.of_points += energy;
    ghost.strongest = std::max(ghost.strongest, footprint.energy);
  }
  return ghost;
}

}  // namespace chirpd::dsp::pulse
