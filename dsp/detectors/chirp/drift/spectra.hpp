#pragma once

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <type_traits>

#include "dsp/detectors/chirp/drift/planes.hpp"
#include "dsp/front/decode.hpp"
#include "dsp/front/median.hpp"

// The noise of a block of power spectra, whose zero and scale are not known: a floor and a
// deviation for each channel, and then the shape of its distribution. These are steps, as in
// planes.hpp. A power of 0 is missing, and so is an estimate that is NaN.
namespace chirpd::dsp::drift {

/// Whatever fills less than half of so many channels stays a signal.
inline constexpr int kFloorChannels = 31;
/// About so many channels of a spectrum share its gain.
inline constexpr int kBandChannels = 256;

/// [spectrum][channel]
template <class T>
struct DecodeSpectra {
  const std::byte* staging;
  std::int64_t first;
  std::int64_t staging_samples;
  int channels;
  bool big_endian;
  const float* mask;
  float* powers;
  std::uint8_t* nonfinite;  ///< [spectrum]

  CHIRPD_HOST_DEVICE void operator()(int row, int channel) const {
    constexpr int kRun = 32;  // So many equal values are filler.
    const std::byte* raw = staging + wrap_once(first + row, staging_samples) * channels * sizeof(T);
    const auto at = [&](int i) { return decode_component<T>(raw + i * sizeof(T), big_endian); };
    const Sample own{at(channel), 0};
    const int from = smaller(channel / kRun * kRun, channels - kRun);
    int same = 0;
    while (same < kRun && at(from + same) == own.re) ++same;
    if (!own.finite()) nonfinite[row] = 1;
    // Integers count from the bottom of their range.
    powers[std::int64_t{row} * channels + channel] =
        own.finite() && same < kRun ? (own.re + (std::is_integral_v<T> ? 1 : 0)) * mask[channel]
                                    : 0;
  }
};

/// Sums over one band of one spectrum, in deviations from its mean.
struct Moments {
  float count, squares, cubes;
  float neighbours;  ///< Of the products of adjacent channels.
};

/// A view of the back end's memory.
struct SpectraBlock {
  Block block;
  int channels = 0;
  int margin = 0;                 ///< Zeros on either side of a row of `standard`.
  const float* powers = nullptr;  ///< [slot][channel]
  float* standard = nullptr;      ///< [row][channel], in deviations from the floor.
  Moments* moments = nullptr;     ///< [row][band]
  // [channel]:
  float* ceiling = nullptr;  ///< What lies above it is no noise.
  float* floor = nullptr;
  float* deviation = nullptr;
  float* work[2] = {};

