#include "dsp/core/bank.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dsp/core/errors.hpp"

namespace chirpd::dsp {
namespace {

void check_count(double count, const std::string& setting) {
  if (count >= 1 && count <= kMaxTrials) return;
  throw SettingError(setting,
                     fmt::format("makes {:.6g} trials, and a bank holds from 1 to {}. Use a "
                                 "narrower range or a larger step",
                                 count, kMaxTrials));
}

std::vector<double> expand_range(const BankRange& range, double automatic_step,
                                 const std::string& setting) {
  const double step = range.step.value_or(automatic_step);
  if (!(range.min <= range.max && step > 0 && std::isfinite(step))) {
    throw SettingError(setting, "needs MIN:MAX[:STEP] with MIN at most MAX and a STEP above 0");
  }
  if (range.min == range.max) return {range.min};
  const double origin = range.step ? range.min : 0;
  const double first = std::round((range.min - origin) / step);
  // The allowance keeps MAX when rounding puts it a hair beyond the last step.
  const double last =
      range.step ? std::floor((range.max - origin) / step + 1e-6) : std::round(range.max / step);
  check_count(last - first + 1, setting);
  std::vector<double> trials(static_cast<std::size_t>(last - first + 1));
  for (std::size_t i = 0; i < trials.size(); ++i) {
    trials[i] = origin + (first + static_cast<double>(i)) * step;
  }
  return trials;
}

}  // namespace

std::vector<double> expand_bank(const Bank& bank, double automatic_step,
                                const std::string& setting) {
  const auto* range = std::get_if<BankRange>(&bank);
  std::vector<double> trials = range != nullptr ? expand_range(*range, automatic_step, setting)
                                                : std::get<std::vector<double>>(bank);
  check_count(static_cast<double>(trials.size()), setting);
  if (!std::all_of(trials.begin(), trials.end(), [](double t) { return std::isfinite(t); })) {
    throw SettingError(setting, "holds a value that is not a finite number");
  }
  std::sort(trials.begin(), trials.end());
  trials.erase(std::unique(trials.begin(), trials.end()), trials.end());
  return trials;
}

}  // namespace chirpd::dsp
