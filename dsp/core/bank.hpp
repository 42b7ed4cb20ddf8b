#pragma once

#include <string>
#include <vector>

#include "dsp/core/search.hpp"

namespace chirpd::dsp {

/// A bank's trials, ascending and distinct. A range with no step takes the multiples of
/// `automatic_step` that cover it, so a wider range keeps every trial of a narrower one.
/// Throws SettingError under the name `setting`.
[[nodiscard]] std::vector<double> expand_bank(const Bank& bank, double automatic_step,
                                              const std::string& setting);

}  // namespace chirpd::dsp
