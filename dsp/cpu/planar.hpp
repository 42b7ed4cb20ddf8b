#pragma once

#include <cstddef>
#include <cstdint>

#include <hwy/aligned_allocator.h>

#include "dsp/core/host_device.hpp"

namespace chirpd::dsp::cpu {

/// Floats in the widest vector that the kernels use.
inline constexpr int kMaxLanes = 8;

/// Floats to allocate for an array of `size`. Kernels run over whole vectors, so arrays are padded,
/// and the padding holds zeros. The extra cache line keeps long arrays out of each other's sets.
constexpr std::int64_t padded(std::int64_t size) { return round_up<std::int64_t>(size, 16) + 16; }

/// A view of complex values, as an array of real parts and an array of imaginary parts.
struct Planar {
  float* re = nullptr;
  float* im = nullptr;

  /// The first `size` values within 2 · padded(size) floats.
  static Planar at(float* memory, std::int64_t size) { return {memory, memory + padded(size)}; }

  [[nodiscard]] Planar from(std::int64_t index) const { return {re + index, im + index}; }

  /// j · conj(z). A forward transform between two swapped views is an inverse transform.
  [[nodiscard]] Planar swapped() const { return {im, re}; }
};

/// Owns aligned floats that start as zeros.
class Floats {
 public:
  Floats() = default;
  explicit Floats(std::size_t count);

  [[nodiscard]] float* data() const { return data_.get(); }

 private:
  hwy::AlignedFreeUniquePtr<float[]> data_;
};

}  // namespace chirpd::dsp::cpu
