#include "dsp/stages/limiter.hpp"

#include <algorithm>
#include <iterator>

namespace chirpd::dsp {

Limiter::Limiter(const Reporting& reporting, double samples_per_s)
    : tokens_per_sample_(reporting.max_events_per_s / samples_per_s),
      capacity_(std::max(1.0, reporting.max_events_per_s)),
      tokens_(capacity_),
      announce_after_(std::min(1.0, reporting.interval_s) * samples_per_s) {}

void Limiter::gather(const Overflow& lost) {
  auto& loss = losses_.at(static_cast<std::size_t>(lost.cause));
  if (!loss) loss = Overflow{lost.cause, lost.sample, lost.samples, 0};
  const std::int64_t end = std::max(loss->sample + loss->samples, lost.sample + lost.samples);
  loss->sample = std::min(loss->sample, lost.sample);
  loss->samples = end - loss->sample;
  loss->suppressed += lost.suppressed;
}

void Limiter::pass(Findings& findings, const Progress& progress) {
  ranks_.clear();
  summaries_.clear();
  passed_.clear();
  for (Finding& finding : findings) {
    if (const auto* report = std::get_if<Detection>(&finding)) {
      ranks_.push_back({report->sigma, report});
    } else if (const auto* lost = std::get_if<Overflow>(&finding)) {
      gather(*lost);
    } else {
      summaries_.push_back(std::move(finding));
    }
  }

  tokens_ =
      std::min(capacity_, tokens_ + static_cast<double>(progress.samples) * tokens_per_sample_);
  std::ranges::sort(ranks_, [](const Rank& a, const Rank& b) {
    return a.sigma != b.sigma ? a.sigma > b.sigma : a.report->track < b.report->track;
  });
  for (const Rank& rank : ranks_) {
    const Detection& report = *rank.report;
    if (report.final && open_tracks_.erase(report.track) > 0) {
      passed_.emplace_back(report);
    } else if (tokens_ >= 1) {
      // A track's first report also pays for its last, so that none is left open for good.
      tokens_ -= !report.final && open_tracks_.insert(report.track).second ? 2 : 1;
      passed_.emplace_back(report);
    } else {
      gather({Overflow::Cause::max_events, report.sample, report.samples, 1});
    }
  }
  std::ranges::move(summaries_, std::back_inserter(passed_));
  findings.swap(passed_);

  if (losses_[0] || losses_[1]) gathering_for_ += progress.samples;
  if (!progress.at_break && static_cast<double>(gathering_for_) < announce_after_) return;
  for (auto& loss : losses_) {
    if (loss) findings.emplace_back(*loss);
    loss.reset();
  }
  gathering_for_ = 0;
}

}  // namespace chirpd::dsp
