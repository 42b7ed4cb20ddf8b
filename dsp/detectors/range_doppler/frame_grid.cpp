#include "dsp/detectors/range_doppler/frame_grid.hpp"

#include "dsp/core/host_device.hpp"

namespace chirpd::dsp::radar {

void FrameGrid::settle() {
  if (aligning_) {
    // The count runs on, unless the stream has gone back.
    const std::int64_t begun =
        start_ < reached_ ? 0 : origin_.number + divide_up(start_ - origin_.sample, frame_samples_);
    origin_ = {begun, start_};
    aligning_ = false;
  } else if (start_ < origin_.sample) {
    origin_ = {0, origin_.sample - round_up(origin_.sample - start_, frame_samples_)};
  }
}

FrameId FrameGrid::frame() const {
  const std::int64_t frames = (start_ - origin_.sample) / frame_samples_;
  return {origin_.number + frames, origin_.sample + frames * frame_samples_};
}

std::size_t FrameGrid::room() const {
  return static_cast<std::size_t>(frame().sample + frame_samples_ - start_) * sample_bytes_ - held_;
}

Overflow FrameGrid::close() {
  const std::size_t samples = held_ / sample_bytes_;
  const Overflow piece{Overflow::Cause::broken_frame, start_, static_cast<std::int64_t>(samples),
                       samples};
  held_ = 0;
  reached_ = start_ += piece.samples;
  return piece;
}

}  // namespace chirpd::dsp::radar