  [[nodiscard]] CHIRPD_HOST_DEVICE int bands() const { return larger(channels / kBandChannels, 1); }
  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t pitch() const { return channels + 2 * margin; }
  [[nodiscard]] CHIRPD_HOST_DEVICE float* row(int index) const {
    return standard + index * pitch() + margin;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float power(int index, int channel) const {
    return powers[block.slot(index) * channels + channel];
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE bool is_noise(float value, int channel) const {
    return value != 0 && value <= ceiling[channel];
  }
};

/// Of those of value(0) … value(count - 1) that are not NaN.
template <class Value>
CHIRPD_HOST_DEVICE float median_of_known(int count, Value value) {
  float known[noise::kSortSize];
  int found = 0;
  for (int i = 0; i < count; ++i) {
    known[found] = value(i);
    found += std::isnan(known[found]) ? 0 : 1;
  }
  return found > 0 ? noise::median_of<float>(found, [&](int i) { return known[i]; }) : NAN;
}

CHIRPD_HOST_DEVICE float median_around(const float* values, int channel, int channels) {
  const int first = bounded(channel - kFloorChannels / 2, 0, channels - kFloorChannels);
  return median_of_known(kFloorChannels, [&](int i) { return values[first + i]; });
}

/// A channel's median over time, and how far its values lie under that, where no signal reaches.
struct FindCentre : SpectraBlock {
  CHIRPD_HOST_DEVICE void operator()(int /*row*/, int channel) const {
    const int count = smaller(block.frames, noise::kSortSize);
    const auto value = [&](int i) {
      const float own = power(i * block.frames / count, channel);
      return own != 0 ? own : NAN;
    };
    const float centre = median_of_known(count, value);
    float under = 0;
    float known = 0;
    for (int i = 0; i < count; ++i) {
      under += value(i) < centre ? centre - value(i) : 0;
      known += std::isnan(value(i)) ? 0 : 1;
    }
    work[0][channel] = centre;
    work[1][channel] = under / known;
  }
};

/// 6 deviations up, in Gaussian noise. It cuts into the tail of other noise, but alike in every
/// channel, and the moments make up for that.
struct SetCeiling : SpectraBlock {
  CHIRPD_HOST_DEVICE void operator()(int /*row*/, int channel) const {
    const float under = median_around(work[1], channel, channels);
    ceiling[channel] =
        under > 0 ? median_around(work[0], channel, channels) + 16 * under : INFINITY;
  }
};

struct FindMean : SpectraBlock {
  CHIRPD_HOST_DEVICE void operator()(int /*row*/, int channel) const {
    double sum = 0;
    int count = 0;
    for (int index = 0; index < block.frames; ++index) {
      const float value = power(index, channel);
      sum += is_noise(value, channel) ? value : 0;
      count += is_noise(value, channel) ? 1 : 0;
    }
    work[0][channel] = count > 0 ? static_cast<float>(sum / count) : NAN;
  }
};

/// The median of the means nearby. No signal lies under it, so a channel that clearly does is in a
/// notch of the pass band, as between two coarse channels, and has its own mean.
struct FindFloor : SpectraBlock {
  CHIRPD_HOST_DEVICE void operator()(int /*row*/, int channel) const {
    const float median = median_around(work[0], channel, channels);
    // About 4 of a mean's.
    const float errors = (ceiling[channel] - median) / sqrtf(2 * static_cast<float>(block.frames));
    floor[channel] = work[0][channel] < median - errors ? work[0][channel] : median;
  }
};

struct SmoothDeviation : SpectraBlock {
  CHIRPD_HOST_DEVICE void operator()(int /*row*/, int channel) const {
    work[1][channel] = median_around(work[0], channel, channels);
  }
};

/// From the difference to a channel that is near enough to share a moving gain, and too far to
/// share its noise.
struct FindDeviation : SpectraBlock {
  CHIRPD_HOST_DEVICE void operator()(int /*row*/, int channel) const {
    const int other = channel + 3 < channels ? channel + 3 : channel - 3;
    double sum = 0;
    int count = 0;
    for (int index = 0; index < block.frames; ++index) {
      const float a = power(index, channel);
      const float b = power(index, other);
      if (!is_noise(a, channel) || !is_noise(b, other)) continue;
      const double difference = (a - floor[channel]) - (b - floor[other]);
      sum += difference * difference;
      ++count;
    }
    work[0][channel] = count > 0 ? static_cast<float>(sqrt(sum / (2 * count))) : NAN;
  }
};

/// The mean of the medians nearby that agree with the channel's own, within four of their errors.
struct SettleDeviation : SpectraBlock {
  CHIRPD_HOST_DEVICE void operator()(int /*row*/, int channel) const {
    const float tolerance = expf(5 / sqrtf(static_cast<float>(kFloorChannels * block.frames)));
    const float own = work[1][channel];
    float sum = 0;
    float count = 0;
    for (int step = -4; step <= 4; ++step) {
      const int other = channel + step * kFloorChannels;
      const float value = other >= 0 && other < channels ? work[1][other] : NAN;
      if (!(value < own * tolerance && own < value * tolerance)) continue;
      sum += value;
      count += 1;
    }
    deviation[channel] = count > 0 ? sum / count : 0;
  }
};

/// [row][channel]
struct Standardise : SpectraBlock {
  CHIRPD_HOST_DEVICE void operator()(int index, int channel) const {
    const float value = power(index, channel);
    row(index)[channel] =
        value != 0 && deviation[channel] > 0
            ? bounded((value - floor[channel]) / deviation[channel], -1e18F, 1e18F)
            : NAN;
  }
};

/// [row][band]. Takes out what the band's channels have in common, as when the gain moves, and
/// turns down a band that a burst has made far louder.
struct LevelBand : SpectraBlock {
  CHIRPD_HOST_DEVICE void operator()(int index, int band) const {
    constexpr float kFar = 16;
    const int first = band * kBandChannels;
    const int count = band + 1 < bands() ? kBandChannels : channels - first;
    float* values = row(index) + first;
    const float centre = median_of_known(
        kFloorChannels, [&](int i) { return values[i * (count - 1) / (kFloorChannels - 1)]; });
    const auto is_near = [&](int i) { return fabsf(values[i] - centre) < kFar; };
    Moments sums{};
    float mean = 0;
    for (int i = 0; i < count; ++i) {
      mean += is_near(i) ? values[i] : 0;
      sums.count += is_near(i) ? 1 : 0;
    }
    mean /= larger(sums.count, 1.0F);
    for (int i = 0; i < count; ++i) {
      const float own = is_near(i) ? values[i] - mean : 0;
      sums.squares += own * own;
      sums.cubes += own * own * own;
      sums.neighbours += i + 1 < count && is_near(i + 1) ? own * (values[i + 1] - mean) : 0;
    }
    const float scale = 1 / larger(sqrtf(sums.squares / larger(sums.count, 1.0F)) / 2, 1.0F);
    for (int i = 0; i < count; ++i)
      values[i] = values[i] - mean > -kFar ? (values[i] - mean) * scale : 0;
    // A loud spectrum hardly counts, unless all are.
    const float weight = scale < 1 ? 0.01F : 1;
    const float squared = weight * scale * scale;
    moments[std::int64_t{index} * bands() + band] = {weight * sums.count, squared * sums.squares,
                                                     squared * scale * sums.cubes,
                                                     squared * sums.neighbours};
  }
};

/// Fills `standard` and `moments`. `each(rows, columns, step)` runs a step.
template <class Each>
void standardise(const SpectraBlock& s, const Each& each) {
  each(1, s.channels, FindCentre{s});
  each(1, s.channels, SetCeiling{s});
  each(1, s.channels, FindMean{s});
  each(1, s.channels, FindFloor{s});
  each(1, s.channels, FindDeviation{s});
  each(1, s.channels, SmoothDeviation{s});
  each(1, s.channels, SettleDeviation{s});
  each(s.block.frames, s.channels, Standardise{s});
  each(s.block.frames, s.bands(), LevelBand{s});
}

/// The weights that make a plane's cells from the channels within `reach` of them, as
/// [on a channel, or halfway to the next][2 · reach + 1].
struct Smear {
  const float* taps = nullptr;
  int reach = 0;

  [[nodiscard]] static int reach_for(double channels) { return static_cast<int>(channels / 2) + 1; }
};

}  // namespace chirpd::dsp::drift
