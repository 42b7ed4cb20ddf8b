#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "config/settings.hpp"
#include "daemon/access.hpp"
#include "dsp/core/backend.hpp"
#include "dsp/detector.hpp"
#include "io/sources/source.hpp"

namespace chirpd::daemon {

struct StreamPlan {
  config::StreamSettings settings;
  std::size_t source = 0;           ///< Its index in RunPlan::sources.
  std::optional<dsp::Plan> search;  ///< Empty if the format or the rate is left to a header.
  dsp::Backend backend{};
};

/// All that the daemon will set up, checked and sized, with nothing allocated or bound.
/// Its own values are the process-wide settings.
struct RunPlan : config::Resolved {
  dsp::Backend backend;
  std::vector<io::SourceOptions> sources;
  std::vector<StreamPlan> streams;
  Access access{};

  /// Null if there is no such stream.
  [[nodiscard]] const StreamPlan* find(std::string_view name) const;
};

/// Throws config::Error.
[[nodiscard]] RunPlan plan_run(const config::Settings& settings);

/// For a reload. A stream stays on its GPU, and one that is unchanged keeps its plan. The sources
/// get the running keyring. Throws config::Error, also for what only a restart can change.
[[nodiscard]] RunPlan plan_run(const config::Settings& settings, const RunPlan& running);

/// The ring for a source with no `buffer`: room for four batches, and for half a second of signal
/// as far as that is cheap.
[[nodiscard]] std::size_t default_buffer_bytes(std::size_t batch_bytes, double bytes_per_s,
                                               dsp::BackendKind kind);

}  // namespace chirpd::daemon
