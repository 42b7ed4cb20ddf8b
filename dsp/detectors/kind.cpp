#include "dsp/detectors/kind.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "dsp/core/settings/text.hpp"

namespace chirpd::dsp {
namespace {

template <class... Searches>
std::vector<DetectorKind> kinds_of(const std::variant<Searches...>& /*searches*/) {
  std::vector<DetectorKind> kinds{Searches::kind()...};
  for (DetectorKind& kind : kinds) {
    kind.settings = under(Topic::detector, Scope::stream, std::move(kind.settings));
    for (Setting& setting : kind.settings) setting.detectors = {kind.name};
  }
  return kinds;
}

}  // namespace

const Field* DetectorKind::find_field(std::string_view key) const {
  const auto found = std::ranges::find(fields, key, &Field::key);
  return found == fields.end() ? nullptr : &*found;
}

std::span<const DetectorKind> detector_kinds() {
  static const std::vector<DetectorKind> kinds = kinds_of(DetectorSearch{});
  return kinds;
}

const DetectorKind* find_detector(std::string_view name) {
  const auto found = std::ranges::find(detector_kinds(), name, &DetectorKind::name);
  return found == detector_kinds().end() ? nullptr : &*found;
}

std::optional<double> field_value(const Estimate& estimate, std::string_view key) {
  const Field* found = kind_of(estimate).find_field(key);
  return found != nullptr ? found->read(estimate) : std::nullopt;
}

std::string roughly(double value, Unit unit) {
  if (value == 0 || !std::isfinite(value)) return fmt::to_string(value);
  const double step = std::pow(10.0, std::floor(std::log10(std::abs(value))) - 2);
  return format_quantity(std::round(value / step) * step, unit);
}

std::string describe_bank(const Plan& plan, Unit unit) {
  const std::string low = roughly(plan.trial_min, unit);
  if (plan.trials == 1) return "1, at " + low;
  return fmt::format("{}, from {} to {}", plan.trials, low, roughly(plan.trial_max, unit));
}

std::string describe_excess(const Plan& plan, double excess) {
  const auto fitting = static_cast<std::int64_t>(static_cast<double>(plan.trials) / excess);
  return fmt::format(
      "it has {} trials, and {}", plan.trials,
      fitting > 1 ? fmt::format("about {} would fit", fitting) : "even one may be too many");
}

std::string describe_waveform(const Waveform& waveform) {
  if (const auto* lfm = std::get_if<Lfm>(&waveform)) {
    return fmt::format("a sweep of {} in {}", format_quantity(lfm->bandwidth_hz, Unit::hertz),
                       format_quantity(lfm->duration_s, Unit::seconds));
  }
  return printable(std::get<RecordedWaveform>(waveform).name);
}

}  // namespace chirpd::dsp
