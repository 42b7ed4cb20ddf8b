#include "dsp/detectors/burst/baseband.hpp"

namespace chirpd::dsp::burst {

void Baseband::operator()(Frames frames, Columns band, int size, Samples& samples) {
  cpu::HostTransform& transform = transforms_.try_emplace(size, size).first->second;
  samples.assign((frames.size() + 1) * size / 2, {});
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame)
    __builtin_prefetch(map_.values(frame) + band.low);
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
    // In one hop, an odd first bin makes half a turn.
    const float sign = (design_.bin_of(band.low) & frame & 1) != 0 ? -1 : 1;
    const std::uint32_t* values = map_.values(frame) + band.low;
    transform.fill(
        [&](std::int64_t i) { return sign * unpack_value(i < band.size() ? values[i] : 0); });
    transform.inverse();
    for (int i = 0; i < size; ++i) samples[(frame - frames.low) * size / 2 + i] += transform[i];
  }
}

}  // namespace chirpd::dsp::burst
