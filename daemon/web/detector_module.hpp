#pragma once

#include <string>

namespace chirpd::daemon::web {

/// `/detectors.js`, from which the page learns what each detector reports.
[[nodiscard]] std::string detector_module();

}  // namespace chirpd::daemon::web
