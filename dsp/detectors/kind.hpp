#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/setting.hpp"
#include "dsp/detector.hpp"

namespace chirpd::dsp {

/// One of the values that a detector adds to its detections. JSON, CSV, tables, annotations, plots
/// and the live page all follow from these. A plot places a detection by the keys `offset_hz`,
/// `chirp_rate_hz_s` and `dm`, and the page by `freq_hz` too.
struct Field {
  std::string_view key;
  std::string_view label;   ///< For people. A field with none is left out of tables and captions.
  Unit unit = Unit::ratio;  ///< A count is written as a whole number.
  std::function<std::optional<double>(const Estimate&)> read;
  bool last_in_csv =
      false;  ///< Its column follows the groups', so that the others keep their places.
};

template <class Own, class T>
[[nodiscard]] Field field(std::string_view key, std::string_view label, Unit unit, T Own::*member) {
  return {key, label, unit, [member](const Estimate& estimate) -> std::optional<double> {
            if constexpr (std::is_integral_v<T>) {
              return static_cast<double>(std::get<Own>(estimate).*member);
            } else {
              return std::get<Own>(estimate).*member;
            }
          }};
}

/// What a plan means, in words.
struct PlanNotes {
  std::string summary;                                      ///< For one line of `scan`.
  std::vector<std::pair<std::string, std::string>> rows{};  ///< For `--check`: names and texts.
};

/// A detector's row of the registry. The functions get only searches of this kind. Those that are
/// null at first are optional.
struct DetectorKind {
  std::string_view name;
  std::string_view title;       ///< Of its settings.
  std::string_view finds;       ///< Such as `tones and sweeps`.
  std::string_view noun;        ///< What one detection is.
  std::string_view span_label;  ///< What its length is called; empty if that says nothing.
  SettingList settings;
  std::vector<Field> fields;

  /// As plan_search and make_detector, for a search whose settings are each within bounds.
  Plan (*plan)(const Search&, const Backend&);
  std::unique_ptr<Detector> (*make)(const Search&, const Backend&, std::uint64_t first_track);

  PlanNotes (*describe)(const Search&, const Plan&);

  /// The setting that most decides a search's memory.
  const char* (*cause_of_memory)(const Search&) = nullptr;

  /// Ways to do `excess` times less work, other than fewer samples.
  std::vector<std::string> (*savings)(const Search&, const Plan&, double excess) = nullptr;

  /// The settings that have no default and are not given, in words. Empty if there are none.
  std::string (*lacking)(const Values&) = nullptr;

  /// For a detector whose frames the sender sets.
  Cadence (*cadence)(const Values&) = nullptr;

  /// Whether it searches power spectra as well as voltages.
  bool takes_spectra = false;

  [[nodiscard]] const Field* find_field(std::string_view key) const;
};

/// In the order of DetectorSearch.
[[nodiscard]] std::span<const DetectorKind> detector_kinds();

/// Null if there is none of this name.
[[nodiscard]] const DetectorKind* find_detector(std::string_view name);

[[nodiscard]] inline const DetectorKind& kind_of(const DetectorSearch& search) {
  return detector_kinds()[search.index()];
}

[[nodiscard]] inline const DetectorKind& kind_of(const Estimate& estimate) {
  return detector_kinds()[estimate.index()];
}

/// Empty if the detector has no such field, or has not measured it.
[[nodiscard]] std::optional<double> field_value(const Estimate& estimate, std::string_view key);

// For PlanNotes.

/// To three figures.
[[nodiscard]] std::string roughly(double value, Unit unit);

/// Such as `257, from -1 MHz/s to 1 MHz/s`.
[[nodiscard]] std::string describe_bank(const Plan& plan, Unit unit);

/// Such as `it has 257 trials, and about 40 would fit`.
[[nodiscard]] std::string describe_excess(const Plan& plan, double excess);

[[nodiscard]] std::string describe_waveform(const Waveform& waveform);

}  // namespace chirpd::dsp
