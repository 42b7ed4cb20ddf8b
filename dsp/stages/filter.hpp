#pragma once

#include "dsp/core/findings.hpp"
#include "dsp/core/search.hpp"

namespace chirpd::dsp {

/// Whether a track may have its first report, once it has lasted `duration_s`. One that has had it
/// has all of its later ones.
[[nodiscard]] bool passes_filter(const Reporting& wanted, const Detection& report,
                                 double duration_s);

}  // namespace chirpd::dsp
