#include "dsp/detectors/pulse/incoherent/cpu/row_sums.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/detectors/pulse/incoherent/cpu/row_sums.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/cpu/complex-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {
namespace {

template <int kVectors>
HWY_INLINE void add_tile(const float* const* sources, int count, int time, float* out) {
  Vector sums[kVectors];
  HWY_UNROLL(8)
  for (Vector& sum : sums) sum = hn::Zero(kTag);
  for (int term = 0; term < count; ++term) {
    const float* source = sources[term] + time;
    HWY_UNROLL(8)
    for (int i = 0; i < kVectors; ++i)
      sums[i] = hn::Add(sums[i], hn::LoadU(kTag, source + i * kLanes));
  }
  HWY_UNROLL(8)
  for (int i = 0; i < kVectors; ++i) hn::StoreU(sums[i], kTag, out + time + i * kLanes);
}

void add_rows(const incoherent::RowSums& sums, int first) {
  const int rows = smaller(sums.rows - first, kRowsTogether);
  const float* sources[kRowsTogether][kMostTerms];
  for (int row = 0; row < rows; ++row) {
    for (int term = 0; term < sums.count; ++term)
      sources[row][term] = sums.source(first + row, term);
  }
  for (int time = 0; time < sums.width; time += 8 * kLanes) {
    for (int row = 0; row < rows; ++row) {
      float* out = sums.to + std::int64_t{first + row} * sums.width;
      if (time + 8 * kLanes <= sums.width) {
        add_tile<8>(sources[row], sums.count, time, out);
      } else {
        add_tile<4>(sources[row], sums.count, time, out);
      }
    }
  }
}

}  // namespace
}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace chirpd::dsp::cpu {

HWY_EXPORT(add_rows);

void add_rows(const incoherent::RowSums& sums, int first) {
  HWY_DYNAMIC_DISPATCH(add_rows)(sums, first);
}

}  // namespace chirpd::dsp::cpu
#endif
