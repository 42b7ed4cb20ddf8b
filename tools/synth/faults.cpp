#include "tools/synth/faults.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "tools/synth/modulations.hpp"

namespace chirpd::synth {

using enum Fault::Kind;

Fault::Fault(Kind kind, std::int64_t samples, std::mt19937_64& random)
    : kind_(kind),
      samples_(samples),
      phase_(uniform(random, 0, kTurn)),
      cycles_(uniform(random, 1, 4)) {
  const auto part = [&](double low, double high) {
    return std::llround(uniform(random, low, high) * static_cast<double>(samples));
  };
  const auto from_db = [&](double low, double high) {
    return std::pow(10, uniform(random, low, high) / 10);
  };
  const std::int64_t at = part(0.3, 0.6);
  if (kind == offset_step || kind == offset_settle || kind == gain_step || kind == gain_settle)
    intervals_ = {{at, at}};
  if (kind == loud || kind == muted) intervals_ = {{at, at + part(0.05, 0.3)}};
  for (int run = 1; kind == lost && run <= 4; ++run) {
    const std::int64_t begin = part(0.2 * run - 0.05, 0.2 * run + 0.05);
    intervals_.push_back({begin, begin + log_uniform(random, 16, 128)});
  }
  if (kind >= offset_step && kind <= offset_settle) size_ = std::sqrt(from_db(-10, 20));  // RMS.
  if (kind >= gain_step && kind <= gain_settle) {
    size_ = uniform(random, 3, 12) * (kind == gain_wander ? 0.5 : 1);  // dB.
    if (random() % 2 == 0) size_ = -size_;
  }
  if (kind == loud) size_ = from_db(6, 20);                  // Power.
  if (kind == filter) size_ = uniform(random, 0.12, 0.35);   // The passband's edge.
  if (kind == quantised) size_ = uniform(random, 0.7, 2);    // A step, in the noise's RMS.
  if (kind == mirror) size_ = std::sqrt(from_db(-35, -20));  // The image's amplitude.
  if (kind == shared) size_ = uniform(random, 0.3, 0.9);     // The correlation.
}

double Fault::noise_rise(Interval where) const {
  if (kind_ == loud && where.meets(intervals_[0])) return size_;
  return kind_ == quantised ? 1 + size_ * size_ / 6 : 1;
}

Signal Fault::make_noise(std::mt19937_64& random) const {
  // Marsaglia's polar method, with one draw for both parts: several times as fast as noise().
  Signal made(samples_ * channels());
  for (auto value = made.begin(); value != made.end();) {
    const std::uint64_t bits = random();
    const float x = static_cast<float>(static_cast<std::int32_t>(bits)) * 0x1p-31F;
    const float y = static_cast<float>(static_cast<std::int32_t>(bits >> 32U)) * 0x1p-31F;
    const float square = x * x + y * y;
    if (square >= 1 || square == 0) continue;
    const float gain = std::sqrt(-std::log(square) / square);
    *value++ = {gain * x, gain * y};
  }
  if (kind_ == loud) {
    for (std::int64_t n = intervals_[0].begin; n < intervals_[0].end; ++n)
      made[n] *= static_cast<float>(std::sqrt(size_));
  } else if (kind_ == shared) {
    const std::complex<float> common(std::polar(size_, phase_));
    const auto own = static_cast<float>(std::sqrt(1 - size_ * size_));
    for (std::size_t n = 0; n < made.size(); n += 2)
      made[n + 1] = common * made[n] + own * made[n + 1];
  }
  return made;
}

double Fault::course(std::int64_t sample) const {
  const auto whole = static_cast<double>(samples_);
  const double time = static_cast<double>(sample) / whole;
  if (kind_ == offset_slide || kind_ == gain_slide) return time;
  if (kind_ == offset_wander || kind_ == gain_wander) {
    const double angle = kTurn * cycles_ * time;
    return (2 * std::sin(angle + phase_) + std::sin(std::numbers::e * angle)) / 3;
  }
  const double since = static_cast<double>(sample - intervals_[0].begin) / whole;
  if (since < 0) return 0;
  return kind_ == offset_step || kind_ == gain_step ? 1 : std::exp(-20 * cycles_ * since);
}

void Fault::apply(Signal& samples) const {
  const std::complex<float> turned(std::polar(std::abs(size_), phase_));
  if (kind_ >= offset_step && kind_ <= offset_settle) {
    for (std::int64_t n = 0; n < samples_; ++n)
      samples[n] += turned * static_cast<float>(course(n));
  } else if (kind_ >= gain_step && kind_ <= gain_settle) {
    for (std::int64_t n = 0; n < samples_; ++n)
      samples[n] *= std::exp(static_cast<float>(size_ * course(n) * std::numbers::ln10 / 20));
  } else if (kind_ == lost || kind_ == muted) {
    for (const Interval& run : intervals_) std::fill_n(samples.begin() + run.begin, run.size(), 0);
  } else if (kind_ == filter) {
    samples = low_passed(std::move(samples), size_, size_ + 0.04, 0.01);
  } else if (kind_ == quantised) {
    const auto step = static_cast<float>(size_);
    for (auto& x : samples)
      x = {step * std::rint(x.real() / step), step * std::rint(x.imag() / step)};
  } else if (kind_ == mirror) {
    for (auto& x : samples) x += turned * std::conj(x);
  }
}

}  // namespace chirpd::synth
