#include "dsp/detectors/burst/clipping.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/core/window.hpp"

namespace chirpd::dsp::burst {

Clipping::Clipping(const BurstDesign& design, const Spectrogram& map, const Tracks& tracks)
    : design_(design),
      map_(map),
      tracks_(tracks),
      // Floats have no limit, but converters that give them put theirs at 1.
      level_(1 - std::ldexp(3.0F, -std::min<int>(design.input.format.bits, 16))),
      transform_(design.bins),
      window_(window_taps(design.window, design.bins)) {
  for (float& tap : window_) tap *= static_cast<float>(design.bins);
}

double Clipping::rest_in(Columns band) const {
  double sum = 0;
  for (int column = band.low; column < band.high; ++column) sum += std::norm(rest_[column]);
  return sum;
}

void Clipping::refine(std::int64_t frame) {
  constexpr float kStep = 1.5F;  // Clipping has a slope of at most 1, so under 2 converges.
  transform_.fill([](std::int64_t /*bin*/) { return 0.0F; });
  for (int column = 0; column < design_.columns; ++column) {
    if (!is_sent_[column]) continue;
    sent_[column] += (sent_[column] == 0.0F ? 1 : kStep) * rest_[column];
    if (!design_.input.format.complex) transform_.set(-column, std::conj(sent_[column]));
    transform_.set(design_.bin_of(column), sent_[column]);
  }
  transform_.inverse();
  transform_.fill([&, peak = map_.facts(frame).peak](std::int64_t i) {
    const float rail = peak * window_[i];
    return std::complex(std::clamp(transform_[i].real(), -rail, rail),
                        std::clamp(transform_[i].imag(), -rail, rail));
  });
  transform_.forward();
  const float scale = 1 / static_cast<float>(design_.bins);
  const std::uint32_t* values = map_.values(frame);
  for (int column = 0; column < design_.columns; ++column)
    rest_[column] = unpack_value(values[column]) - scale * transform_[design_.bin_of(column)];
}

/// The next sender is the track with the most that is unexplained.
bool Clipping::made_in(const Track& track, std::int64_t frame) {
  constexpr int kMostSenders = 4;
  constexpr int kRounds = 5;
  is_sent_.assign(design_.columns, false);
  sent_.assign(design_.columns, {});
  rest_.resize(design_.columns);
  std::transform(map_.values(frame), map_.values(frame) + design_.columns, rest_.begin(),
                 unpack_value);
  const double heard = rest_in(track.core);
  const double noise = track.core.size() * double{map_.noise(frame, track.core)};
  for (int senders = 0; senders < kMostSenders; ++senders) {
    const Track* next = nullptr;
    double most = rest_in(track.core);
    for (const Track& other : tracks_) {
      if (other.core.size() == 0 || other.core.overlaps(track.core) || !other.span.holds(frame) ||
          is_sent_[static_cast<std::size_t>(other.core.middle())])
        continue;
      if (const double rest = rest_in(other.core); rest > most) {
        most = rest;
        next = &other;
      }
    }
    if (next == nullptr) return false;
    const Columns band = next->core.padded(2 + next->core.size() / 2).within(map_.columns());
    for (int column = band.low; column < band.high; ++column)
      is_sent_[column] = !track.core.holds(column);
    for (int round = 0; round < kRounds; ++round) refine(frame);
    if (2 * rest_in(track.core) < heard + std::min(noise, heard / 2)) return true;
  }
  return false;
}

/// In two of three frames in which it is on.
bool Clipping::made(const Track& track) {
  constexpr int kProbes = 3;
  const auto began_it = [&](const Track& other) {
    return other.energy > track.energy && other.span.padded(kAheadFrames).holds(track.span.low);
  };
  if (!track.clipped || std::ranges::none_of(tracks_, began_it)) return false;
  const Frames frames = track.span.within(map_.frames);
  int votes = 0;
  for (int probe = 0; probe < kProbes && std::abs(votes) < 2 && frames.size() > 0; ++probe) {
    std::int64_t frame = frames.low + (2 * probe + 1) * frames.size() / kProbes / 2;
    while (frame + 1 < frames.high && 2 * map_.excess(frame, track.core).sum < track.energy)
      ++frame;
    // Far more than its own power is splatter that hides it.
    const bool shows = map_.excess(frame, track.core).sum < 8 * track.energy;
    votes += shows && is_in(frame) && made_in(track, frame) ? 1 : -1;
  }
  return votes > 0;
}

}  // namespace chirpd::dsp::burst
