#pragma once

#include <cstddef>
#include <cstdint>

#include "dsp/detectors/range_doppler/array.hpp"
#include "dsp/detectors/range_doppler/cfar.hpp"
#include "dsp/detectors/range_doppler/pulse_order.hpp"

// What a clutter filter has taken from a range, for both back ends. The map does not show it, so it
// is measured in a few of the pulses as they were sent. A Team is as in cfar.hpp.
namespace chirpd::dsp::radar {

/// A batch's frames, as they were sent.
struct SentPulses {
  const std::byte* bytes = nullptr;
  PulseOrder order;
  const float* taps = nullptr;  ///< On each sample.
  Gather gather;

  /// Of one channel in one pulse, on the scale of a weighted cell.
  template <class Team>
  CHIRPD_HOST_DEVICE float power(std::int64_t pulse, int channel, int range, Team& team) const {
    const Tuning tuning = gather.tune(range);
    const auto tone_at = [&](std::int64_t n) {
      return phasor_of(-6.28318531F * static_cast<float>(tuning.cell * n % gather.samples) /
                       static_cast<float>(gather.samples));
    };
    const Phasor step = tone_at(Team::kSize);
    Phasor tone = tone_at(tuning.first + team.member());
    Phasor sum{};
    for (int n = tuning.first + team.member(); n < tuning.end; n += Team::kSize) {
      const int sample = tuning.start + n;
      const Sample x = read(bytes + pulse * order.bytes(), order.place(channel, sample)).or_zero();
      const Phasor weight{gather.weights[n], gather.weights[gather.pitch + n]};
      sum = sum + tone * weight * Phasor{x.re, x.im} * taps[sample];
      tone = tone * step;
    }
    return Phasor{team.sum(sum.re), team.sum(sum.im)}.power();
  }

 private:
  [[nodiscard]] CHIRPD_HOST_DEVICE Sample read(const std::byte* pulse, int at) const {
    const auto as = [&](auto type) { return order.read<decltype(type)>(pulse, at); };
    const int bits = order.format.bits;
    if (order.format.kind == SampleFormat::Kind::floating) return bits == 32 ? as(0.0F) : as(0.0);
    const bool is_signed = order.format.kind == SampleFormat::Kind::signed_integer;
    if (bits == 8) return is_signed ? as(std::int8_t{}) : as(std::uint8_t{});
    if (bits == 16) return is_signed ? as(std::int16_t{}) : as(std::uint16_t{});
    return is_signed ? as(std::int32_t{}) : as(std::uint32_t{});
  }
};

/// Whether most of the power at a peak's range was at rest, or nearly. By Parseval's theorem, what
/// moves has the same mean power in the pulses as in the Doppler bins.
template <class Team>
CHIRPD_HOST_DEVICE bool has_removed_echo(const Map& map, const Peak& peak, const SentPulses& sent,
                                         Team& team) {
  const AxisRules& axis = map.rules.doppler;
  float moving = 0;
  for (int bin = team.member(); bin < axis.size; bin += Team::kSize) {
    if (16 * axis.from_zero(bin) > axis.size) moving += larger(map.training(peak.range, bin), 0.0F);
  }
  moving = team.sum(moving) / static_cast<float>(axis.size * sent.order.channels);
  const int count = larger(sent.order.channels, 4);
  float all = 0;
  for (int i = 0; i < count; ++i) {
    const std::int64_t pulse = (std::int64_t{peak.frame} * count + i) * axis.size / count;
    all += sent.power(pulse, i % sent.order.channels, peak.range, team);
  }
  // The mean of four powers of noise is three times too high once in 400.
  return all * map.rules.range.weight[peak.range] > 3 * static_cast<float>(count) * moving;
}

}  // namespace chirpd::dsp::radar
