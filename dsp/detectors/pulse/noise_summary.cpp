#include "dsp/detectors/pulse/noise_summary.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "dsp/detectors/pulse/cpu/kernels.hpp"
#include "dsp/detectors/pulse/keyed_floor.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::pulse {
namespace {

float lower_quartile(std::vector<float>& values) {
  return noise::ranked(values, (values.size() - 1) / 4);
}

/// From the scatter within parts, or where that is clearly too little, from one part to the next.
float cluster_of(std::span<const TileNoise> parts, std::vector<float>& scratch) {
  scratch.clear();
  for (const TileNoise& part : parts) {
    if (part.samples > 0) scratch.push_back(kSegment * (part.segment_square - 1));
  }
  const float within = std::max(1.0F, 1.15F * lower_quartile(scratch));
  scratch.clear();
  for (std::size_t i = 1; i < parts.size(); ++i) {
    const TileNoise& a = parts[i - 1];
    const TileNoise& b = parts[i];
    if (a.samples == 0 || b.samples == 0) continue;
    scratch.push_back(std::abs(std::log(a.power / b.power)) /
                      std::sqrt(1 / a.samples + 1 / b.samples));
  }
  if (scratch.empty()) return within;
  constexpr float kQuartileOfGaussian = 0.3186F;  // Of its magnitude.
  const float between = std::pow(lower_quartile(scratch) / kQuartileOfGaussian, 2.0F);
  // Noise that fades for longer than a segment shows within one too. Pulses do not.
  return std::clamp(between, within, within > 2 ? 40 * within : within);
}

/// The spectrum holds the train too, so its lines are cut to what the gaps have room for.
QuietNoise under_train(std::span<const TileNoise> parts, KeyedFloor floor,
                       std::vector<float>& scratch) {
  TileNoise mixed;
  for (const TileNoise& part : parts) pool(mixed, part);
  scratch.assign(mixed.spectrum, mixed.spectrum + kNoiseBands);
  const float upper = noise::ranked(scratch, 3 * kNoiseBands / 4);
  scratch.clear();
  for (const float band : mixed.spectrum) scratch.push_back(std::min(band, 1.5F * upper));
  TileNoise noise = gaussian_noise(floor.power, floor.samples, scratch);
  const float cut = std::accumulate(scratch.begin(), scratch.end(), 0.0F) / kNoiseBands;
  const float lines = 1 - cut * mixed.power / floor.power;
  for (int band = 0; band < kNoiseBands && lines > 0.1F; ++band) {
    const float line = (mixed.spectrum[band] - scratch[band]) / std::max(1 - cut, lines / 2);
    noise.spectrum[band] += lines * (line - noise.spectrum[band]);
  }
  return {noise, kSegment * (noise.segment_square - 1)};
}

}  // namespace

void pool(TileNoise& total, const TileNoise& part, float gain) {
  if (part.samples == 0) return;
  const float share = part.samples / (total.samples + part.samples);
  const float power = total.power + share * (part.power * gain - total.power);
  const float old = total.power / power;
  const float added = part.power * gain / power;
  const auto blend = [](float& value, float keep, float other, float take) {
    value = value * keep + other * take;
  };
  blend(total.square, (1 - share) * old * old, part.square, share * added * added);
  blend(total.cube, (1 - share) * old * old * old, part.cube, share * added * added * added);
  blend(total.segment_square, (1 - share) * old * old, part.segment_square, share * added * added);
  cpu::blend_bands(total.spectrum, (1 - share) * old, part.spectrum, share * added);
  if (const float samples = total.stretch_samples + part.stretch_samples; samples > 0) {
    // Kept as a variance: these samples are not all of them, so their mean is not quite the power.
    const auto about_power = [](float square, float ratio) {
      return (square - 1) * ratio * ratio + (ratio - 1) * (ratio - 1);
    };
    total.stretch_square = 1 + (total.stretch_samples * about_power(total.stretch_square, old) +
                                part.stretch_samples * about_power(part.stretch_square, added)) /
                                   samples;
    total.stretch_samples = samples;
  }
  if (total.samples == 0) std::ranges::copy(part.runs, total.runs);
  total.power = power;
  total.samples += part.samples;
}

TileNoise gaussian_noise(float power, float samples, std::span<const float> spectrum) {
  TileNoise noise{.power = power, .samples = samples, .square = 2, .cube = 6, .segment_square = 1};
  const float mean = std::accumulate(spectrum.begin(), spectrum.end(), 0.0F) / kNoiseBands;
  for (int band = 0; band < kNoiseBands; ++band) {
    noise.spectrum[band] = mean > 0 ? spectrum[band] / mean : 1;
    noise.segment_square += noise.spectrum[band] * noise.spectrum[band] / (kNoiseBands * kSegment);
  }
  return noise;
}

TileNoise without_notches(TileNoise noise, std::span<const float> notches, float passed) {
  const float lost = std::reduce(notches.begin(), notches.end()) / kNoiseBands;
  const float left = std::max(1 - lost / passed, 0.1F);
  cpu::blend_bands(noise.spectrum, left, notches.data(), 1 / passed);
  noise.power /= left;
  for (float& run : noise.runs) run /= left;
  return noise;
}

