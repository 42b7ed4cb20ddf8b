#pragma once

#include "dsp/detectors/pulse/claims.hpp"
#include "dsp/detectors/pulse/noise_record.hpp"
#include "dsp/detectors/pulse/series.hpp"

namespace chirpd::dsp::pulse {

/// Whether a pulse is only a crest of the carrier that it lies on: it rises out of that without
/// edges, and adds nothing of another phase. It may read within `bounds`.
[[nodiscard]] bool is_crest(const PulseDesign& design, const NoiseRecord& record, Series& series,
                            const Claims& claims, int trial, Span pulse, Span bounds);

}  // namespace chirpd::dsp::pulse
