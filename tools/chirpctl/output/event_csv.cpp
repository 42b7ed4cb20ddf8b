#include "tools/chirpctl/output/event_csv.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <nlohmann/json.hpp>
#include <vector>

#include "dsp/detectors/kind.hpp"
#include "io/events/event_json.hpp"

namespace chirpd::chirpctl {
namespace {

/// A spreadsheet reads `-a` as a formula and `007` as a number, unless an apostrophe comes first.
std::string text_cell(std::string_view text) {
  const bool plain = !text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0;
  std::string cell = plain ? "\"" : "\"'";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

/// Those that only groups have. A group takes its other columns from a detection's.
constexpr auto kGroupKeys = std::to_array<std::string_view>(
    {"count", "period_s", "jitter_s", "width_s", "intervals_s", "spreading_factor", "symbols",
     "points", "vx_m_s", "vy_m_s", "vz_m_s", "length_m", "width_m", "height_m", "axis_deg"});

/// The fields of every detector, each once, and the groups' keys.
const std::vector<std::string_view>& field_keys() {
  static const auto keys = [] {
    std::vector<std::string_view> all{"freq_hz"};
    const auto add_fields = [&](bool last) {
      for (const dsp::DetectorKind& kind : dsp::detector_kinds()) {
        for (const dsp::Field& field : kind.fields) {
          if (field.last_in_csv == last && std::ranges::count(all, field.key) == 0)
            all.push_back(field.key);
        }
      }
    };
    add_fields(false);
    all.insert(all.end(), kGroupKeys.begin(), kGroupKeys.end());
    add_fields(true);
    return all;
  }();
  return keys;
}

std::string group_row(const io::Event& event) {
  const auto json = io::to_object(event);
  const auto cell = [&](std::string_view key) -> std::string {
    const auto value = json.find(key);
    if (value == json.end() || value->is_null()) return "";
    if (value->is_array())
      return fmt::format("{:.9g}", fmt::join(value->get<std::vector<double>>(), " "));
    if (value->is_number_float())
      return key == "snr_db" ? fmt::format("{:.2f}", value->get<double>())
                             : fmt::format("{:.15g}", value->get<double>());
    return value->is_string() ? value->get<std::string>() : value->dump();
  };
  const std::string_view type = io::type_name(event);
  std::string row =
      fmt::format("{},{},{},{}", text_cell(event.stream), event.segment, type, cell(type));
  for (const char* key :
       {"final", "time", "sample", "samples", "duration_s", "snr_db", "sigma", "power_dbfs"})
    row += ',' + cell(key);
  for (const std::string_view key : field_keys()) row += ',' + cell(key);
  return row + "\r\n";
}

}  // namespace

std::string csv_header() {
  return fmt::format(
      "stream,segment,detector,track,final,time,sample,samples,duration_s,snr_db,sigma,power_dbfs,{"
      "}\r\n",
      fmt::join(field_keys(), ","));
}

std::string csv_row(const io::Event& event) {
  if (std::holds_alternative<io::GroupEvent>(event.body)) return group_row(event);
  const auto* report = std::get_if<io::DetectionEvent>(&event.body);
  if (report == nullptr) return "";
  const dsp::Detection& found = report->detection;
  std::string fields;
  for (const std::string_view key : field_keys()) {
    const dsp::Field* field = dsp::kind_of(found.estimate).find_field(key);
    const std::optional<double> value =
        field != nullptr ? field->read(found.estimate) : std::nullopt;
    fields += ',';
    if (!value) continue;
    // A spreadsheet keeps 15 digits.
    fields += field->unit == dsp::Unit::flag       ? dsp::format_quantity(*value, field->unit)
              : field->unit == dsp::Unit::decibels ? fmt::format("{:.2f}", *value)
                                                   : fmt::format("{:.15g}", *value);
  }
  return fmt::format("{},{},{},{},{},{},{},{},{:.15g},{:.2f},{:.2f},{:.2f}{}\r\n",
                     text_cell(event.stream), event.segment, dsp::kind_of(found.estimate).name,
                     found.track, found.final, report->time ? io::to_string(*report->time) : "",
                     found.sample, found.samples, report->duration_s, found.snr_db, found.sigma,
                     found.power_dbfs, fields);
}

}  // namespace chirpd::chirpctl
