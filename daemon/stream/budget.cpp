#include "daemon/stream/budget.hpp"

#include <fmt/core.h>

#include <utility>

namespace chirpd::daemon {
namespace {

double bytes_of(const dsp::Plan& plan) {
  return static_cast<double>(plan.host_bytes + plan.device_bytes);
}

void check(const dsp::Input& input, const dsp::Plan& plan, const dsp::Input& planned_input,
           const dsp::Plan& planned) {
  const double work = plan.cells_per_s / planned.cells_per_s;
  const double memory = bytes_of(plan) / bytes_of(planned);
  const bool slow = work > kMaxCostFactor && plan.cells_per_s > kFreeCellsPerS;
  if (!slow && (memory <= kMaxCostFactor || bytes_of(plan) <= kFreeBytes)) return;
  const bool by_rate = input.sample_rate_hz != planned_input.sample_rate_hz;
  throw dsp::SettingError(
      by_rate ? "sample-rate" : "center-freq",
      fmt::format("is set to {:.12g}, and the sender's {:.12g} needs {:.0f} times the {}, with {} "
                  "trials in place of {}; to search such samples, say so in the settings",
                  by_rate ? planned_input.sample_rate_hz : planned_input.center_freq_hz,
                  by_rate ? input.sample_rate_hz : input.center_freq_hz, slow ? work : memory,
                  slow ? "work" : "memory", plan.trials, planned.trials));
}

}  // namespace

DetectorFactory within_budget(DetectorFactory make, const dsp::Backend& backend,
                              const dsp::Input& planned_input, const dsp::Plan& planned) {
  return [=, make = std::move(make)](const dsp::Search& search, std::uint64_t first_track) {
    if (search.input.sample_rate_hz != planned_input.sample_rate_hz ||
        search.input.center_freq_hz != planned_input.center_freq_hz) {
      check(search.input, dsp::plan_search(search, backend), planned_input, planned);
    }
    return make(search, first_track);
  };
}

}  // namespace chirpd::daemon
