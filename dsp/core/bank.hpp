#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace chirpd::dsp {

inline constexpr std::int64_t kMaxTrials = std::int64_t{1} << 20;  ///< In one bank.

/// Trials from `min` to `max`. With no step, the plan picks one that loses at most 0.5 dB.
struct BankRange {
  double min = 0;
  double max = 0;
  std::optional<double> step;
  friend bool operator==(const BankRange&, const BankRange&) = default;
};
using Bank = std::variant<std::vector<double>, BankRange, std::vector<BankRange>>;

/// Any bank as a list of ranges, in which one value runs from itself to itself.
[[nodiscard]] std::vector<BankRange> ranges_of(const Bank& bank);

/// A bank's trials, ascending and distinct. A range with no step takes the multiples of
/// `automatic_step` that cover it, so a wider range keeps every trial of a narrower one.
/// Throws SettingError under the name `setting`.
[[nodiscard]] std::vector<double> expand_bank(const Bank& bank, double automatic_step,
                                              const std::string& setting);

}  // namespace chirpd::dsp
