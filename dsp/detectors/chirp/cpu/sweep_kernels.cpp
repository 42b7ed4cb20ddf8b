#include "dsp/detectors/chirp/cpu/sweep_kernels.hpp"

#include <numbers>

#include "dsp/detectors/chirp/candidate.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "dsp/detectors/chirp/cpu/sweep_kernels.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

#include <hwy/contrib/math/math-inl.h>

#include "dsp/cpu/complex-inl.hpp"

HWY_BEFORE_NAMESPACE();
namespace chirpd::dsp::cpu::HWY_NAMESPACE {
namespace {

void fill_dechirp(chirp::PhaseStep step, Planar out, int size) {
  // The phase is even about the centre.
  for (int n = 0; n <= size / 2; ++n) {
    out.re[n] = out.re[smaller(size / 2 * 2 - n, size)] = chirp::dechirp_half_turns(step, n, size);
  }
  for (int i = 0; i < size; i += kLanes) {
    const Vector angle =
        hn::Mul(hn::LoadU(kTag, out.re + i), hn::Set(kTag, std::numbers::pi_v<float>));
    store({hn::Cos(kTag, angle), hn::Sin(kTag, angle)}, out, i);
  }
  for (int i = size; i <= round_up(size, kMaxLanes); ++i) out.re[i] = out.im[i] = 0;
}

int find_peak(const float* values, float least, int from, int size) {
  constexpr int kShoulderEnd = chirp::kShoulderBins + 3;
  for (int i = from; i < size; i += kLanes) {
    const auto own = hn::LoadU(kTag, values + i);
    auto hits = hn::Ge(own, hn::Set(kTag, least));
    if (hn::AllFalse(kTag, hits)) continue;
    if (i >= kShoulderEnd && i + kLanes + kShoulderEnd <= size) {
      const auto at = [&](int offset) { return hn::LoadU(kTag, values + i + offset); };
      auto highest = hn::Max(at(-1), at(1));
      auto lowest = own;
      for (int distance = 2; distance <= chirp::kPeakReach; ++distance) {
        highest = hn::Max(highest, hn::Max(at(-distance), at(distance)));
        lowest = hn::Min(lowest, hn::Min(at(-distance), at(distance)));
      }
      hits = hn::And(hits, hn::Ge(own, highest));
      if (hn::AllFalse(kTag, hits)) continue;
      // As in reaches_valley(), only a twin may be higher on the shoulder.
      for (int distance = chirp::kPeakReach + 1; distance <= kShoulderEnd; ++distance)
        highest = hn::Max(highest, hn::Max(at(-distance), at(distance)));
      const auto dips = hn::Gt(own, hn::Mul(lowest, hn::Set(kTag, chirp::kTwinDip)));
      hits = hn::And(hits, hn::Or(hn::Ge(own, highest), dips));
    }
    if (!hn::AllFalse(kTag, hits)) return i + static_cast<int>(hn::FindFirstTrue(kTag, hits));
  }
  return size;
}

}  // namespace
}  // namespace chirpd::dsp::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace chirpd::dsp::cpu {

HWY_EXPORT(fill_dechirp);
HWY_EXPORT(find_peak);

void fill_dechirp(chirp::PhaseStep step, Planar out, int size) {
  HWY_DYNAMIC_DISPATCH(fill_dechirp)(step, out, size);
}
int find_peak(const float* values, float least, int from, int size) {
  return HWY_DYNAMIC_DISPATCH(find_peak)(values, least, from, size);
}

}  // namespace chirpd::dsp::cpu
#endif
