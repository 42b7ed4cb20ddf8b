#pragma once

#include <memory>

#include "dsp/detector.hpp"

// No detector searches a lower sideband as such. Complex samples have I and Q exchanged. Real ones
// are an upper sideband of negative frequencies, since -(f0 - f) = -f0 + f: they are searched with
// every frequency and rate negated, and what is found is negated again.
namespace chirpd::dsp {

[[nodiscard]] inline bool is_negated(const Input& input) {
  return input.lower_sideband && !input.format.complex;
}

/// Whether I and Q must be exchanged for offsets to be those of the sky.
[[nodiscard]] inline bool exchanges_iq(const Input& input) {
  return input.format.complex && input.swap_iq != input.lower_sideband;
}

/// What a detector is given. It keeps `lower_sideband` only where it is negated. Throws
/// SettingError for a detector that has no such search.
[[nodiscard]] Search as_upper_sideband(Search search);

/// The plan of `search`, from that of as_upper_sideband().
[[nodiscard]] Plan plan_for_sideband(const Search& search, Plan plan);

/// Likewise its detector.
[[nodiscard]] std::unique_ptr<Detector> detector_for_sideband(const Search& search,
                                                              std::unique_ptr<Detector> upper);

}  // namespace chirpd::dsp
