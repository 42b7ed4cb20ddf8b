#include "dsp/detectors/burst/copies.hpp"

#include <algorithm>
#include <bit>

namespace chirpd::dsp::burst {
namespace {

constexpr int kSamples = 512;
/// A copy explains this share of what a plain tone leaves. Two waveforms of so many independent
/// cells agree as well by chance once in a million times.
constexpr double kLeastExplained = 0.7;
constexpr double kLeastCells = 16;

}  // namespace

template <class Waveform>
double Copies::explained_by(Range<std::size_t> samples, Waveform waveform) {
  // With four bins to a cell, a peak between two loses 5%.
  const std::size_t size = std::bit_ceil(4 * samples.size());
  cpu::HostTransform& transform = transforms_.try_emplace(size, size).first->second;
  double energy = 1e-60;
  transform.fill([&](std::size_t i) {
    if (i >= samples.size()) return std::complex<float>();
    const std::complex<float> own = waveform(samples.low + i);
    energy += std::norm(own);
    return weak_[samples.low + i] * std::conj(own);
  });
  transform.forward();
  double most = 0;
  for (std::int64_t i = 0; i < transform.size(); ++i)
    most = std::max(most, std::norm(std::complex<double>(transform[i])));
  return most / energy;
}

bool Copies::is_copy_of(const Track& weak, const Track& strong) {
  const auto size =
      static_cast<int>(std::bit_ceil(1U * std::max({weak.core.size(), strong.core.size(), 8})));
  // That they start and end together is no modulation. So a long one's ends are left out, and a
  // short one's envelope counts as plain.
  const Frames both = weak.span.within(strong.span);
  const bool is_short = both.size() < kTileFrames;
  const Frames frames =
      (is_short ? both : both.padded(-1).last(2 * kSamples / size + 2)).within(map_.frames);
  if (frames.size() < (is_short ? 1 : 2)) return false;
  baseband_(frames, weak.core, size, weak_);
  baseband_(frames, strong.core, size, strong_);
  const std::size_t taper = is_short ? 0 : size / 2;
  const Range<std::size_t> samples{taper, weak_.size() - taper};
  const double cells = static_cast<double>(samples.size()) * weak.core.size() / size;
  if (cells < kLeastCells) return false;

  double energy = 0;
  for (std::size_t i = samples.low; i < samples.high; ++i) energy += std::norm(weak_[i]);
  const double noise = energy * weak.off() / (1 + map_.mean_excess(frames, weak.core));
  // The gain modulates all carriers alike, and that both were on from the start says nothing.
  float lowest = INFINITY;
  float highest = 0;
  for (std::int64_t frame = frames.low; frame < frames.high; ++frame) {
    lowest = std::min(lowest, map_.noise(frame, weak.core));
    highest = std::max(highest, map_.noise(frame, weak.core));
  }
  const bool by_phase = is_short || (strong.span.low < kTileFrames && highest > 1.3F * lowest);
  const double plain =
      explained_by(samples, [&](std::size_t i) { return by_phase ? std::abs(strong_[i]) : 1; });
  const double signal = energy - noise;
  const double least =
      plain + std::max(kLeastExplained * (signal - plain), 0.1 * signal + 20 * noise / cells);
  return least < energy &&
         (explained_by(samples, [&](std::size_t i) { return strong_[i]; }) > least ||
          explained_by(samples, [&](std::size_t i) { return std::conj(strong_[i]); }) > least);
}

}  // namespace chirpd::dsp::burst
