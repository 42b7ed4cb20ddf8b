#pragma once

#include "dsp/detectors/pulse/incoherent/design.hpp"

namespace chirpd::dsp::incoherent {

/// The least sigma of a detection, with the plan's other thresholds. That of the parts of the band
/// is raised until they give a quarter of the false alarms at most. Throws SettingError.
void set_thresholds(const Threshold& threshold, Design& design);

}  // namespace chirpd::dsp::incoherent
