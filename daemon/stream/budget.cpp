#include "daemon/stream/budget.hpp"

#include <fmt/core.h>

#include <optional>
#include <utility>

namespace chirpd::daemon {
namespace {

double bytes_of(const dsp::Plan& plan) {
  return static_cast<double>(plan.host_bytes + plan.device_bytes);
}

/// A setting that bears on the cost, with the value that was planned for and the sender's.
struct Difference {
  const char* setting;
  double planned;
  double sent;
};

std::optional<Difference> first_difference(const dsp::Input& planned, const dsp::Input& sent) {
  for (const Difference& both :
       {Difference{"sample-rate", planned.sample_rate_hz, sent.sample_rate_hz},
        Difference{"channels", 1.0 * planned.channels, 1.0 * sent.channels},
        Difference{"channel-width", planned.channel_hz, sent.channel_hz},
        Difference{"center-freq", planned.center_freq_hz, sent.center_freq_hz}}) {
    if (both.planned != both.sent) return both;
  }
  return std::nullopt;
}

void check(const Difference& cause, const dsp::Plan& plan, const dsp::Plan& planned) {
  const double work = plan.cells_per_s / planned.cells_per_s;
  const double memory = bytes_of(plan) / bytes_of(planned);
  const bool slow = work > kMaxCostFactor && plan.cells_per_s > kFreeCellsPerS;
  if (!slow && (memory <= kMaxCostFactor || bytes_of(plan) <= kFreeBytes)) return;
  throw dsp::SettingError(
      cause.setting,
      fmt::format("is set to {:.12g}, and the sender's {:.12g} needs {:.0f} times the {}, with {} "
                  "trials in place of {}; to search such samples, say so in the settings",
                  cause.planned, cause.sent, slow ? work : memory, slow ? "work" : "memory",
                  plan.trials, planned.trials));
}

}  // namespace

DetectorFactory within_budget(DetectorFactory make, const dsp::Backend& backend,
                              const dsp::Input& planned_input, const dsp::Plan& planned) {
  return [=, make = std::move(make)](const dsp::Search& search, std::uint64_t first_track) {
    if (const auto cause = first_difference(planned_input, search.input)) {
      check(*cause, dsp::plan_search(search, backend), planned);
    }
    return make(search, first_track);
  };
}

}  // namespace chirpd::daemon
