#include "tools/bench/scoreboard/verdict.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::bench::scoreboard {
namespace {

/// The two lines are compared in the middle of the time that they share.
bool lies_on(const Locus& report, const Sent& signal, std::int64_t slack) {
  const Locus& sent = signal.locus;
  if (!report.span.meets(sent.span, slack)) return false;
  const std::int64_t begin = std::max(report.span.begin, sent.span.begin - slack);
  const std::int64_t end = std::min(report.span.end, sent.span.end + slack);
  const double middle = static_cast<double>(begin + end) / 2;
  return std::abs(report.position_at(middle) - sent.position_at(middle)) <= signal.reach &&
         std::abs(report.trial - sent.trial) <= signal.trial_reach;
}

bool ends_agree(Interval one, Interval other, std::int64_t slack) {
  return std::abs(one.begin - other.begin) <= slack && std::abs(one.end - other.end) <= slack;
}

}  // namespace

Interval span_of(const Event& event) {
  Interval whole = event.front().span;
  for (const Locus& report : event)
    whole = {std::min(whole.begin, report.span.begin), std::max(whole.end, report.span.end)};
  return whole;
}

Verdict judge(const Truth& truth, const std::vector<Event>& events) {
  Verdict verdict{std::vector<Verdict::OnSignal>(truth.signals.size()), {}};
  std::vector<int> signals_under(events.size());
  for (std::size_t e = 0; e < events.size(); ++e) {
    const Interval span = span_of(events[e]);
    const bool is_loud = truth.loud && ends_agree(span, *truth.loud, truth.click_slack);
    for (std::size_t s = 0; s < truth.signals.size() && !is_loud; ++s) {
      const auto on_it = [&](const Locus& each) {
        return lies_on(each, truth.signals[s], truth.slack);
      };
      if (std::ranges::none_of(events[e], on_it)) continue;
      verdict.signals[s].events.push_back(e);
      ++signals_under[e];
    }
    const bool clicks = is_loud || std::ranges::any_of(truth.instants, [&](std::int64_t at) {
                          return ends_agree(span, {at, at}, truth.click_slack);
                        });
    const Outcome alone = clicks ? Outcome::click : Outcome::invented;
    verdict.events.push_back(signals_under[e] > 0 ? Outcome::unjudged : alone);
  }
  for (std::size_t s = 0; s < truth.signals.size(); ++s) {
    const Sent& sent = truth.signals[s];
    auto& [outcome, own] = verdict.signals[s];
    if (own.empty()) {
      outcome = sent.intruder ? Outcome::unjudged : Outcome::missed;
    } else if (std::ranges::any_of(own, [&](std::size_t e) { return signals_under[e] > 1; })) {
      outcome = Outcome::merged;
    } else if (own.size() > 1) {
      outcome = Outcome::split;
    } else {
      const bool fits = sent.intruder || ends_agree(span_of(events[own[0]]), sent.locus.span,
                                                    truth.slack + sent.locus.span.size() / 4);
      outcome = fits ? Outcome::once : Outcome::misfit;
    }
  }
  return verdict;
}

}  // namespace chirpd::bench::scoreboard
