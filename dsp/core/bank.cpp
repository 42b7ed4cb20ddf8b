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

std::vector<BankRange> ranges_of(const Bank& bank) {
  if (const auto* range = std::get_if<BankRange>(&bank)) return {*range};
  if (const auto* ranges = std::get_if<std::vector<BankRange>>(&bank)) return *ranges;
  std::vector<BankRange> ranges;
  for (const double value : std::get<std::vector<double>>(bank))
    ranges.push_back({value, value, std::nullopt});
  return ranges;
}

std::vector<double> expand_bank(const Bank& bank, double automatic_step,
                                const std::string& setting) {
  std::vector<double> trials;
  for (const BankRange& range : ranges_of(bank)) {
    if (!std::isfinite(range.min) || !std::isfinite(range.max))
      throw SettingError(setting, "holds a value that is not a finite number");
    const std::vector<double> more = expand_range(range, automatic_step, setting);
    check_count(static_cast<double>(trials.size() + more.size()), setting);
    trials.insert(trials.end(), more.begin(), more.end());
  }
  check_count(static_cast<double>(trials.size()), setting);
  std::sort(trials.begin(), trials.end());
  trials.erase(std::unique(trials.begin(), trials.end()), trials.end());
  return trials;
}

}  // namespace chirpd::dsp
