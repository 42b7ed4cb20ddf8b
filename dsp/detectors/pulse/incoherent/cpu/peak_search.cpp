#include "dsp/detectors/pulse/incoherent/cpu/peak_search.hpp"

#include <bitset>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/detectors/pulse/incoherent/cpu/peak_search.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include "dsp/cpu/complex-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {
namespace {

using incoherent::kSpan;

/// Whether a boxcar that ends at a lane of `cells` is over its threshold. The sums are those of
/// incoherent::Boxcars, to the bit.
HWY_INLINE bool any_over(const float* cells, const incoherent::Gate& gate) {
  const auto back = [&](int count) HWY_ATTR { return hn::LoadU(kTag, cells - count); };
  const Vector two = hn::Add(back(0), back(1));
  const Vector three = hn::Add(two, back(2));
  const Vector four = hn::Add(three, back(3));
  const Vector six = hn::Add(four, hn::Add(back(4), back(5)));
  const Vector eight = hn::Add(six, hn::Add(back(6), back(7)));
  const auto scaled = [&](Vector sum, int index)
                          HWY_ATTR { return hn::Mul(sum, hn::Set(kTag, gate.scales[index])); };
  const Vector narrow = hn::Max(hn::Max(scaled(back(0), 0), scaled(two, 1)), scaled(three, 2));
  const Vector wide = hn::Max(hn::Max(scaled(four, 3), scaled(six, 4)), scaled(eight, 5));
  return !hn::AllFalse(kTag, hn::Gt(hn::Max(narrow, wide), hn::Set(kTag, 1)));
}

void find_peaks(const incoherent::FindPeaks& step, const incoherent::Arrays& arrays, int index) {
  constexpr int kStretch = 1024;  // Slots.
  constexpr int kCells = static_cast<int>(kLanes);
  const incoherent::RowGroup group = step.in.groups[index];
  const incoherent::Gate gate = arrays.gates[index];
  for (int first = 0; first < group.slots; first += kStretch) {
    const int slots = smaller(group.slots - first, kStretch);
    std::bitset<kStretch + kMaxLanes / kSpan> marked;
    for (int row = group.first_row; row < group.first_row + group.rows; ++row) {
      const float* cells = step.in.row(arrays, row) + kSpan;
      const int origin = kSpan * (first - step.in.rows[row].lead);
      const int end = smaller(origin + kSpan * slots, step.in.cells);
      int time = larger(origin, 0);
      for (; time + kCells <= end; time += kCells) {
        if (HWY_LIKELY(!any_over(cells + time, gate))) continue;
        for (int i = 0; i < kCells; i += kSpan) marked[(time + i - origin) / kSpan] = true;
      }
      for (; time < end; time += kSpan) {
        if (incoherent::Boxcars(cells + time - kSpan, gate).any_over(1))
          marked[(time - origin) / kSpan] = true;
      }
    }
    for (int slot = 0; slot < slots; ++slot) {
      if (marked[slot]) step(arrays, first + slot, index);
    }
  }
}

}  // namespace
}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace chirpd::dsp::cpu {

HWY_EXPORT(find_peaks);

void find_peaks(const incoherent::FindPeaks& step, const incoherent::Arrays& arrays, int group) {
  HWY_DYNAMIC_DISPATCH(find_peaks)(step, arrays, group);
}

}  // namespace chirpd::dsp::cpu
#endif
