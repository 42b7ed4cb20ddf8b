#include "dsp/stages/groups/grouper.hpp"

#include <algorithm>
#include <utility>

namespace chirpd::dsp {

Grouper::Grouper(const Search& search, const Plan& plan)
    : latency_(plan.latency_s * search.input.sample_rate_hz),
      interval_(std::max(search.reporting.interval_s * search.input.sample_rate_hz,
                         static_cast<double>(plan.frame_samples))) {}

void Grouper::pass(Findings& findings, const Progress& progress) {
  now_ += progress.samples;
  whole_.clear();
  for (const Finding& finding : findings) {
    const auto* found = std::get_if<Detection>(&finding);
    if (found == nullptr) continue;
    now_ = std::max(now_, found->sample + found->samples);
    if (!found->final) {
      long_tracks_.insert(found->track);
    } else if (long_tracks_.erase(found->track) == 0) {
      whole_.push_back(found);
    }
  }
  std::ranges::sort(whole_, {},
                    [](const Detection* found) { return std::pair(found->sample, found->track); });
  for (const Detection* found : whole_) add(*found);
  report(progress.at_break, findings);
  if (progress.at_break) now_ = 0;  // The index may start again.
}

}  // namespace chirpd::dsp
