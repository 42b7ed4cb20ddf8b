#include "tools/chirpctl/output/event_csv.hpp"

#include <fmt/core.h>

#include <cctype>

namespace chirpd::chirpctl {
namespace {

/// A spreadsheet reads `-a` as a formula and `007` as a number, unless an apostrophe comes first.
std::string text_cell(std::string_view text) {
  const bool plain = !text.empty() && std::isalpha(static_cast<unsigned char>(text[0])) != 0;
  std::string cell = plain ? "\"" : "\"'";
  for (const char c : text) cell.append(c == '"' ? 2 : 1, c);
  return cell + '"';
}

struct Cells {
  const char* detector;
  std::string last_seven;
};

// A spreadsheet keeps 15 digits.
Cells cells_of(const dsp::ChirpEstimate& chirp) {
  return {"chirp", fmt::format("{:.15g},{:.15g},{:.15g},,,,", chirp.freq_hz, chirp.offset_hz,
                               chirp.rate_hz_s)};
}

Cells cells_of(const dsp::PulseEstimate& pulse) {
  return {"pulse", fmt::format("{:.15g},{:.15g},,{},,,", pulse.freq_hz, pulse.offset_hz,
                               pulse.dm ? fmt::format("{:.15g}", *pulse.dm) : "")};
}

Cells cells_of(const dsp::TargetEstimate& target) {
  return {"range-doppler",
          fmt::format(",,,,{},{:.15g},{:.15g}", target.frame, target.range_m, target.velocity_m_s)};
}

}  // namespace

std::string csv_row(const io::Event& event) {
  const auto* report = std::get_if<io::DetectionEvent>(&event.body);
  if (report == nullptr) return "";
  const dsp::Detection& found = report->detection;
  const Cells cells = std::visit([](const auto& kind) { return cells_of(kind); }, found.estimate);
  return fmt::format("{},{},{},{},{},{},{},{},{:.15g},{:.2f},{:.2f},{:.2f},{}\r\n",
                     text_cell(event.stream), event.segment, cells.detector, found.track,
                     found.final, report->time ? io::to_string(*report->time) : "", found.sample,
                     found.samples, report->duration_s, found.snr_db, found.sigma, found.power_dbfs,
                     cells.last_seven);
}

}  // namespace chirpd::chirpctl
