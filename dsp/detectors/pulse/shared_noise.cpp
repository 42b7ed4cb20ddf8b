#include "dsp/detectors/pulse/shared_noise.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace chirpd::dsp::pulse {
namespace {

/// A segment this far over the floor holds a pulse: the sum of 16 exponentials gets there with a
/// probability of 5e-6.
constexpr float kLoudSegment = 2.5F;
constexpr float kKeptOfLooks = 0.875F;

/// std::norm, which may take a root and square it.
float power_of(std::complex<float> x) { return x.real() * x.real() + x.imag() * x.imag(); }

/// The sum of a · conj(b).
std::complex<float> inner_product(const std::complex<float>* a, const std::complex<float>* b,
                                  std::size_t count) {
  float re = 0;
  float im = 0;
  for (std::size_t i = 0; i < count; ++i) {
    re += a[i].real() * b[i].real() + a[i].imag() * b[i].imag();
    im += a[i].imag() * b[i].real() - a[i].real() * b[i].imag();
  }
  return {re, im};
}

/// Of a Hermitian matrix with no negative one, by power iteration from its strongest row.
double largest_eigenvalue(std::span<const std::complex<float>> matrix, std::size_t size) {
  const auto length = [&](const std::complex<float>* row) {
    return std::sqrt(inner_product(row, row, size).real());
  };
  const std::complex<float>* strongest = matrix.data();
  for (std::size_t row = 1; row < size; ++row) {
    if (length(&matrix[row * size]) > length(strongest)) strongest = &matrix[row * size];
  }
  std::vector<std::complex<float>> vector(strongest, strongest + size);
  std::vector<std::complex<float>> next(size);
  for (int round = 0; round < 16; ++round) {
    const float unit = 1 / length(vector.data());
    for (std::size_t row = 0; row < size; ++row)
      next[row] = unit * inner_product(vector.data(), &matrix[row * size], size);
    vector.swap(next);
  }
  return length(vector.data());
}

}  // namespace

void SharedNoise::advance(Range tiles, std::span<const float> floors, bool anew) {
  if (channels_ == 1) return;
  if (anew || products_.empty()) {
    products_.assign(channels_ * channels_, 0);
    samples_ = 0;
    samples_spread_ = segments_spread_ = {};
    age_ = due_ = 0;
  }
  if (age_++ < due_ || tiles.count <= 0) return;
  const Span span = Span{tiles.first * kTile, tiles.end() * kTile}.within(
      {0, tiles.first * kTile + kLookSamples});
  const Chunk chunk{span, Chunk::kNoFilter, reinterpret_cast<float*>(look_.bytes().data())};
  engine_.read({&chunk, 1});
  values_.resize(channels_ * span.width());
  auto out = values_.begin();
  for (std::int64_t channel = 0; channel < static_cast<std::int64_t>(channels_); ++channel) {
    for (int i = 0; i < span.width(); ++i) *out++ = {chunk.re(channel)[i], chunk.im(channel)[i]};
  }
  add(floors);
  // Sooner while the estimate is young, or has found nothing but zeros and pulses.
  if (samples_ < kTile) age_ = 0;
  due_ = age_ + std::clamp<std::int64_t>(age_, 4, 256 * static_cast<std::int64_t>(channels_));
  if (samples_ > 0) solve();
}

void SharedNoise::add(std::span<const float> floors) {
  const std::size_t count = values_.size() / channels_;
  std::vector<float> total(count);
  for (std::size_t channel = 0; channel < channels_; ++channel) {
    const float gain = floors[channel] > 0 ? 1 / std::sqrt(floors[channel]) : 0;
    for (std::size_t i = 0; i < count; ++i)
      total[i] += power_of(values_[channel * count + i] *= gain);
  }
  const auto live = std::ranges::count_if(floors, [](float floor) { return floor > 0; });
  std::size_t kept = 0;  // The quiet segments move to the front.
  for (std::size_t first = 0; first < count; first += kSegment) {
    const float sum = std::accumulate(&total[first], &total[first] + kSegment, 0.0F);
    if (!(sum > 0 && sum < kLoudSegment * static_cast<float>(kSegment * live))) continue;
    for (std::size_t i = first; i < first + kSegment; ++i, ++kept) {
      total[kept] = total[i];
      for (std::size_t row = 0; row < values_.size(); row += count)
        values_[row + kept] = values_[row + i];
    }
  }
  if (kept == 0) return;

  const auto squared_deviations = [&](std::size_t width, auto power) {
    double sum = 0;
    double squares = 0;
    for (std::size_t first = 0; first < kept; first += width) {
      double value = 0;
      for (std::size_t i = first; i < first + width; ++i) value += power(i);
      sum += value;
      squares += value * value;
    }
    return squares - sum * sum * static_cast<double>(width) / static_cast<double>(kept);
  };
  const auto add_to = [&](Spread& spread, std::size_t width) {
    spread = {kKeptOfLooks * spread.own, kKeptOfLooks * spread.total};
    spread.total += squared_deviations(width, [&](std::size_t i) { return total[i]; });
    for (std::size_t row = 0; row < values_.size(); row += count)
      spread.own +=
          squared_deviations(width, [&](std::size_t i) { return power_of(values_[row + i]); });
  };
  add_to(samples_spread_, 1);
  add_to(segments_spread_, kSegment);
  samples_ = kKeptOfLooks * samples_ + static_cast<double>(kept);
  for (std::size_t a = 0; a < channels_; ++a) {
    for (std::size_t b = 0; b <= a; ++b) {
      std::complex<float>& product = products_[a * channels_ + b];
      product =
          kKeptOfLooks * product + inner_product(&values_[a * count], &values_[b * count], kept);
      products_[b * channels_ + a] = std::conj(product);
    }
  }
}

void SharedNoise::solve() {
  std::vector<std::complex<float>> matrix(products_.size());
  double live = 0;
  double squares = 0;  // Of the eigenvalues.
  for (std::size_t a = 0; a < channels_; ++a) {
    const float own = products_[a * (channels_ + 1)].real();
    live += own > 0 ? 1 : 0;
    for (std::size_t b = 0; b < channels_; ++b) {
      const float both = std::sqrt(own * products_[b * (channels_ + 1)].real());
      if (both > 0) matrix[a * channels_ + b] = products_[a * channels_ + b] / both;
      squares += power_of(matrix[a * channels_ + b]);
    }
  }
  // Chance alone gives each pair a squared correlation of 1 / samples.
  const double scatter = squares / live - 1 - (live - 1) / samples_;
  sharing_ = {};
  if (!(scatter > 0)) return;
  // A carrier in all channels is shared too, but does not make their powers rise and fall together.
  // Their measured spread is far less precise, so it counts only where it is clearly less.
  const double spread = samples_spread_.ratio();
  const double share =
      spread * (1 + 8 / std::sqrt(samples_)) < 1 + scatter ? (spread - 1) / scatter : 1;
  sharing_.instant = {1 + share * scatter,
                      1 + std::sqrt(share) * (largest_eigenvalue(matrix, channels_) - 1)};
  // Likewise for a segment, where narrow noise is a larger part of the spread than in one sample.
  if (segments_spread_.ratio() >
      sharing_.instant.cluster * (1 + 4 * std::sqrt(2 * kSegment / samples_)))
    sharing_.segment_cluster = segments_spread_.ratio();
}

}  // namespace chirpd::dsp::pulse
