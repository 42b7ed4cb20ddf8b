#include "io/events/detection_note.hpp"

#include <fmt/core.h>

#include <cmath>

namespace chirpd::io {
namespace {

/// What a detection's estimate adds to its annotation.
struct EstimateNote {
  const char* label;
  std::string values;
  std::optional<dsp::Band> offsets{};
};

/// The box holds the sweep, and a bin more on each side.
EstimateNote note_estimate(const dsp::ChirpEstimate& chirp, double duration_s, double bin_hz) {
  const double half_hz = std::abs(chirp.rate_hz_s) * duration_s / 2 + bin_hz;
  return {"chirp",
          fmt::format("freq_hz={:.12g} chirp_rate_hz_s={:.6g}", chirp.freq_hz, chirp.rate_hz_s),
          dsp::Band{chirp.offset_hz - half_hz, chirp.offset_hz + half_hz}};
}

/// A pulse's bandwidth is not measured, so its annotation has no edges.
EstimateNote note_estimate(const dsp::PulseEstimate& pulse, double /*duration_s*/,
                           double /*bin_hz*/) {
  return {"pulse", fmt::format("freq_hz={:.12g}{}", pulse.freq_hz,
                               pulse.dm ? fmt::format(" dm={:.6g}", *pulse.dm) : "")};
}

EstimateNote note_estimate(const dsp::TargetEstimate& target, double /*duration_s*/,
                           double /*bin_hz*/) {
  return {"range-doppler", fmt::format("frame={} range_m={:.3f} velocity_m_s={:.3f}", target.frame,
                                       target.range_m, target.velocity_m_s)};
}

}  // namespace

DetectionNote note_of(std::string_view stream, const DetectionEvent& event, double bin_hz) {
  const dsp::Detection& detection = event.detection;
  const EstimateNote note = std::visit(
      [&](const auto& estimate) { return note_estimate(estimate, event.duration_s, bin_hz); },
      detection.estimate);
  return {detection.sample, detection.samples, note.offsets, note.label,
          fmt::format("stream={} snr_db={:.1f} {}", stream, detection.snr_db, note.values)};
}

}  // namespace chirpd::io
