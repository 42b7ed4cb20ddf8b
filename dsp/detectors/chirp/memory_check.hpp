#pragma once

#include <cstddef>
#include <string>

#include "dsp/detectors/chirp/design.hpp"

namespace chirpd::dsp::chirp {

/// Throws SettingError with the figures, `remark` and the nearest fast lengths.
[[noreturn]] void refuse_length(const ChirpDesign& design, std::size_t needed, std::size_t free,
                                const std::string& place, const char* remark = "");

/// Fills in the plan's memory, and refuses a search that does not fit.
[[nodiscard]] ChirpDesign with_memory_checked(ChirpDesign design, const Backend& backend);

}  // namespace chirpd::dsp::chirp
