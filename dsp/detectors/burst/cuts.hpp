#pragma once

#include <utility>
#include <vector>

#include "dsp/detectors/burst/keying.hpp"

// A sender's power is steady, so whatever one of its tones loses, the others gain. The products of
// the tones' steps therefore make the Laplacian of a graph whose edges are its hops, and a set of
// tones is one sender's if no cut through that graph is weak.
namespace chirpd::dsp::burst {

/// Tracks that are known to go together, if they go with anything: a whole's, or one tone's.
struct Part {
  std::vector<Track*> tracks;
  Keying keying;
  bool due = false;
  bool ended = false;  ///< One that is due has.
};
using Parts = std::vector<const Part*>;
using Sides = std::pair<Parts, Parts>;

[[nodiscard]] Keying total_of(const Parts& parts);

/// Hardly any of its steps cancel, against all of the rest or against any one.
[[nodiscard]] bool is_stranger(const Part& part, const Parts& rest);

/// The side with two parts or more that is least opposed to the rest. From each part in turn, a
/// side takes in whichever it is most opposed to, as in Stoer and Wagner's minimum cut.
[[nodiscard]] Sides weakest_cut(const Parts& parts, int columns);

}  // namespace chirpd::dsp::burst
