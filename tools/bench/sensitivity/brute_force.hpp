#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "dsp/core/backend.hpp"

namespace chirpd::bench {

/// Pulses in power spectra, which the search in sub-bands and brute force both look for.
struct SubBandCase {
  double dm = 0;  ///< The pulses' lie within a tenth of it.
  int width = 0;  ///< In spectra.
};

inline constexpr auto kSubBandCases = std::to_array<SubBandCase>(
    {{300, 1}, {300, 3}, {300, 10}, {300, 32}, {1500, 1}, {1500, 3}, {1500, 10}, {1500, 32}});

/// Counts of pulses whose S/N is spread evenly in dB round the threshold.
struct SubBandScore {
  int sent = 0;
  int found = 0;
  int by_brute_force = 0;
  double smear = 0;  ///< In a channel, in spectra.

  /// How much stronger than brute force the search needs a pulse.
  [[nodiscard]] double loss_db() const;
};

/// Brute force knows the noise. It has every DM at full resolution, and boxcars of every power of
/// two at every spectrum. Throws as dsp::make_detector does.
[[nodiscard]] SubBandScore compare_with_brute_force(const SubBandCase& trial,
                                                    const dsp::Backend& backend, int signals,
                                                    std::uint64_t seed);

/// One line.
[[nodiscard]] std::string describe_score(const SubBandCase& trial, const SubBandScore& score,
                                         bool as_json);

}  // namespace chirpd::bench
