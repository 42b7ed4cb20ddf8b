#include "tools/bench/scoreboard/stage.hpp"

#include <algorithm>
#include <cmath>

#include "tools/synth/modulations.hpp"

namespace chirpd::bench::scoreboard {

using FaultKind = synth::Fault::Kind;

Stage::Stage(const dsp::Input& its_input, const dsp::Plan& its_plan, const Spacing& spacing,
             const synth::Fault& its_fault, std::mt19937_64& its_random)
    : input(its_input),
      plan(its_plan),
      fault(its_fault),
      random(its_random),
      samples(fault.make_noise(random)),
      truth{.slack = spacing.slack, .click_slack = spacing.click_slack},
      spacing_(spacing) {
  for (const Interval& each : fault.intervals())
    truth.instants.insert(truth.instants.end(), {each.begin, each.end});
  if (fault.kind() == FaultKind::loud) truth.loud = fault.intervals().front();
}

double Stage::draw_margin_db() { return synth::uniform(random, 6, 30); }

bool Stage::hears(Interval span) const {
  return std::ranges::none_of(fault.intervals(), [&](const Interval& each) {
    const auto near = [&](std::int64_t at) { return span.meets({at, at}, spacing_.samples); };
    if (fault.kind() == FaultKind::loud) return near(each.begin) || near(each.end);
    if (fault.kind() != FaultKind::lost && fault.kind() != FaultKind::muted) return false;
    const bool bridged = spacing_.bridges_losses && span.size() >= 32 * each.size();
    return !bridged && span.meets(each, spacing_.slack);
  });
}

bool Stage::is_free(const Box& box) const {
  if (spacing_.frequency < 1 && std::abs(box.middle) < box.half + spacing_.frequency) return false;
  return hears(box.span) && std::ranges::none_of(taken_, [&](const Box& other) {
           return box.span.meets(other.span, spacing_.samples) &&
                  std::abs(box.middle - other.middle) < box.half + other.half + spacing_.frequency;
         });
}

void Stage::place(const Transmission& sent) {
  constexpr int kTries = 20;
  const std::int64_t length = std::ssize(sent.samples);
  const std::int64_t total = std::ssize(samples) / input.channels;
  const std::int64_t clear = total / 16;  // At each end, where noise alone shows what noise is.
  const double half = (sent.bandwidth + std::abs(sent.sweep)) / 2;
  const double room = std::max(0.0, 0.95 * fault.band_edge() - half);
  for (int attempt = 0; attempt < kTries; ++attempt) {
    const auto start = clear + static_cast<std::int64_t>(random() % (total - 2 * clear - length));
    const Box box{{start, start + length}, synth::uniform(random, -room, room), half};
    if (!is_free(box)) continue;
    taken_.push_back(box);
    if (fault.kind() == FaultKind::mirror) taken_.push_back({box.span, -box.middle, half});

    const double margin_db = draw_margin_db();
    // A search over the whole band has fewer independent samples behind a channel filter.
    const double narrowing = spacing_.frequency < 1 ? 1 : 2 * fault.band_edge();
    const double power = sent.threshold_power * fault.noise_rise(box.span) / narrowing;
    synth::mix_into(samples, input.channels, start, sent.samples,
                    power * std::pow(10, margin_db / 10), box.middle);
    const double rate_hz = input.sample_rate_hz;
    for (const Interval& part :
         sent.parts.empty() ? std::vector{Interval{0, length}} : sent.parts) {
      const Locus locus{{start + part.begin, start + part.end},
                        box.middle * rate_hz,
                        sent.sweep * rate_hz / static_cast<double>(part.size()),
                        sent.trial};
      truth.signals.push_back({sent.kind, locus, (sent.bandwidth / 2 + spacing_.reach) * rate_hz,
                               sent.trial_reach, margin_db, sent.intruder});
    }
    return;
  }
}

}  // namespace chirpd::bench::scoreboard
