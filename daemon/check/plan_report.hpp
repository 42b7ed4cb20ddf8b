#pragma once

#include <string>

#include "daemon/run_plan.hpp"

namespace chirpd::daemon {

/// What `chirpd --check` prints.
[[nodiscard]] std::string plan_report(const RunPlan& plan);

/// Which back end, on what, and why.
[[nodiscard]] std::string describe(const dsp::Backend& backend);

/// In dB over the noise. A sum of sub-bands has so many terms that this is about 0, so there it is
/// in sigma.
[[nodiscard]] std::string describe_threshold(const dsp::Plan& plan);

/// Such as `PULL socket listening on tcp://127.0.0.1:5555`.
[[nodiscard]] std::string describe_source(const config::StreamSettings& stream);

}  // namespace chirpd::daemon
