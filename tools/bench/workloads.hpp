#pragma once

#include <functional>
#include <span>
#include <string_view>

#include "dsp/core/backend.hpp"
#include "tools/bench/options.hpp"
#include "tools/bench/timing.hpp"

namespace chirpd::bench {

/// A workload that is measured at several sizes has an entry for each, under one name.
struct Workload {
  std::string_view name;
  /// Throws dsp::SettingError where the back end cannot run it.
  std::function<Benchmark(const Options&, const dsp::Backend&)> prepare;
  bool also_on_one_core = false;  ///< Even where the back end is a GPU.
};

/// In the order in which they are run.
[[nodiscard]] std::span<const Workload> workloads();

}  // namespace chirpd::bench
