#include "dsp/detectors/pulse/crests.hpp"

#include <algorithm>
#include <cmath>
#include <complex>

namespace chirpd::dsp::pulse {
namespace {

/// Means over the products of samples that lie one lag apart.
struct Turn {
  std::complex<double> product;
  double magnitude = 0;
  double power = 0;
  double pairs = 0;

  /// The power that does not turn as `carrier` does. That is half of a weaker signal's, 0.79 of
  /// noise alone, and none of a change in the carrier's amplitude.
  [[nodiscard]] double off(const Turn& carrier) const {
    return magnitude - (product * std::polar(1.0, -std::arg(carrier.product))).real();
  }
};

}  // namespace

bool is_crest(const PulseDesign& design, const NoiseRecord& record, Series& series,
              const Claims& claims, int trial, Span pulse, Span bounds) {
  // In absolute powers, since the floor has steps of its own.
  const auto turn_in = [&](Span span, int lag, const Claims& others) {
    Turn sum;
    const auto add = [&](const Chunk& chunk, int first, int count) {
      const double floor = record.floor_at(chunk.span.start + first);
      sum.pairs += std::max(count - lag, 0);
      for (int channel = 0; channel < design.input.channels; ++channel) {
        const float* re = chunk.re(channel);
        const float* im = chunk.im(channel);
        for (int a = first, b = a + lag; b < first + count; ++a, ++b) {
          const double x = floor * (re[a] * re[b] + im[a] * im[b]);
          const double y = floor * (re[a] * im[b] - im[a] * re[b]);
          sum.product += std::complex(x, y);
          sum.magnitude += std::sqrt(x * x + y * y);
          sum.power += floor * (re[a] * re[a] + im[a] * im[a]);
        }
      }
    };
    others.each_free(trial, span, false, [&](Span part) {
      for (std::int64_t tile = part.start & -kTile; tile < part.end; tile += kTile)
        series.each_part(trial, part.within({tile, tile + kTile}), add);
      return true;
    });
    const double pairs = std::max(sum.pairs, 1.0);
    return Turn{sum.product / pairs, sum.magnitude / pairs, sum.power / pairs, pairs};
  };
  const Span own = pulse.padded(std::max<std::int64_t>(32 - pulse.width() / 2, 0)).within(bounds);
  const double level = turn_in(pulse, 0, claims).power;
  constexpr int kStretch = kTile / 4;
  double lowest = HUGE_VAL;
  double highest = 0;
  for (std::int64_t away = 0; away < kTile; away += kStretch) {
    for (const std::int64_t start : {own.start - away - kStretch, own.end + away}) {
      if (start < bounds.start || start + kStretch > bounds.end) continue;
      const double power = turn_in({start, start + kStretch}, 0, {}).power;
      lowest = std::min(lowest, power);
      highest = std::max(highest, power);
    }
  }
  // Either side may show the carrier, since the other may hold its start.
  for (const std::int64_t start : {std::max(own.start - kTile, bounds.start), own.end}) {
    const Span side = Span{start, start + kTile}.within(bounds);
    double noise = 0;
    double surplus = 0;  // Of what is off the carrier, beyond what a crest would have.
    for (const int lag : {1, 5, 17}) {
      Turn carrier = turn_in(side, lag, claims);
      if (4 * carrier.pairs < kTile) carrier = turn_in(side, lag, {});
      const double off = carrier.off(carrier);
      // A modulated carrier keeps its phase only so long.
      if (off >= (lag == 1 ? 0.68 * carrier.power : std::max(1.3 * noise, 0.2 * carrier.power)) ||
          5 * carrier.pairs < kTile)
        break;
      const Turn inside = turn_in(own, lag, claims);
      const double excess = std::abs(inside.power - carrier.power);
      const double chance = 5 * off / std::sqrt(std::min(inside.pairs, carrier.pairs));
      surplus += inside.off(carrier) - off -
                 std::min(excess / 4, chance + excess * (off / carrier.power + 3e-4));
      if (lag == 1) noise = off;
    }
    if (surplus >= 0) continue;
    // A carrier that is steady on both sides has no crest that is as short as they are.
    if (own.width() < 3 * kTile / 2 && highest > lowest &&
        highest - lowest < 4.5 * std::sqrt(4 * noise * lowest / kStretch))
      return false;

    const std::int64_t ramp = std::clamp<std::int64_t>(pulse.width() / 8, 1, 64);
    const auto is_edge = [&](std::int64_t in, std::int64_t out) {
      if (out < bounds.start || out + ramp > bounds.end) return true;
      const double outside = turn_in({out, out + ramp}, 0, {}).power;
      const double deviation = std::sqrt(8 * noise * level / static_cast<double>(ramp));
      return turn_in({in, in + ramp}, 0, claims).power - outside >
             std::max(0.6 * (level - outside), 3.5 * deviation);
    };
    return !is_edge(pulse.start, pulse.start - ramp) || !is_edge(pulse.end - ramp, pulse.end);
  }
  return false;
}

}  // namespace chirpd::dsp::pulse
