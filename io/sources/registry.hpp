#pragma once

#include <span>

#include "io/sources/source.hpp"

namespace chirpd::io {

/// The first is the default, and the one that `listen` binds.
[[nodiscard]] std::span<const SourceKind> source_kinds();

/// The kind that the values' endpoint names.
[[nodiscard]] const SourceKind& source_kind(const dsp::Values& values);

/// Those of every kind.
[[nodiscard]] dsp::SettingList source_settings();

/// Fills in what the kind implies, and refuses what it cannot be asked. Throws dsp::SettingError.
void settle_source(dsp::Values& values);

/// Throws dsp::SettingError for a setting that is given, and that none of the kinds `in_use` has.
/// One above the sections may be meant for only some streams.
void check_source_settings(const dsp::Values& values, std::span<const SourceKind* const> in_use);

}  // namespace chirpd::io
