#pragma once

#include <string>

#include "dsp/core/waveform.hpp"
#include "io/system/warn.hpp"

namespace chirpd::io {

/// Reads a whole recording of one channel: WAV, SigMF, NumPy, or raw samples whose name gives
/// their format. Throws RecordingError, also for one that is truncated or too long.
/// It gives `note` what the file was taken for, and `warn` its faults.
[[nodiscard]] dsp::RecordedWaveform read_waveform_aloud(const std::string& path, const Warn& note,
                                                        const Warn& warn);

}  // namespace chirpd::io
