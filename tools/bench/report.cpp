#include "tools/bench/report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <utility>

namespace chirpd::bench {

Report::Report(const ChirpWorkload& workload, dsp::Backend backend,
               const std::vector<Result>& results)
    : bins_(workload.bins()),
      trials_(workload.trials()),
      backend_(std::move(backend)),
      ours_(results.front()) {
  for (const Result& result : std::span(results).subspan(1)) {
    if (!baseline_ || result.cells_per_s > baseline_->cells_per_s) baseline_ = result;
  }
}

bool Report::correct() const {
  return ours_.score.perfect() && (!baseline_ || baseline_->score.perfect());
}

std::string Report::text() const {
  const auto row = [](const Result& result) {
    return fmt::format("  {:<30}{:>8.2f} Gcell/s   {} of {} signals, {} false\n", result.name,
                       result.cells_per_s / 1e9, result.score.found, result.score.sent,
                       result.score.strays);
  };
  std::string text = fmt::format("chirp: {} points, {} rates, on {} ({})\n{}", bins_, trials_,
                                 dsp::to_string(backend_.kind), backend_.hardware, row(ours_));
  if (!baseline_) return text;
  return text + row(*baseline_) +
         fmt::format("  {:<30}{:>8.2f}\n", "ratio", ours_.cells_per_s / baseline_->cells_per_s);
}

std::string Report::json() const {
  using Json = nlohmann::ordered_json;
  const auto object = [](const Result& result) {
    return Json{{"name", result.name},
                {"cells_per_s", result.cells_per_s},
                {"signals_sent", result.score.sent},
                {"signals_found", result.score.found},
                {"false_detections", result.score.strays}};
  };
  const Json line{{"workload", "chirp"},
                  {"fft_size", bins_},
                  {"rates", trials_},
                  {"backend", dsp::to_string(backend_.kind)},
                  {"hardware", backend_.hardware},
                  {"ours", object(ours_)},
                  {"baseline", baseline_ ? object(*baseline_) : Json()},
                  {"ratio", baseline_ ? Json(ours_.cells_per_s / baseline_->cells_per_s) : Json()}};
  return line.dump() + '\n';
}

}  // namespace chirpd::bench
