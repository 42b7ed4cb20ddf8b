#include "tools/bench/report.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>
#include <span>
#include <utility>

namespace chirpd::bench {

Report::Report(std::string_view workload, const Benchmark& benchmark, dsp::Backend backend,
               const std::vector<Result>& results)
    : workload_(workload),
      benchmark_(benchmark),
      backend_(std::move(backend)),
      ours_(results.front()) {
  for (const Result& result : std::span(results).subspan(1)) {
    if (!baseline_ || result.per_s > baseline_->per_s) baseline_ = result;
  }
}

bool Report::correct() const {
  return ours_.score.perfect() && (!baseline_ || baseline_->score.perfect());
}

std::string Report::text() const {
  const auto row = [&](const std::string& name, double per_s, const std::string& remark) {
    return fmt::format("  {:<30}{:>8.2f} {}   {}\n", name, per_s / benchmark_.unit.scale,
                       benchmark_.unit.label, remark);
  };
  const auto measured = [&](const Result& result) {
    std::string remark = fmt::format("{} of {} signals, {} false", result.score.found,
                                     result.score.sent, result.score.strays);
    if (result.score.sent == 0 && result.score.perfect()) remark = "with nothing to find";
    if (const auto count = result.score.unchecked)
      remark = fmt::format("{} detections, not checked", *count);
    for (const auto& [key, value] : result.notes) remark += fmt::format(", {} {:.4g}", key, value);
    return row(result.name, result.per_s, remark);
  };
  const auto ratio = [&](double per_s) {
    return fmt::format("  {:<30}{:>8.2f}\n", "ratio", ours_.per_s / per_s);
  };
  std::string text = fmt::format("{}: {}, on {} ({})\n{}", workload_, benchmark_.shape,
                                 dsp::to_string(backend_.kind), backend_.hardware, measured(ours_));
  if (baseline_) text += measured(*baseline_) + ratio(baseline_->per_s);
  if (const auto& quote = benchmark_.quote) {
    text += row(quote->name, quote->per_s, "quoted, not run here") + ratio(quote->per_s);
  }
  return text;
}

std::string Report::json() const {
  using Json = nlohmann::ordered_json;
  const auto object = [&](const Result& result) {
    Json json{{"name", result.name},
              {benchmark_.unit.key, result.per_s},
              {"signals_sent", result.score.sent},
              {"signals_found", result.score.found},
              {"false_detections", result.score.strays}};
    if (result.score.unchecked) json["unchecked_detections"] = *result.score.unchecked;
    for (const auto& [key, value] : result.notes) json[key] = value;
    return json;
  };
  Json line{{"workload", workload_}};
  for (const auto& [key, size] : benchmark_.sizes) line[key] = size;
  line["backend"] = dsp::to_string(backend_.kind);
  line["hardware"] = backend_.hardware;
  line["ours"] = object(ours_);
  line["baseline"] = baseline_ ? object(*baseline_) : Json();
  line["ratio"] = baseline_ ? Json(ours_.per_s / baseline_->per_s) : Json();
  if (const auto& quote = benchmark_.quote) {
    line["quoted"] = {{"name", quote->name},
                      {benchmark_.unit.key, quote->per_s},
                      {"ratio", ours_.per_s / quote->per_s}};
  }
  return line.dump() + '\n';
}

}  // namespace chirpd::bench
