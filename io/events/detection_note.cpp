#include "io/events/detection_note.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "dsp/detectors/kind.hpp"
#include "io/events/event_json.hpp"

namespace chirpd::io {
namespace {

std::string noted_value(double value, dsp::Unit unit) {
  if (unit == dsp::Unit::count) return fmt::format("{:.0f}", value);
  if (unit == dsp::Unit::metres || unit == dsp::Unit::velocity) return fmt::format("{:.3f}", value);
  return fmt::format("{:.{}g}", value, unit == dsp::Unit::hertz ? 12 : 6);
}

}  // namespace

std::optional<dsp::Band> edges_of(const dsp::Estimate& estimate) {
  const auto hz = [&](std::string_view key) { return dsp::field_value(estimate, key); };
  if (!hz("low_hz") || !hz("high_hz")) return std::nullopt;
  const double center_hz = hz("freq_hz").value_or(0) - hz("offset_hz").value_or(0);
  return dsp::Band{*hz("low_hz") - center_hz, *hz("high_hz") - center_hz};
}

SigmfAnnotation note_of(std::string_view stream, const DetectionEvent& event, double bin_hz) {
  const dsp::Detection& found = event.detection;
  const dsp::DetectorKind& kind = dsp::kind_of(found.estimate);
  SigmfAnnotation note{found.sample, found.samples, edges_of(found.estimate),
                       std::string(kind.name),
                       fmt::format("stream={} snr_db={:.1f}", stream, found.snr_db)};
  for (const dsp::Field& field : kind.fields) {
    const std::optional<double> value = field.read(found.estimate);
    if (value && !field.label.empty())
      note.comment += fmt::format(" {}={}", field.key, noted_value(*value, field.unit));
  }
  // A pulse has no known edges. A sweep's box holds a bin more on each side.
  const auto offset_hz = dsp::field_value(found.estimate, "offset_hz");
  const auto rate_hz_s = dsp::field_value(found.estimate, "chirp_rate_hz_s");
  if (offset_hz && rate_hz_s) {
    const double half_hz = std::abs(*rate_hz_s) * event.duration_s / 2 + bin_hz;
    note.band = {*offset_hz - half_hz, *offset_hz + half_hz};
  }
  return note;
}

SigmfAnnotation note_of(std::string_view stream, const GroupEvent& event) {
  const dsp::Group& group = event.group;
  SigmfAnnotation note{group.sample,
                       group.samples,
                       {},
                       std::string(type_name(group)),
                       fmt::format("stream={} ", stream)};
  if (const auto* train = std::get_if<dsp::Train>(&group.facts)) {
    note.comment += fmt::format(
        "snr_db={:.1f} freq_hz={:.12g} count={} intervals_s={:.6g} width_s={:.6g}", train->snr_db,
        train->freq_hz, train->count, fmt::join(train->intervals_s, ","), train->width_s);
  } else if (const auto* object = std::get_if<dsp::Object>(&group.facts)) {
    note.samples += std::exchange(note.sample, object->first_sample) - object->first_sample;
    note.comment += fmt::format("object={} range_m={:.3f} velocity_m_s={:.3f}", group.name,
                                object->range_m, object->velocity_m_s);
  } else {
    const auto& packet = std::get<dsp::Packet>(group.facts);
    note.comment +=
        fmt::format("snr_db={:.1f} freq_hz={:.12g} spreading_factor={} bandwidth_hz={:.12g}",
                    packet.snr_db, packet.freq_hz, packet.spreading_factor, packet.bandwidth_hz);
    note.band = {packet.offset_hz - packet.bandwidth_hz / 2,
                 packet.offset_hz + packet.bandwidth_hz / 2};
  }
  return note;
}

dsp::Band place_band(dsp::Band offsets, const dsp::Input& searched, double center_hz,
                     double rate_hz) {
  const bool complex = searched.format.complex;
  if (searched.swap_iq != searched.lower_sideband) offsets = {-offsets.high_hz, -offsets.low_hz};
  const auto place = [&](double offset_hz) {
    const double turns = std::clamp(offset_hz / searched.sample_rate_hz, complex ? -0.5 : 0.0, 0.5);
    return center_hz + turns * rate_hz;
  };
  return {place(offsets.low_hz), place(offsets.high_hz)};
}

}  // namespace chirpd::io
