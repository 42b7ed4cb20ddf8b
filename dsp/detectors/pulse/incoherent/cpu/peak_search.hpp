#pragma once

#include "dsp/detectors/pulse/incoherent/steps.hpp"

namespace chirpd::dsp::cpu {

/// Runs the step on those slots of a group that have a cell over its threshold. It finds them a
/// row at a time, which is many times faster than a slot at a time.
void find_peaks(const incoherent::FindPeaks& step, const incoherent::Arrays& arrays, int group);

}  // namespace chirpd::dsp::cpu
