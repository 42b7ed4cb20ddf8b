#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/core/host_device.hpp"
#include "dsp/detectors/range_doppler/rules.hpp"

// What both back ends need to find a peak's directions. Tables lie in the back end's memory.
namespace chirpd::dsp::radar {

/// A complex number that kernels can use too.
struct Phasor {
  float re;
  float im;

  [[nodiscard]] CHIRPD_HOST_DEVICE Phasor conj() const { return {re, -im}; }
  [[nodiscard]] CHIRPD_HOST_DEVICE float power() const { return re * re + im * im; }
  CHIRPD_HOST_DEVICE Phasor operator+(Phasor other) const { return {re + other.re, im + other.im}; }
  CHIRPD_HOST_DEVICE Phasor operator-(Phasor other) const { return {re - other.re, im - other.im}; }
  CHIRPD_HOST_DEVICE Phasor operator*(float factor) const { return {re * factor, im * factor}; }
  CHIRPD_HOST_DEVICE Phasor operator*(Phasor other) const {
    return {re * other.re - im * other.im, re * other.im + im * other.re};
  }
};

CHIRPD_HOST_DEVICE Phasor phasor_of(float radians) {
  Phasor made{};
#ifdef __CUDA_ARCH__
  sincospif(radians * 0.318309886F, &made.im, &made.re);
#else
  made = {cosf(radians), sinf(radians)};
#endif
  return made;
}

/// One channel's value at a peak.
struct Snapshot {
  Phasor cell;   ///< Through the range axis' taper, like the map's.
  Phasor spare;  ///< What it would be with no taper, less that. The peak's own echo cancels here.
};

/// Weight n, from `first` to before `end`, goes with sample `start + n` of a row, and with the tone
/// exp(-2πi (cell + offset) n / samples).
struct Tuning {
  int start, first, end;
  int cell;
  float offset;
};

/// How a channel's value at a peak comes from its row, as survey.hpp describes it.
struct Gather {
  int samples = 0;
  int length = 0;  ///< Of the weights.
  int pitch = 0;
  bool beats = true;
  int lead = 0;           ///< The cell of range 0.
  float spare_noise = 0;  ///< Over the noise in a cell.
  Lean lean;
  const float* weights = nullptr;  ///< [cell, spare][re, im][pitch].

  /// To the middle of a cell, as the map has it.
  [[nodiscard]] CHIRPD_HOST_DEVICE Tuning tune(int range) const {
    if (beats) return {0, 0, length, range, 0};
    const int start = range - lead;
    return {start, larger(-start, 0), smaller(length, samples - start), 0, 0};
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE Tuning tune(const Peak& peak) const {
    Tuning tuning = tune(peak.range);
    if (beats) tuning.offset = lean.offset(peak.beside[0], peak.power);
    return tuning;
  }
};

/// Direction cosines along X and Z: sin(azimuth) cos(elevation), and sin(elevation).
struct Direction {
  float along[2];
};

/// A channel that takes part.
struct Element {
  int channel;
  float turn;      ///< When its transmitter fires, in pulse periods.
  float place[2];  ///< From the array's centre, in radians for each unit of a Direction.
  Phasor gain;     ///< With a mean power of 1.

  [[nodiscard]] CHIRPD_HOST_DEVICE Phasor phase(const Direction& from) const {
    return phasor_of(place[0] * from.along[0] + place[1] * from.along[1]);
  }
};

struct Array {
  static constexpr int kBeamBlock = 32;

  int size = 0;  ///< Of `elements`. 0 if no angles are wanted.
  int pulses = 0;
  int folds = 1;          ///< The velocities that are tried for one Doppler bin.
  bool mirrored = false;  ///< The rows hold the conjugate of the echo's phase.
  bool splits = false;    ///< It has enough places to tell two echoes from one.
  float freedom = 1;      ///< The complex dimensions of a snapshot that two echoes leave over.
  /// Sums of the elements' places' products: XX, XZ and ZZ. 0 along an axis that has no extent.
  float moments[3] = {};
  float usual_level = 1;  ///< The CFAR's level in noise of mean 1.
  Lean doppler_lean;
  Gather gather;
  int beams = 0;  ///< A multiple of kBeamBlock.

  const Element* elements = nullptr;
  const Direction* directions = nullptr;  ///< [beams].
  /// The conjugates of the beams' phases, as [block][element][re, im][beam of the block].
  const float* beam_weights = nullptr;

  /// For the first element.
  [[nodiscard]] CHIRPD_HOST_DEVICE const float* weights_of(int beam) const {
    return beam_weights + std::int64_t{beam / kBeamBlock} * size * 2 * kBeamBlock +
           beam % kBeamBlock;
  }
};

/// Where the echoes in a peak's cell come from. Aligned, so that a GPU stores it in few pieces.
struct alignas(16) Bearings {
  float bins;     ///< Doppler, unfolded.
  Direction one;  ///< If there is one echo.
  /// The share of the cell's power that two echoes explain and one does not. 0 if one will do.
  float gain;
  Direction two[2];
  float shares[2];  ///< Each one's power over the cell's.
};

}  // namespace chirpd::dsp::radar
