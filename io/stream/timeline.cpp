#include "io/stream/timeline.hpp"

#include <algorithm>

namespace chirpd::io {

void Timeline::start(const Anchor& anchor, double sample_rate_hz,
                     const std::optional<dsp::Cadence>& cadence) {
  anchors_.assign(1, anchor);
  sample_rate_hz_ = sample_rate_hz;
  cadence_ = cadence;
}

void Timeline::add(const Anchor& anchor) {
  if (anchors_.size() == kMaxAnchors) anchors_.pop_front();
  anchors_.push_back(anchor);
}

Anchor Timeline::at(std::int64_t sample) const {
  if (anchors_.empty()) return {.sample = sample};
  const auto after = std::ranges::upper_bound(anchors_, sample, {}, &Anchor::sample);
  const Anchor& anchor = after == anchors_.begin() ? *after : *std::prev(after);
  return {sample, anchor.time_of(sample, sample_rate_hz_, cadence_), anchor.source};
}

}  // namespace chirpd::io
