#include "dsp/detectors/pulse/incoherent/patch.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::incoherent {
namespace {

/// What lies round a boxcar, before its middle and after it.
struct Halves {
  double early = 0;
  double late = 0;
};

Halves halves_of(const Candidate& blip, int first, int end, Residuals& residuals) {
  const std::int64_t start = blip.start_in(first) - blip.width;
  const int half = 3 * blip.width / 2;
  Halves halves;
  for (int channel = first; channel < end; ++channel) {
    const double middle = residuals.sum(channel, start + half, blip.width % 2) / 2;
    halves.early += middle + residuals.sum(channel, start, half);
    halves.late += middle + residuals.sum(channel, blip.end + blip.width - half, half);
  }
  return halves;
}

}  // namespace

Patch patch_of(const Candidate& blip, Residuals& residuals) {
  constexpr int kMostBeside = 64;
  const int own = blip.channels.first;
  const std::int64_t start = blip.start_in(own);
  Patch patch{blip.channels, residuals.sum(own, start, blip.width)};
  const double least = patch.sum / 2;
  const auto joins = [&](int channel) {
    if (channel < 0 || channel >= residuals.channels()) return false;
    const double sum = residuals.sum(channel, start, blip.width);
    if (sum < least) return false;
    if (std::abs(channel - own) > kMostBeside) return patch.whole = false;
    patch.sum += sum;
    return true;
  };
  while (joins(patch.channels.first - 1)) --patch.channels.first;
  while (joins(patch.channels.end)) ++patch.channels.end;
  return patch;
}

double tilt_of(const Candidate& blip, Channels patch, Residuals& residuals) {
  const int beside = divide_up(patch.size(), 2);
  const Channels low{std::max(patch.first - beside, 0), patch.first + patch.size() / 2};
  const Channels high{patch.end - patch.size() / 2,
                      std::min(patch.end + beside, residuals.channels())};
  const Halves usual = halves_of(blip, patch.first, patch.end, residuals);
  const auto lateness = [&](Channels side) {
    const Halves own = halves_of(blip, side.first, side.end, residuals);
    return (own.late * usual.early - own.early * usual.late) / std::hypot(usual.early, usual.late);
  };
  const int half = 3 * blip.width / 2;
  return (lateness(low) - lateness(high)) / std::sqrt(1.0 * half * (low.size() + high.size()));
}

}  // namespace chirpd::dsp::incoherent
