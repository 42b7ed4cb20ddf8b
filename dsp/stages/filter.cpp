#include "dsp/stages/filter.hpp"

#include <cmath>

#include "dsp/detectors/kind.hpp"

namespace chirpd::dsp {

bool passes_filter(const Reporting& wanted, const Detection& report, double duration_s) {
  constexpr double kRounding = 1e-9;  // A track that is exactly as long as a limit passes.
  if (duration_s < wanted.min_duration_s.value_or(0) * (1 - kRounding)) return false;
  // Only the end of a track shows that it is short enough.
  if (wanted.max_duration_s &&
      (!report.final || duration_s > *wanted.max_duration_s * (1 + kRounding))) {
    return false;
  }
  if (wanted.min_bandwidth_hz || wanted.max_bandwidth_hz) {
    const std::optional<double> hz = field_value(report.estimate, "bandwidth_hz");
    if (hz &&
        (*hz < wanted.min_bandwidth_hz.value_or(0) || *hz > wanted.max_bandwidth_hz.value_or(*hz)))
      return false;
  }
  if (!wanted.min_chirp_rate_hz_s) return true;
  const std::optional<double> rate_hz_s = field_value(report.estimate, "chirp_rate_hz_s");
  return !rate_hz_s || std::abs(*rate_hz_s) >= *wanted.min_chirp_rate_hz_s;
}

}  // namespace chirpd::dsp
