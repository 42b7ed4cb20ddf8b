#pragma once

#include <cstddef>
#include <string>

#include "dsp/chirp/layout.hpp"

namespace chirpd::dsp::chirp {

/// Throws SettingError, with the nearest fast lengths, if `place` has too little memory free.
void require_memory(const Layout& layout, std::size_t needed, std::size_t free,
                    const std::string& place);

/// Fills in the plan's memory, and refuses a search that does not fit.
[[nodiscard]] Layout with_memory_checked(Layout layout, const Backend& backend);

}  // namespace chirpd::dsp::chirp
