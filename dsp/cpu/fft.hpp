#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "dsp/cpu/planar.hpp"

namespace chirpd::dsp::cpu {

/// The vector instructions in use, such as "AVX2".
[[nodiscard]] const char* instruction_set();

/// Floats in one vector of those instructions.
[[nodiscard]] int vector_lanes();

/// Forward transforms of one length, side by side, one in each vector lane. No lane ever meets
/// another, so the lanes may be pulses, range bins or the parts of one longer transform.
struct LaneFft {
  /// In place, by decimation in frequency: a block of `radix · span` points becomes `radix` blocks.
  struct Pass {
    int radix = 0;
    std::int64_t span = 0;
    std::vector<float> twiddles;  ///< [span][radix - 1][re, im]; empty in the last pass.
  };

  /// Whether `length` is above 1 and has no prime factor above 7.
  [[nodiscard]] static bool supports(std::int64_t length);
  explicit LaneFft(std::int64_t length);

  /// `points` is [length][re, im][lane], aligned. Bin k ends at point `place[k]`.
  void forward(float* points) const;

  std::vector<Pass> passes;
  std::vector<std::int32_t> place;
};

/// An unscaled transform of any length, in O(n log n). Threads may share one, each with a scratch
/// area of its own, which starts as zeros. The output may be the input.
class Fft {
 public:
  explicit Fft(std::int64_t size);

  /// Both without building a transform.
  [[nodiscard]] static std::size_t table_bytes(std::int64_t size);
  [[nodiscard]] static std::int64_t scratch_floats(std::int64_t size);

  /// Transforms `in`, times `factor` if there is one: a chirp, or on swapped views a filter.
  void forward(Planar in, Planar factor, Planar out, float* scratch) const;
  void inverse(Planar in, Planar out, float* scratch) const {
    forward(in.swapped(), {}, out.swapped(), scratch);
  }

  /// As forward, but writes |X|², or adds it to what `power` holds. Returns the highest result.
  float power(Planar in, Planar factor, bool add, float* power, float* scratch) const;

  /// A length that splits over the lanes: lane l takes samples l, l + lanes, …, and a last pass
  /// across the lanes joins their transforms.
  struct Direct {
    explicit Direct(std::int64_t size);
    std::int64_t rows;  ///< The length in each lane.
    LaneFft lanes;
    Floats joining;  ///< Twiddles, as [block of rows][lane - 1][re, im][row].
  };

 private:
  [[nodiscard]] Planar convolve(Planar in, Planar factor, float* scratch) const;

  std::int64_t size_;
  std::int64_t direct_size_;  ///< Larger for a length that goes by Bluestein's convolution.
  Direct direct_;
  Floats bluestein_chirp_;
  Floats bluestein_filter_;
};

}  // namespace chirpd::dsp::cpu
