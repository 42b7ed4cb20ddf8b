#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "dsp/detectors/kind.hpp"

namespace chirpd::dsp {

/// The settings that make up a Search, those of every detector included. Two detectors may each
/// have one of the same name.
[[nodiscard]] const SettingList& search_settings();

[[nodiscard]] const DetectorKind& detector_of(const Values& values);

/// The search of samples that are as `facts` says; the values' own facts are not consulted. Throws
/// SettingError if the format or the sample rate is unknown.
[[nodiscard]] Search search_of(const Values& values, const SampleFacts& facts);

[[nodiscard]] Values values_of(const Search& search);

/// A search as settings' names and values, in text that reads back as the same search.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> describe(const Search& search);

/// Throws SettingError for a value that its setting would not have taken.
void check_bounds(const Search& search);

/// The settings that say where a search runs.
[[nodiscard]] SettingList backend_settings();

struct DeviceChoice {
  std::optional<int> device{};  ///< Empty for any GPU.
};

[[nodiscard]] BackendRequest backend_request(const Values& values);

}  // namespace chirpd::dsp
