#pragma once

#include "config/settings.hpp"
#include "daemon/run_plan.hpp"
#include "io/sources/source.hpp"

// What a reload may change, and what it can keep.
namespace chirpd::daemon {

/// Throws config::Error for a setting that only a restart can change.
void check_reloadable(const RunPlan& running, const RunPlan& next);

/// Wherever they were written.
[[nodiscard]] bool same_settings(const config::StreamSettings& a, const config::StreamSettings& b);

/// Whether a source that was opened with `opened` can take `next` and keep its connections.
[[nodiscard]] bool can_become(const io::SourceOptions& opened, const io::SourceOptions& next);

/// Whether one may have to close before the other can open.
[[nodiscard]] bool contend(const io::SourceOptions& a, const io::SourceOptions& b);

}  // namespace chirpd::daemon
