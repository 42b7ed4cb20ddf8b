#pragma once

#include "daemon/stream/pipeline.hpp"
#include "dsp/detector.hpp"

namespace chirpd::daemon {

/// A header may make a search this many times dearer than its settings did,
inline constexpr double kMaxCostFactor = 16;

/// and may always ask for what one core and a small machine can do.
inline constexpr double kFreeCellsPerS = 1e9;
inline constexpr double kFreeBytes = 1 << 30;

/// As `make`, but throws dsp::SettingError for a search that is far dearer than `planned`.
[[nodiscard]] DetectorFactory within_budget(DetectorFactory make, const dsp::Backend& backend,
                                            const dsp::Input& planned_input,
                                            const dsp::Plan& planned);

}  // namespace chirpd::daemon
