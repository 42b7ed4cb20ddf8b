#include "dsp/front/framer.hpp"

#include <algorithm>
#include <limits>

namespace chirpd::dsp::front {

std::int64_t Framer::room() const {
  return std::min(next_frame_, counted_) + framing_.span(framing_.batch_frames) - position_;
}

std::int64_t Framer::whole_frames() const {
  const std::int64_t beyond_first = position_ - next_frame_ - framing_.bins;
  return beyond_first < 0 ? 0 : beyond_first / framing_.hop + 1;
}

void Framer::take(std::span<const std::byte> samples) {
  const Input& input = framing_.input;
  if (!filler_.ended()) {
    const std::int64_t dead = position_ + static_cast<std::int64_t>(filler_.skip(input, samples));
    if (dead - next_frame_ >= framing_.bins) {
      next_frame_ += ((dead - next_frame_ - framing_.bins) / framing_.hop + 1) * framing_.hop;
      covered_ = next_frame_ - framing_.hop + framing_.bins;
    }
  }
  position_ += static_cast<std::int64_t>(samples.size() / input.sample_bytes());
}

Batch Framer::batch_of(std::int64_t position, std::int64_t frames) {
  Batch batch{position, {}, counted_, position_};
  counted_ = position_;
  if (frames == 0) return batch;
  if (run_.frames == 0) {
    // A stream that breaks off in its warm-up is one epoch, of smaller groups.
    const auto warm = static_cast<int>(std::min<std::int64_t>(frames, framing_.warm_frames));
    run_.warm_frames = warm;
    run_.group_frames = std::max(1, warm / noise::kGroupsPerEpoch);
    run_.epoch_frames = warm == framing_.warm_frames ? warm : std::numeric_limits<int>::max();
  }
  run_.first += run_.frames;
  run_.frames = static_cast<int>(frames);
  batch.run = run_;
  next_frame_ = position + frames * framing_.hop;
  covered_ = position + framing_.span(frames);
  return batch;
}

std::optional<Batch> Framer::next(Urgency urgency) {
  if (urgency == Urgency::full_batch && room() > 0) return std::nullopt;
  const std::int64_t frames = whole_frames();
  const bool last = urgency == Urgency::everything;
  if (frames >= (run_.frames > 0 || last ? 1 : framing_.warm_frames)) {
    return batch_of(next_frame_, frames);
  }
  if (last && filler_.ended() && covered_ >= 0 && covered_ < position_) {
    return batch_of(position_ - framing_.bins, 1);
  }
  if (counted_ < position_) return batch_of(next_frame_, 0);
  return std::nullopt;
}

void Framer::mark_break() {
  next_frame_ = position_;
  covered_ = -1;
  if (run_.warm_frames < framing_.warm_frames) forget_noise();
}

void Framer::forget_noise() {
  run_ = {};
  filler_ = {};
}

}  // namespace chirpd::dsp::front
