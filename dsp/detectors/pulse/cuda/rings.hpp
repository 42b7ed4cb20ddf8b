#pragma once

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "dsp/core/host_device.hpp"
#include "dsp/core/search.hpp"

namespace chirpd::dsp::cuda {

/// A view of one ring of samples in device memory, as [channel][position].
struct SampleRing {
  float2* samples = nullptr;
  std::int64_t size = 0;
  int channels = 0;

  /// Where a tile or a hop starts. Neither crosses the ring's end.
  [[nodiscard]] CHIRPD_HOST_DEVICE float2* at(int channel, std::int64_t position) const {
    return samples + channel * size + position % size;
  }
};

/// The samples of a ring around `start`, up to a ring's length either way.
struct RingWindow {
  CHIRPD_HOST_DEVICE RingWindow(const SampleRing& of, std::int64_t from, std::int64_t stream_end)
      : ring(of), start(from), offset(wrap_once(from % of.size, of.size)), end(stream_end) {}

  /// Zero outside the stream.
  CHIRPD_HOST_DEVICE float2 operator()(int channel, int index) const {
    if (start + index < 0 || start + index >= end) return {};
    return ring.samples[channel * ring.size + wrap_once(offset + index, ring.size)];
  }

  SampleRing ring;
  std::int64_t start, offset, end;
};

}  // namespace chirpd::dsp::cuda