void limit_weight(TileNoise& total, float samples) {
  if (total.samples <= samples) return;
  total.stretch_samples *= samples / total.samples;
  total.samples = samples;
}

HotTest::HotTest(const TileNoise& noise) {
  // Several bands at a time, so that no step waits for the one before.
  constexpr int kTogether = 16;
  std::array<float, kTogether> squares{};
  std::array<float, kTogether> peaks{};
  for (int first = 0; first < kNoiseBands; first += kTogether) {
    for (int i = 0; i < kTogether; ++i) {
      const float band = noise.spectrum[first + i];
      squares[i] += band * band;
      peaks[i] = larger(peaks[i], band);
    }
  }
  const float cluster = std::accumulate(squares.begin(), squares.end(), 0.0F) / kNoiseBands;
  const float peak = std::ranges::max(peaks);
  // About four sigma, with the long tail that the strongest line would have if it were noise.
  for (int scale = 0; scale < 2; ++scale) {
    const auto samples = static_cast<float>(hot_segments(scale) * kSegment);
    limits_[scale] = 1 + 3.8F * std::sqrt(cluster / samples) +
                     5 * std::min(1.0F, peak / std::min<float>(samples, kNoiseBands));
  }
}

QuietNoise quiet_noise(std::span<const TileNoise> parts, std::vector<float>& scratch) {
  scratch.clear();
  for (const TileNoise& part : parts) {
    if (part.samples > 0) scratch.push_back(part.power);
  }
  if (scratch.empty()) return {};
  double centre = lower_quartile(scratch);
  // A steady envelope that comes back after noise far under it is a train that is seldom off.
  scratch.clear();
  std::size_t steady = 0;
  for (std::size_t i = parts.size(); i-- > 0;) {
    const TileNoise& part = parts[i];
    if (part.samples == 0) continue;
    steady += part.steady() ? 1 : 0;
    if (steady > 0 && !part.steady() && 3 * part.power < centre) scratch.push_back(part.power);
  }
  if (2 * steady > parts.size() && scratch.size() > 1 + parts.size() / 32)
    centre = noise::ranked(scratch, scratch.size() / 2);
  if (const auto keyed = keyed_floor(parts, scratch)) return under_train(parts, *keyed, scratch);
  QuietNoise quiet{.cluster = cluster_of(parts, scratch)};
  const auto agrees = [&](const TileNoise& part) {
    return part.samples > 0 &&
           std::abs(std::log(part.power / centre)) < 4.5 * std::sqrt(quiet.cluster / part.samples);
  };
  for (int round = 0; round < 2; ++round) {
    double sum = 0;
    double samples = 0;
    for (const TileNoise& part : parts) {
      if (!agrees(part)) continue;
      sum += double{part.power} * part.samples;
      samples += part.samples;
    }
    if (samples > 0) centre = sum / samples;
  }
  for (const TileNoise& part : parts) {
    if (agrees(part)) pool(quiet.noise, part);
  }
  const HotTest hot(quiet.noise);
  const auto is_hot = [&](const TileNoise& part) {
    return agrees(part) && hot(part, quiet.noise.power);
  };
  if (std::ranges::none_of(parts, is_hot)) return quiet;
  TileNoise cool;
  for (const TileNoise& part : parts) {
    if (agrees(part) && !is_hot(part)) pool(cool, part);
  }
  if (4 * cool.samples >= quiet.noise.samples) quiet.noise = cool;
  return quiet;
}

bool alike(const TileNoise& a, const TileNoise& b) {
  const float cluster =
      std::max({1.0F, kSegment * (a.segment_square - 1), kSegment * (b.segment_square - 1)});
  const float variance = 1 / a.samples + 1 / b.samples;
  // The scatter of a steady envelope is small, and thresholds follow it in proportion.
  const float scatter = std::clamp(std::min(a.square, b.square) - 1, 0.02F, 1.0F);
  if (std::abs(a.square - b.square) >
      std::sqrt(scatter) * (0.1F + 10 * std::sqrt(variance * cluster)))
    return false;
  // The share of the power that has moved to other bands, beyond what chance moves.
  float moved = 0;
  for (int band = 0; band < kNoiseBands; ++band) {
    const float chance =
        4 * std::sqrt(variance * kNoiseBands * a.spectrum[band] * b.spectrum[band]);
    moved += std::max(0.0F, std::abs(a.spectrum[band] - b.spectrum[band]) - chance);
  }
  const float widely = [&] {
    float sum = 0;
    for (int first = 0; first < kNoiseBands; first += 16) {
      float difference = 0;
      for (int band = first; band < first + 16; ++band)
        difference += a.spectrum[band] - b.spectrum[band];
      sum += std::abs(difference);
    }
    return sum / kNoiseBands;
  }();
  return moved < 0.02F * kNoiseBands && widely < 0.1F + 2 * std::sqrt(16 * variance * cluster);
}

}  // namespace chirpd::dsp::pulse
