#include "dsp/detectors/pulse/tone_finder.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace chirpd::dsp::pulse {
namespace {

/// As much of a span as is transformed.
Span middle_of(Span span) {
  constexpr std::int64_t kLongest = 4096;
  return span.width() <= kLongest ? span : span.padded(-(span.width() - kLongest + 1) / 2);
}

}  // namespace

std::complex<double> ToneFinder::transform(Series& series, int trial, Span span) {
  const std::int64_t count = span.width();
  const auto size =
      static_cast<std::int64_t>(std::bit_ceil(std::max<std::uint64_t>(2 * count, 64)));
  cpu::HostTransform& spectrum = transforms_.try_emplace(size, size).first->second;

  values_.resize(count);
  power_.assign(size, 0.0F);
  std::complex<double> turn;
  for (int channel = 0; channel < design_.input.channels; ++channel) {
    series.read(trial, channel, span, values_.data());
    for (std::int64_t i = 1; i < count; ++i) {
      const std::complex<double> a = values_[i];
      const std::complex<double> b = values_[i - 1];
      turn += std::complex(a.real() * b.real() + a.imag() * b.imag(),
                           a.imag() * b.real() - a.real() * b.imag());
    }
    spectrum.fill([&](std::int64_t i) { return i < count ? values_[i] : 0.0F; });
    spectrum.forward();
    for (std::int64_t bin = 0; bin < size; ++bin) {
      const std::complex<float> value = spectrum[bin];
      power_[bin] += value.real() * value.real() + value.imag() * value.imag();
    }
  }
  return turn;
}

bool ToneFinder::is_splatter(const StopBands& stops, Series& series, int trial, Span span,
                             double noise) {
  if (stops.empty() || span.width() == 0) return false;
  span = middle_of(span);
  transform(series, trial, span);
  return stops.is_splatter(power_, static_cast<double>(span.width()), noise);
}

ToneFinder::Tone ToneFinder::operator()(Series& series, int trial, Span span, double noise) {
  const bool whole = span == middle_of(span);
  span = middle_of(span);
  const std::complex<double> turn = transform(series, trial, span);
  const std::int64_t count = span.width();
  const std::int64_t size = std::ssize(power_);
  const std::int64_t bin = std::ranges::max_element(power_) - power_.begin();
  const double peak = power_[bin];
  const double total = series.sum(trial, span);
  const auto samples = static_cast<double>(count);
  Tone tone{design_.input.format.complex ? 0 : 0.25, whole ? peak : HUGE_VAL};
  tone.line = count >= 8 && peak > 0.5 * samples * (total - noise * samples) &&
              peak > (5 + std::log(samples)) * total;
  if (tone.line) {
    const double below = std::sqrt(power_[wrap_once(bin - 1, size)]);
    const double above = std::sqrt(power_[wrap_once(bin + 1, size)]);
    const double curvature = std::max(2 * std::sqrt(peak) - below - above, 1e-30);
    tone.frequency = (static_cast<double>(2 * bin < size ? bin : bin - size) +
                      (above - below) / (2 * curvature)) /
                     static_cast<double>(size);
  } else if (std::abs(turn) > std::min(0.6, 2.5 / std::sqrt(samples)) * total) {
    tone.frequency = std::arg(turn) / (2 * std::numbers::pi);
  }
  if (!design_.input.format.complex) tone.frequency = std::abs(tone.frequency);
  return tone;
}

}  // namespace chirpd::dsp::pulse
