#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "dsp/cpu/fft.hpp"
#include "dsp/detectors/range_doppler/array.hpp"
#include "dsp/detectors/range_doppler/blanking.hpp"
#include "dsp/detectors/range_doppler/cfar.hpp"
#include "dsp/detectors/range_doppler/pulse_order.hpp"

// The range-Doppler detector's vector code.
namespace chirpd::dsp::cpu {

/// Converts a pulse's components to floats, in their stored order. False if any may be non-finite.
bool decode_pulse(const radar::PulseOrder& order, const std::byte* pulse, float* components);

/// Blanking, the clutter filter, window and transform across pulses, for a vector of samples at a
/// time.
struct DopplerTransform {
  DopplerTransform(const std::vector<float>& pulse_taps, Clutter filter, bool skip_zeros,
                   const radar::Blanking& bursts);

  [[nodiscard]] static std::int64_t scratch_floats(int pulses);

  /// In place, on `count` samples from `first` on, which it also multiplies by `sample_taps`. Each
  /// pulse is `step` floats after the one before. Returns how many values it blanked.
  int run(Planar first, std::int64_t step, const float* sample_taps, int count,
          float* scratch) const;

  int pulses;
  Clutter clutter;
  bool zero_is_lost;
  radar::Blanking blanking;
  std::vector<float> taps;
  std::optional<LaneFft> fft;  ///< Empty for one pulse.
  /// For a length that goes by Bluestein's convolution; otherwise empty.
  std::vector<std::complex<float>> chirp;
  std::vector<std::complex<float>> chirp_filter;
};

/// The sum of `a` times the conjugate of `b`.
[[nodiscard]] Sample inner_product(Planar a, Planar b, int count);

/// Sets `weights`, which are laid out as the gather's own, to those times the tuning's tone.
void tune_weights(const radar::Gather& gather, const radar::Tuning& tuning, float* weights);
[[nodiscard]] radar::Snapshot weigh_row(const radar::Gather& gather, const radar::Tuning& tuning,
                                        Planar row, const float* weights);

/// As a team's in angles.hpp.
[[nodiscard]] int strongest_beam(const radar::Array& array, const radar::Phasor* values);

[[nodiscard]] std::int64_t screen_scratch_floats(const radar::AxisShape& range);

/// Lists the ranges in one Doppler bin that are worth the full test, and returns how many. The map
/// and the range's tables must be padded. `scratch` starts as zeros.
int screen_row(const radar::Map& map, int doppler, float* scratch, int* ranges);

}  // namespace chirpd::dsp::cpu
