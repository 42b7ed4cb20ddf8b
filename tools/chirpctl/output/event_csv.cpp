#include "tools/chirpctl/output/event_csv.hpp"
#include "dsp/detectors/kind.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <vector>

namespace chirpd::chirpctl {
namespace {

/// A spreadsheet reads `-a` as a formula and `007` as a number, unless an apostrophe comes first.
std::string text_cell(std::string_view text) {
  const bool plain = !text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0;
  std::string cell = plain ? "\"" : "\"'";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

/// The fields of every detector, each once.
const std::vector<std::string_view>& field_keys() {
  static const auto keys = [] {
    std::vector<std::string_view> all{"freq_hz"};
    for (const dsp::DetectorKind& kind : dsp::detector_kinds()) {
      for (const dsp::Field& field : kind.fields) {
        if (std::ranges::count(all, field.key) == 0) all.push_back(field.key);
      }
    }
    return all;
  }();
  return keys;
}

}  // namespace

std::string csv_header() {
  return fmt::format(
      "stream,segment,detector,track,final,time,sample,samples,duration_s,snr_db,sigma,power_dbfs,{"
      "}\r\n",
      fmt::join(field_keys(), ","));
}

std::string csv_row(const io::Event& event) {
  const auto* report = std::get_if<io::DetectionEvent>(&event.body);
  if (report == nullptr) return "";
  const dsp::Detection& found = report->detection;
  std::string fields;
  for (const std::string_view key : field_keys()) {
    const std::optional<double> value = dsp::field_value(found.estimate, key);
    fields += value ? fmt::format(",{:.15g}", *value) : ",";  // A spreadsheet keeps 15 digits.
  }
  return fmt::format("{},{},{},{},{},{},{},{},{:.15g},{:.2f},{:.2f},{:.2f}{}\r\n",
                     text_cell(event.stream), event.segment, dsp::kind_of(found.estimate).name,
                     found.track, found.final, report->time ? io::to_string(*report->time) : "",
                     found.sample, found.samples, report->duration_s, found.snr_db, found.sigma,
                     found.power_dbfs, fields);
}

}  // namespace chirpd::chirpctl
