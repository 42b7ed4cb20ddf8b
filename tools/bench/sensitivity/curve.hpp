#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dsp/core/backend.hpp"
#include "tools/bench/sensitivity/cases.hpp"

namespace chirpd::bench {

/// Probability of detection against SNR.
struct Curve {
  struct Point {
    double snr_db = 0;
    int found = 0;
  };

  int signals = 0;            ///< Sent at each point.
  std::vector<Point> points;  ///< By rising SNR.
  int strays = 0;  ///< Detections where there is no signal, at the point that has the most.

  [[nodiscard]] double probability(const Point& point) const { return 1.0 * point.found / signals; }

  /// Where the curve last rises through `wanted`; empty if that is not between two of its points.
  [[nodiscard]] std::optional<double> snr_db_for(double wanted) const;
};

/// Every point has the same noise and signals, at another amplitude. A signal is found if a
/// detection touches its span. Throws as dsp::make_detector does.
[[nodiscard]] Curve measure_curve(const SensitivityCase& trial, const dsp::Backend& backend,
                                  int signals, std::uint64_t seed);

inline constexpr std::string_view kSensitivityTerms =
    "  SNR    A signal's energy over the noise power in one sample.\n"
    "  ideal  A detector that knows the signal's shape, DM, start and width, but not\n"
    "         its phase. Its one cell has the same pfa as each of chirpd's.";

/// The measured curve beside the ideal one, and the loss where each finds 50% and 90%.
[[nodiscard]] std::string curve_text(const SensitivityCase& trial, const dsp::Backend& backend,
                                     const Curve& curve);

/// The same in one line.
[[nodiscard]] std::string curve_json(const SensitivityCase& trial, const dsp::Backend& backend,
                                     const Curve& curve);

}  // namespace chirpd::bench
