#pragma once

#include <array>
#include <cstddef>
#include <string_view>

#include "dsp/core/search.hpp"

// The words for a search's choices, as settings take them and as describe() writes them.
namespace chirpd::config {

inline constexpr std::string_view kChirp = "chirp";
inline constexpr std::string_view kPulse = "pulse";
inline constexpr std::string_view kRangeDoppler = "range-doppler";

/// In the order of the enumerators.
template <class Enum>
inline constexpr auto kNames = nullptr;
template <>
inline constexpr auto kNames<dsp::Window> =
    std::to_array<std::string_view>({"hann", "rect", "blackman-harris"});
template <>
inline constexpr auto kNames<dsp::Cfar> = std::to_array<std::string_view>({"ca", "go", "so", "os"});
template <>
inline constexpr auto kNames<dsp::Clutter> =
    std::to_array<std::string_view>({"none", "mean", "mti2", "mti3"});
template <>
inline constexpr auto kNames<dsp::PulseLayout> =
    std::to_array<std::string_view>({"interleaved", "planar", "dca1000-2lane", "dca1000-4lane"});

template <class Enum>
[[nodiscard]] constexpr std::string_view name_of(Enum choice) {
  return kNames<Enum>.at(static_cast<std::size_t>(choice));
}

[[nodiscard]] constexpr std::string_view name_of(const dsp::DetectorSearch& search) {
  return std::array{kChirp, kPulse, kRangeDoppler}.at(search.index());
}

}  // namespace chirpd::config
