#include "tools/bench/scoreboard/round.hpp"

#include <utility>

#include "dsp/detectors/kind.hpp"

namespace chirpd::bench::scoreboard {
namespace {

std::vector<Event> events_of(const std::vector<dsp::Detection>& detections, const Case& of) {
  std::vector<Event> events;
  std::map<std::uint64_t, std::size_t> by_track;
  for (const dsp::Detection& each : detections) {
    const auto value = [&](std::string_view key) {
      return dsp::field_value(each.estimate, key).value_or(0);
    };
    const auto [found, is_new] = by_track.try_emplace(each.track, events.size());
    if (is_new) events.emplace_back();
    events[found->second].push_back({{each.sample, each.sample + each.samples},
                                     value(of.position_key),
                                     value("chirp_rate_hz_s") / of.search.input.sample_rate_hz,
                                     value(of.trial_key)});
  }
  return events;
}

}  // namespace

Player::Player(const Case& of, dsp::Backend backend) : case_(of), backend_(std::move(backend)) {}

Round Player::play(synth::Fault::Kind kind, int seed) {
  std::vector<int> words(case_.name.begin(), case_.name.end());
  words.insert(words.end(), {static_cast<int>(kind), seed});
  std::seed_seq seeds(words.begin(), words.end());
  std::mt19937_64 random(seeds);

  const synth::Fault fault(kind, case_.samples, random);
  dsp::Search search = case_.search;
  search.input.channels = fault.channels();
  const WholeSearch& detector =
      searches_.try_emplace(fault.channels(), search, backend_).first->second;
  Stage stage(search.input, detector.plan(), case_.spacing, fault, random);
  case_.fill(stage);
  fault.apply(stage.samples);
  auto events = events_of(detector(std::as_bytes(std::span(stage.samples))), case_);
  Verdict verdict = judge(stage.truth, events);
  return {case_,
          kind,
          seed,
          search,
          std::move(stage.samples),
          std::move(stage.truth),
          std::move(events),
          std::move(verdict)};
}

}  // namespace chirpd::bench::scoreboard
