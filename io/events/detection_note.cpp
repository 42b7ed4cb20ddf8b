#include "io/events/detection_note.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dsp/detectors/kind.hpp"

namespace chirpd::io {
namespace {

std::string noted_value(double value, dsp::Unit unit) {
  if (unit == dsp::Unit::count) return fmt::format("{:.0f}", value);
  if (unit == dsp::Unit::metres || unit == dsp::Unit::velocity) return fmt::format("{:.3f}", value);
  return fmt::format("{:.{}g}", value, unit == dsp::Unit::hertz ? 12 : 6);
}

}  // namespace

SigmfAnnotation note_of(std::string_view stream, const DetectionEvent& event, double bin_hz) {
  const dsp::Detection& found = event.detection;
  const dsp::DetectorKind& kind = dsp::kind_of(found.estimate);
  SigmfAnnotation note{found.sample,
                       found.samples,
                       {},
                       std::string(kind.name),
                       fmt::format("stream={} snr_db={:.1f}", stream, found.snr_db)};
  for (const dsp::Field& field : kind.fields) {
    const std::optional<double> value = field.read(found.estimate);
    if (value && !field.label.empty())
      note.comment += fmt::format(" {}={}", field.key, noted_value(*value, field.unit));
  }
  // Only a sweep has known edges. Its box holds a bin more on each side.
  const auto offset_hz = dsp::field_value(found.estimate, "offset_hz");
  const auto rate_hz_s = dsp::field_value(found.estimate, "chirp_rate_hz_s");
  if (offset_hz && rate_hz_s) {
    const double half_hz = std::abs(*rate_hz_s) * event.duration_s / 2 + bin_hz;
    note.band = {*offset_hz - half_hz, *offset_hz + half_hz};
  }
  return note;
}

dsp::Band place_band(dsp::Band offsets, const dsp::Input& searched, double center_hz,
                     double rate_hz) {
  const bool complex = searched.format.complex;
  if (searched.swap_iq && complex) offsets = {-offsets.high_hz, -offsets.low_hz};
  const auto place = [&](double offset_hz) {
    const double turns = std::clamp(offset_hz / searched.sample_rate_hz, complex ? -0.5 : 0.0, 0.5);
    return center_hz + turns * rate_hz;
  };
  return {place(offsets.low_hz), place(offsets.high_hz)};
}

}  // namespace chirpd::io
