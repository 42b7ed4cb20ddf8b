#include "dsp/detectors/burst/thresholds.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "dsp/core/statistics.hpp"

namespace chirpd::dsp::burst {
namespace {

constexpr int kCorrelationSteps = 16;
constexpr double kRoughnessStep = 0.02;
/// No receiver's floor is steadier than this, however many cells are added.
constexpr double kLeastRise = 1.12;
/// Measured in noise.
constexpr double kClumping = 4;

/// A sum of correlated powers is one of independent powers, weighted by eigenvalues.
struct Eigenvalues {
  double sum = 0;
  double squares = 0;
  double cubes = 0;
  double largest = 0;

  void add(double value, double count = 1) {
    sum += count * value;
    squares += count * value * value;
    cubes += count * value * value * value;
    largest = std::max(largest, value);
  }
  /// Those of two axes, as shares of their sum.
  Eigenvalues operator*(const Eigenvalues& other) const {
    const double total = sum * other.sum;
    return {1, squares * other.squares / std::pow(total, 2),
            cubes * other.cubes / std::pow(total, 3), largest * other.largest / total};
  }
};

/// A box of w columns takes w independent samples in each frame length, and weighs each by the
/// squares of the windows that cover it. One or two columns take fewer than there are frames.
Eigenvalues of_box(int frames, int columns) {
  Eigenvalues along;
  if (columns <= 2) {
    along.add(columns == 1 ? 1 : 5);
    along.add(1, columns - 1);
    Eigenvalues across;
    for (int i = 1; i <= frames; ++i)
      across.add(1 + std::cos(std::numbers::pi * i / (frames + 1)) / 3);
    return along * across;
  }
  if (frames == 1) {
    // Those of the columns' Toeplitz matrix, to within 1% of their sum.
    for (int i = 1; i <= columns; ++i)
      along.add(std::pow(std::cos(std::numbers::pi / 2 * i / (columns + 1.4)), 4));
    return along;
  }
  const int per_hop = columns / 2 + 1;
  for (int i = 0; i < per_hop; ++i) {
    const double rising = std::pow(std::sin(std::numbers::pi / 2 * (i + 0.5) / per_hop), 2);
    along.add(rising * rising, 2);
    along.add(rising * rising + (1 - rising) * (1 - rising),
              (frames - 1.0) * columns / 2 / per_hop);
  }
  return along;
}

}  // namespace

Thresholds::Thresholds(const BurstDesign& design, const Threshold& wanted) : design_(design) {
  switch (wanted.kind) {
    case Threshold::Kind::snr_db:
      log_pfa_ = log_tail(std::pow(10, wanted.value / 10), design.input.channels);
      break;
    case Threshold::Kind::sigma:
      log_pfa_ = log_tail_for_sigma(wanted.value);
      break;
    case Threshold::Kind::pfa:
      log_pfa_ = std::log(wanted.value);
      break;
    case Threshold::Kind::false_alarm_rate:
      log_pfa_ = -20;
      for (int round = 0; round < 3; ++round)
        log_pfa_ = std::min(std::log(wanted.value) - std::log(chances_per_s(log_pfa_)), -2.0);
      break;
  }
  log_pfa_ = std::min(log_pfa_, -2.0);
}

bool Thresholds::is_searched(int time_level, int band_level) const {
  return time_level + band_level <= kAreaLevels && 2 << band_level <= design_.columns;
}

double Thresholds::chances_per_s(double log_probability) const {
  double boxes = 0;
  for (int a = 0; a < kTimeLevels; ++a) {
    for (int b = 0; is_searched(a, b); ++b) boxes += 1.0 / box_step(a) / box_step(b);
  }
  // Boxes that overlap fire together, and the more so the lower the threshold.
  const double together = 1 + kClumping / std::sqrt(-log_probability);
  return boxes / together * design_.columns * design_.input.sample_rate_hz / design_.hop;
}

const Gate& Thresholds::gate(double floor_frames, double roughness, double correlation) {
  const int octaves = std::ilogb(std::max(floor_frames, 1.0));
  const auto step = static_cast<int>(std::lround(correlation * kCorrelationSteps));
  const auto rough_steps = static_cast<int>(std::min(roughness, 0.3) / kRoughnessStep);
  const auto [found, is_new] = gates_.try_emplace({octaves, rough_steps, step});
  if (!is_new) return found->second;

  const double others = design_.input.channels - 1;
  Eigenvalues channels;
  channels.add(1 + others * step / kCorrelationSteps);
  channels.add(1 - 1.0 * step / kCorrelationSteps, others);
  for (int a = 0; a < kTimeLevels; ++a) {
    for (int b = 0; b < kBandLevels; ++b) {
      float& least = found->second.least[a][b];
      least = INFINITY;
      if (!is_searched(a, b)) continue;
      // A shifted gamma variable with the sum's variance, and a tail between its skew's and its
      // largest term's.
      const Eigenvalues box = of_box(1 << a, 1 << b) * channels;
      const double scale = std::sqrt(box.largest * box.cubes / box.squares);
      const double terms = box.squares / (scale * scale);
      const double rise = scale * terms * (snr_for_log_tail(log_pfa_, terms) - 1);
      // The floor errs alike over 16 columns or so.
      const double floor_variance = 4 * channels.squares / std::pow(channels.sum, 2) /
                                        std::ldexp(std::max(1 << b, 16), octaves) +
                                    std::pow(rough_steps * kRoughnessStep, 2);
      const double doubt = -2 * log_pfa_ * floor_variance * (1 + rise) * (1 + rise);
      const double mean = std::max(1 + std::sqrt(rise * rise + doubt), kLeastRise);
      least = static_cast<float>(std::ldexp(mean, a + b));
    }
  }
  return found->second;
}

}  // namespace chirpd::dsp::burst
