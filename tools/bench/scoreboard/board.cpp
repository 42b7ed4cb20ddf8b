#include "tools/bench/scoreboard/board.hpp"

#include <fmt/format.h>

#include <cmath>
#include <nlohmann/json.hpp>

namespace chirpd::bench::scoreboard {
namespace {

using Json = nlohmann::ordered_json;

constexpr auto kOutcomes = std::to_array<const char*>(
    {"once", "misfit", "split", "merged", "missed", "invented", "click"});

std::size_t index_of(Outcome outcome) { return static_cast<std::size_t>(outcome); }

std::string row(const std::string& name, const Tally& tally) {
  const auto percent = [&](Outcome outcome, int of) {
    if (of == 0) return std::string("-");
    return fmt::format("{:.1f}", 100.0 * tally.counts.at(index_of(outcome)) / of);
  };
  return fmt::format("{:<16}{:>8}{:>7}{:>9}{:>8}{:>11}\n", name, tally.signals, tally.events,
                     fmt::join(tally.counts, ""), percent(Outcome::once, tally.signals),
                     percent(Outcome::invented, tally.events));
}

Json object_of(const Tally& tally) {
  Json json{{"signals", tally.signals}, {"events", tally.events}};
  for (std::size_t i = 0; i < kOutcomes.size(); ++i) json[kOutcomes.at(i)] = tally.counts.at(i);
  return json;
}

Json object_of(const Locus& locus, const Case& of) {
  const auto rounded = [](double value) { return std::round(100 * value) / 100; };
  Json json{{"sample", locus.span.begin}, {"samples", locus.span.size()}};
  json[std::string(of.position_key)] = rounded(locus.position);
  if (locus.slope != 0)
    json["chirp_rate_hz_s"] = std::round(locus.slope * of.search.input.sample_rate_hz);
  if (!of.trial_key.empty()) json[std::string(of.trial_key)] = rounded(locus.trial);
  return json;
}

}  // namespace

void Board::add(const Round& round) {
  Tally& fault = by_fault_[round.fault_name()];
  for (std::size_t s = 0; s < round.truth.signals.size(); ++s) {
    const Outcome outcome = round.verdict.signals[s].outcome;
    if (outcome == Outcome::unjudged) continue;
    for (Tally* tally : {&all_, &fault, &by_kind_[round.truth.signals[s].kind]}) {
      ++tally->signals;
      ++tally->counts.at(index_of(outcome));
    }
  }
  for (const Outcome outcome : round.verdict.events) {
    for (Tally* tally : {&all_, &fault}) {
      ++tally->events;
      if (outcome != Outcome::unjudged) ++tally->counts.at(index_of(outcome));
    }
  }
}

std::string Board::heading() {
  return fmt::format("{:<16}{:>8}{:>7}{:>9}{:>8}{:>11}\n", "", "signals", "events",
                     fmt::join(kOutcomes, ""), "once %", "invented %");
}

std::string Board::text(bool in_detail) const {
  std::string lines = row(std::string(name_), all_);
  if (!in_detail) return lines;
  for (const auto* group : {&by_kind_, &by_fault_}) {
    for (const auto& [name, tally] : *group) lines += row(fmt::format("  {}", name), tally);
    lines += '\n';
  }
  return lines;
}

std::string Board::json(const dsp::Backend& backend, int seeds) const {
  Json line{{"case", name_}, {"backend", dsp::to_string(backend.kind)}, {"seeds", seeds}};
  line.update(object_of(all_));
  for (const auto& [name, tally] : by_kind_) line["by_kind"][std::string(name)] = object_of(tally);
  for (const auto& [name, tally] : by_fault_)
    line["by_fault"][std::string(name)] = object_of(tally);
  return line.dump() + '\n';
}

std::string failures(const Round& round, bool as_json) {
  std::string lines;
  const auto list = [&](Outcome outcome, const Json& truth, const std::vector<std::size_t>& which) {
    const char* name = kOutcomes.at(index_of(outcome));
    Json reports = Json::array();
    for (const std::size_t e : which) {
      for (const Locus& report : round.events[e]) reports.push_back(object_of(report, round.of));
    }
    if (as_json) {
      const Json line{{"case", round.of.name}, {"fault", round.fault_name()},
                      {"seed", round.seed},    {"outcome", name},
                      {"truth", truth},        {"events", reports}};
      lines += line.dump() + '\n';
      return;
    }
    lines += fmt::format("{} --fault {} --seed {}: {}\n", round.of.name, round.fault_name(),
                         round.seed, name);
    if (!truth.is_null()) lines += fmt::format("  truth {}\n", truth.dump());
    for (const Json& report : reports) lines += fmt::format("  event {}\n", report.dump());
  };
  for (std::size_t s = 0; s < round.truth.signals.size(); ++s) {
    const auto& [outcome, events] = round.verdict.signals[s];
    if (outcome == Outcome::once || outcome == Outcome::unjudged) continue;
    const Sent& sent = round.truth.signals[s];
    Json truth{{"kind", sent.kind}, {"margin_db", std::round(10 * sent.margin_db) / 10}};
    truth.update(object_of(sent.locus, round.of));
    list(outcome, truth, events);
  }
  for (std::size_t e = 0; e < round.events.size(); ++e) {
    if (round.verdict.events[e] == Outcome::invented) list(Outcome::invented, {}, {e});
  }
  return lines;
}

}  // namespace chirpd::bench::scoreboard
