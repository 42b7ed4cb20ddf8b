#include "dsp/detectors/burst/edges.hpp"

#include <bit>
#include <cmath>
#include <complex>

namespace chirpd::dsp::burst {

std::optional<double> Edges::first_rise(const Track& track, Frames frames, int direction) {
  // A strong signal's skirts sharpen its edges.
  const int margin = track.density() > 100 ? 4 + track.core.size() / 4 : 2;
  const Columns band = track.core.padded(margin).within(map_.columns());
  const auto size = static_cast<int>(std::bit_ceil(std::max(3U * band.size() / 2, 32U)));
  baseband_(frames, band, size, samples_);

  const auto power_at = [&](std::size_t i) {
    const double re = samples_[i].real();
    const double im = samples_[i].imag();
    return re * re + im * im;
  };
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    sum += power_at(i);
    squares += power_at(i) * power_at(i);
  }
  // The window adds up to 1, so its middle is at 2 / N, and a bin holds 1.5 bins' worth of noise.
  const std::int64_t own = std::clamp(track.span.low, frames.low, frames.high - 1);
  const double noise = 4 / 1.5 * band.size() * track.off() * map_.noise(own, track.core);
  // Weighted by power, it is the same for a pulse of any length. Modulation raises it by up to 2.
  const double level = squares / sum / 1.3;
  if (!(level > 3 * noise)) return std::nullopt;
  const double off = std::max(noise, level / 16);
  const double terms = 1.0 * band.size() / size;
  const double cost = std::log(level / off);
  double total = 0;
  const auto count = static_cast<int>(samples_.size());
  for (int i = 0, start = 0; i < count; ++i) {
    if (total <= 0) start = i;
    const double power = power_at(direction > 0 ? i : count - 1 - i);
    total = std::max(total, 0.0) + terms * (power * (1 / off - 1 / level) - cost);
    if (total > 8) return (direction > 0 ? start - 0.5 : count - start - 0.5) * 2 / size;
  }
  return std::nullopt;
}

std::int64_t Edges::operator()(const Track& track, int direction) {
  const std::int64_t edge = direction > 0 ? track.span.low : track.span.high;
  // A frame answers for the hop of samples around its middle.
  double hops = static_cast<double>(edge) + 0.5;
  // The last frame before a break does not lie on the grid.
  const std::int64_t on_grid = (map_.last_sample - map_.origin) / design_.hop - 1;
  const Frames frames = (direction > 0 ? Frames{edge - 1, edge + 3} : Frames{edge - 3, edge + 1})
                            .within(track.span.padded(1))
                            .within(map_.frames)
                            .within({0, on_grid});
  if (frames.size() >= 2 && track.density() > 3) {
    if (const auto rise = first_rise(track, frames, direction))
      hops = static_cast<double>(frames.low) + *rise;
  }
  // The first and the last hop are seen only through the side of one window.
  if (direction > 0 && edge == 0 && hops < 0.7) return map_.origin;
  if (direction < 0 && edge >= on_grid && hops > static_cast<double>(on_grid) + 0.3)
    return map_.last_sample;
  return std::clamp<std::int64_t>(map_.origin + std::llround(hops * design_.hop), map_.origin,
                                  map_.last_sample);
}

}  // namespace chirpd::dsp::burst
