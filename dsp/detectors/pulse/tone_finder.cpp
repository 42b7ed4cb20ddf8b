#include "dsp/detectors/pulse/tone_finder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>

namespace chirpd::dsp::pulse {
namespace {

constexpr std::int64_t kLongest = 4096;

/// As much of a span as is transformed.
Span middle_of(Span span) {
  return span.width() <= kLongest ? span : span.padded(-(span.width() - kLongest + 1) / 2);
}

/// The sum of the turns from each sample to the next.
std::complex<double> turn_of(std::span<const float> periodogram) {
  const auto size = static_cast<double>(periodogram.size());
  const std::complex<double> step = std::polar(1.0, 2 * std::numbers::pi / size);
  std::complex<double> turn;
  std::complex<double> phasor = 1;
  for (const float power : periodogram) {
    turn += phasor * double{power};
    phasor = {phasor.real() * step.real() - phasor.imag() * step.imag(),
              phasor.real() * step.imag() + phasor.imag() * step.real()};
  }
  return turn / size;
}

}  // namespace

ToneFinder::ToneFinder(const PulseDesign& design)
    : design_(design),
      values_(2 * cpu::padded(2 * kLongest)),
      power_(cpu::padded(2 * kLongest)),
      scratch_(cpu::Fft::scratch_floats(2 * kLongest)) {}

std::span<const float> ToneFinder::periodogram(Series& series, int trial, Span span) {
  const auto size =
      static_cast<std::int64_t>(std::bit_ceil(std::max<std::uint64_t>(2 * span.width(), 64)));
  const cpu::Fft& fft = transforms_.try_emplace(size, size).first->second;
  const cpu::Planar values = cpu::Planar::at(values_.data(), size);
  for (int channel = 0; channel < design_.input.channels; ++channel) {
    cpu::Planar next = values;
    series.each_part(trial, span, [&](const Chunk& chunk, int first, int count) {
      next = {std::copy_n(chunk.re(channel) + first, count, next.re),
              std::copy_n(chunk.im(channel) + first, count, next.im)};
    });
    std::fill(next.re, values.re + size, 0.0F);
    std::fill(next.im, values.im + size, 0.0F);
    fft.power(values, {}, channel > 0, power_.data(), scratch_.data());
  }
  return {power_.data(), static_cast<std::size_t>(size)};
}

/// Splatter has a far stronger signal behind it, which the samples held before they were whitened.
/// It is expected where that is no steady carrier: an edge leaves up to 8 samples' worth.
bool ToneFinder::is_splatter(const NoiseRecord& record, Series& series, int trial, Span span,
                             Span bounds, double excess, double noise) {
  const Whitening& whitening = record.whitening_at(span.start);
  const StopBands& stops = whitening.stops;
  if (stops.empty() || span.width() == 0) return false;
  const auto [lowest, highest] = record.input_range(
      span.padded(design_.plan.pulses->filter_samples + kTile / 4).within(bounds.padded(kTile)));
  const double floor = record.floor_at(span.start);
  const auto width = static_cast<double>(span.width());
  // Chance gives a tile of noise up to a fifth more.
  const double least = 0.2 + 3 * excess * std::min(width / kTile, 1.0);
  if (highest < (stops.noise_before() + least) * floor) return false;
  // What has lasted is known only roughly, and a steady carrier beats with the noise.
  const double steady =
      std::min<double>(lowest, 1.3 * stops.noise_before() * (1 + whitening.stopped) * floor);
  const double beats = 8 * std::sqrt(2 * steady * floor / kTile);
  const bool sharp = design_.dispersed ? trial != design_.zero_trial : span.width() == 1;
  // A modulation has edges that the power does not show. A jump of the phase is twice as high as an
  // edge, and as flat as an impulse once the whitening has learnt its skirts.
  const bool keyed = whitening.modulated > 0 && !sharp;
  if (keyed && width < kTile / 8.0 && excess * width < 4 * 8 * whitening.modulated) return true;
  const bool expected =
      keyed ||
      highest - steady > std::max(beats, (least + excess * width / (8 + width / 3)) * floor);
  // No filter compresses an edge, so what one has compressed needs both signs.
  const bool compressed =
      design_.dispersed ? sharp : 8 * span.width() < std::ssize(design_.waveform);
  if (compressed && !expected) return false;
  span = middle_of(span.padded(std::clamp<std::int64_t>(span.width(), 16, 64)).within(bounds));
  return stops.is_splatter(periodogram(series, trial, span), static_cast<double>(span.width()),
                           noise, expected && !compressed);
}

ToneFinder::Tone ToneFinder::operator()(Series& series, int trial, Span span, double noise) {
  const bool whole = span == middle_of(span);
  span = middle_of(span);
  const std::span<const float> power = periodogram(series, trial, span);
  const std::int64_t count = span.width();
  const std::int64_t size = std::ssize(power);
  const std::int64_t bin = std::ranges::max_element(power) - power.begin();
  const double peak = power[bin];
  const double total = series.sum(trial, span);
  const auto samples = static_cast<double>(count);
  Tone tone{design_.input.format.complex ? 0 : 0.25, whole ? peak : HUGE_VAL};
  tone.line = count >= 8 && peak > 0.5 * samples * (total - noise * samples) &&
              peak > (5 + std::log(samples)) * total;
  if (tone.line) {
    const double below = std::sqrt(power[wrap_once(bin - 1, size)]);
    const double above = std::sqrt(power[wrap_once(bin + 1, size)]);
    const double curvature = std::max(2 * std::sqrt(peak) - below - above, 1e-30);
    tone.frequency = (static_cast<double>(2 * bin < size ? bin : bin - size) +
                      (above - below) / (2 * curvature)) /
                     static_cast<double>(size);
  } else if (const auto turn = turn_of(power);
             std::abs(turn) > std::min(0.6, 2.5 / std::sqrt(samples)) * total) {
    tone.frequency = std::arg(turn) / (2 * std::numbers::pi);
  }
  if (!design_.input.format.complex) tone.frequency = std::abs(tone.frequency);
  return tone;
}

}  // namespace chirpd::dsp::pulse
