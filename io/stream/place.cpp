#include "io/stream/place.hpp"

namespace chirpd::io {

void PlaceKeeper::follow(const Mark& mark, std::uint64_t position) {
  const std::uint64_t samples = samples_begun(position);
  place_.received += samples;
  sample_ += static_cast<std::int64_t>(samples);
  position_ = position;
  if (!std::holds_alternative<Left>(mark)) place_.stalled = std::holds_alternative<Stalled>(mark);

  if (const auto* start = std::get_if<Start>(&mark)) {
    place_.start = *start;
    sample_ = start->anchor.sample;
    if (is_origin(*start)) place_.frame_start = sample_;
  } else if (const auto* gap = std::get_if<Gap>(&mark)) {
    const auto lost = static_cast<std::uint64_t>(gap->samples.value_or(0));
    sample_ = gap->sample + gap->samples.value_or(0);
    const bool ours = gap->cause == Gap::Cause::overload;
    (ours ? place_.dropped : place_.missing) += lost;
    if (ours) place_.received += lost;
  } else if (const auto* frame = std::get_if<FrameStart>(&mark)) {
    place_.frame_start = frame->sample;
  } else if (const auto* anchor = std::get_if<Anchor>(&mark); anchor != nullptr && place_.start) {
    place_.start->anchor = *anchor;
  }
}

Place PlaceKeeper::at(std::uint64_t position) const {
  Place place = place_;
  if (!place.start) return place;
  Start& start = *place.start;
  const std::uint64_t samples = samples_begun(position);
  const std::int64_t sample = sample_ + static_cast<std::int64_t>(samples);
  place.skip_bytes = position_ + samples * start.layout.sample_bytes() - position;
  place.received += samples;
  start.cause = Start::Cause::first;
  start.anchor = {sample, start.anchor.time_of(sample, start.layout.sample_rate_hz, start.cadence),
                  start.anchor.source, std::nullopt, start.anchor.frame_start};
  return place;
}

std::uint64_t PlaceKeeper::samples_begun(std::uint64_t position) const {
  if (!place_.start) return 0;
  const std::size_t sample_bytes = place_.start->layout.sample_bytes();
  return (position - position_ + sample_bytes - 1) / sample_bytes;
}

}  // namespace chirpd::io
