#include "tools/chirpctl/plot/captions.hpp"

#include <fmt/core.h>

#include <cctype>
#include <filesystem>
#include <utility>

#include "daemon/check/plan_report.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::chirpctl::plot {

using dsp::format_quantity;
using dsp::Unit;

std::string title_of(const Survey& survey) {
  const Request& request = survey.request;
  return dsp::printable(
      request.title.value_or(std::filesystem::path(request.recording).filename().string()));
}

std::string summary_of(const Survey& survey, const std::string& drawn) {
  const dsp::Input& input = survey.input();
  std::string text = fmt::format("{} at {}", dsp::to_string(input.format),
                                 format_quantity(input.sample_rate_hz, Unit::sample_rate));
  if (input.channels > 1) text += fmt::format(", {} channels", input.channels);
  if (survey.start_time) text += ", from " + io::to_string(*survey.start_time);
  text += "  ·  " + drawn;
  if (!survey.request.search) return text;
  text +=
      fmt::format("  ·  {} detection{} over a threshold of {}", survey.detection_count,
                  survey.detection_count == 1 ? "" : "s", daemon::describe_threshold(survey.plan));
  if (survey.detection_count > survey.detections.size())
    text += fmt::format(", of which the strongest {} are drawn", survey.detections.size());
  if (survey.suppressed > 0) text += fmt::format(", and {} past max-events", survey.suppressed);
  return text;
}

std::string title_of(const Survey& survey, const dsp::Detection& event) {
  if (survey.request.title) return title_of(survey);
  return fmt::format("{}: track {}", title_of(survey), event.track);
}

std::string summary_of(const Survey& survey, const dsp::Detection& event) {
  const dsp::DetectorKind& kind = dsp::kind_of(event.estimate);
  std::string text(kind.noun);
  text[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(text[0])));
  const char* mark = ":";
  for (const dsp::Field& field : kind.fields) {
    const std::optional<double> value = field.read(event.estimate);
    if (!value || field.label.empty()) continue;
    text += fmt::format("{} {} {}", std::exchange(mark, ","), field.label,
                        format_quantity(*value, field.unit, field.unit == Unit::hertz ? 7 : 5));
  }
  if (!kind.span_label.empty()) {
    text += fmt::format("  ·  {} long, from {}",
                        format_quantity(survey.seconds(event.samples), Unit::seconds, 3),
                        format_quantity(survey.seconds(event.sample), Unit::seconds, 7));
  }
  return fmt::format("{}  ·  SNR {:.1f} dB, {:.1f} σ  ·  {:.1f} dBFS", text, event.snr_db,
                     event.sigma, event.power_dbfs);
}

}  // namespace chirpd::chirpctl::plot
