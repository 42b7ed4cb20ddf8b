#include "dsp/stages/limiter.hpp"

#include <algorithm>

namespace chirpd::dsp {

Limiter::Limiter(const Reporting& reporting, double sample_rate_hz)
    : tokens_per_sample_(reporting.max_events_per_s / sample_rate_hz),
      capacity_(std::max(1.0, reporting.max_events_per_s)),
      tokens_(capacity_),
      announce_after_(std::min(1.0, reporting.interval_s) * sample_rate_hz) {}

void Limiter::suppress(Overflow::Cause cause, std::int64_t sample, std::int64_t samples,
                       std::uint64_t count) {
  auto& loss = losses_.at(static_cast<std::size_t>(cause));
  if (!loss) loss = Overflow{cause, sample, samples, 0};
  const std::int64_t end = std::max(loss->sample + loss->samples, sample + samples);
  loss->sample = std::min(loss->sample, sample);
  loss->samples = end - loss->sample;
  loss->suppressed += count;
}

void Limiter::admit(std::int64_t elapsed, std::vector<Detection>& reports, Findings& out) {
  tokens_ = std::min(capacity_, tokens_ + static_cast<double>(elapsed) * tokens_per_sample_);
  std::sort(reports.begin(), reports.end(), [](const Detection& a, const Detection& b) {
    return a.sigma != b.sigma ? a.sigma > b.sigma : a.track < b.track;
  });
  for (const Detection& report : reports) {
    if (report.final && open_tracks_.erase(report.track) > 0) {
      out.emplace_back(report);
    } else if (tokens_ >= 1) {
      // A track's first report also pays for its last, so that none is left open for good.
      tokens_ -= !report.final && open_tracks_.insert(report.track).second ? 2 : 1;
      out.emplace_back(report);
    } else {
      suppress(Overflow::Cause::max_events, report.sample, report.samples, 1);
    }
  }
  reports.clear();
  if (losses_[0] || losses_[1]) gathering_for_ += elapsed;
  if (static_cast<double>(gathering_for_) >= announce_after_) flush(out);
}

void Limiter::flush(Findings& out) {
  for (auto& loss : losses_) {
    if (loss) out.emplace_back(*loss);
    loss.reset();
  }
  gathering_for_ = 0;
}

}  // namespace chirpd::dsp
