#pragma once

#include <cmath>
#include <cstdint>

#include "dsp/core/host_device.hpp"
#include "dsp/core/search.hpp"

namespace chirpd::dsp::radar {

/// The ordered-statistic CFAR takes the training cell this far up their order.
inline constexpr float kOrderedShare = 0.75F;

/// How often a clutter filter takes each pulse from the next. Each time leaves one pulse fewer.
CHIRPD_HOST_DEVICE int differences(Clutter clutter) {
  return clutter == Clutter::mti3 ? 2 : clutter == Clutter::mti2 ? 1 : 0;
}

/// How a peak's two neighbours along an axis tell where its target lies.
struct Lean {
  static constexpr int kSteps = 16;
  /// (above - below) / peak, in amplitude, for a target from 0 to half a cell above the peak.
  float steps[kSteps + 1] = {};

  /// In cells from the peak. Amplitudes are relative to the peak's.
  [[nodiscard]] CHIRPD_HOST_DEVICE float offset(float below, float above) const {
    const float lean = fabsf(above - below);
    if (!(steps[kSteps] > 1e-6F)) return 0;
    int step = 1;
    while (step < kSteps && steps[step] < lean) ++step;
    const float rise = steps[step] - steps[step - 1];
    const float part = rise > 0 ? bounded((lean - steps[step - 1]) / rise, 0.0F, 1.0F) : 0;
    return copysignf((static_cast<float>(step - 1) + part) / (2 * kSteps), above - below);
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float offset(const float (&powers)[2], float peak) const {
    return offset(sqrtf(powers[0] / peak), sqrtf(powers[1] / peak));
  }
};

/// One axis of the map, in cells.
struct AxisShape {
  int size = 0;
  int first = 0;  ///< Cells from `first` to `last` are searched, and train the CFAR.
  int last = 0;
  bool circular = true;  ///< A target's response runs on round the ends.
  int stride = 1;        ///< Between guard and training cells. Above 1 for an oversampled waveform.
  int guard = 0;         ///< In strides a side.
  int train = 0;
  /// Where a mean is removed, cell 0 is empty, and what it held shows this far to either side.
  /// Otherwise -1.
  int null_reach = -1;
  int leak_reach = 0;
  /// Below this cell, sidelobes may come from a target that is out of sight or out of reach.
  int exposed_below = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE int reach() const { return guard + train; }
  [[nodiscard]] CHIRPD_HOST_DEVICE bool searched(int cell) const {
    return cell >= first && cell <= last;
  }
  /// Whether a cell has training cells on both sides, other than those that a null has emptied.
  /// Only then can GO and SO compare the two.
  [[nodiscard]] CHIRPD_HOST_DEVICE bool has_two_sides(int cell) const {
    const int beyond = (guard + 1) * stride;
    return train > 0 && cell - beyond > first + null_reach && cell + beyond <= last;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE int from_zero(int cell) const {
    return smaller(cell, size - cell);
  }
};

/// An axis with its tables, which lie in the back end's memory.
struct AxisRules : AxisShape {
  /// [size]: 1 over the power of white noise in the cell; 0 where a filter leaves nothing.
  const float* weight = nullptr;
  /// [size]: a cell must exceed the CFAR's level times this, of both axes.
  const float* threshold = nullptr;
  /// [leak_reach + 1]: the most amplitude that a peak of 1 puts this many cells away.
  const float* leak = nullptr;
  /// The same for an echo that an end of the pulse cuts short, once it is multiplied by the echo's
  /// `cut_scale` [size]. That is 0 for a whole echo. Both are null but for a pulsed radar's range.
  const float* cut_leak = nullptr;
  const float* cut_scale = nullptr;
};

/// What turns a map into peaks. A map is [doppler][pitch] powers, summed over the channels.
struct Rules {
  AxisRules range;
  AxisRules doppler;
  int pitch = 0;
  Cfar cfar = Cfar::ca;
  /// Where targets are censored from a mean, the training cells on each side in range make `strips`
  /// strips, each of `strip_width` ranges at every Doppler bin of the window. Otherwise both are 0.
  int strips = 0;
  int strip_width = 0;
  bool has_iq_images = false;  ///< True for complex beat signals.
  bool filters_clutter = false;
  /// Doppler bins this near to 0 have had a constant offset removed. Otherwise -1.
  int offset_reach = -1;
  /// A line of cells is a ridge if its median is this many times that of the noise,
  float ridge_rise = 0;
  /// and a peak on a ridge must be this many times the ridge's median.
  float ridge_margin = 0;
  /// A ridge along Doppler has one cause in every channel, so their sum does not steady it. The
  /// peak must be higher still, by this times what the ridge adds to the noise.
  float coherent_margin = 0;
  /// A cell on an echo's ridge may pass with a chance of e^-ridge_odds. The ridge then gives a
  /// false alarm as often as the whole map does.
  float ridge_odds = 0;
  float shared_odds = 0;  ///< The same for shared noise, which may fill an eighth of the ranges.
  /// The Doppler bins beyond the guard count for this many independent ones.
  float independent_bins = 0;
  int channels = 0;
  float usual_level = 0;  ///< The CFAR's level in noise of mean 1.
  /// A peak this many times its threshold passes whatever noise the channels share. 0 if that does
  /// not change the threshold.
  float sure_ratio = 0;

  /// The training cells of a cell that is far from the range edges.
  [[nodiscard]] CHIRPD_HOST_DEVICE int most_training_cells() const {
    return (2 * range.reach() + 1) * (2 * doppler.reach() + 1) -
           (2 * range.guard + 1) * (2 * doppler.guard + 1);
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t map_floats() const {
    return std::int64_t{pitch} * doppler.size;
  }
};

/// A cell that has passed every test that needs the map. Aligned, so that a GPU stores it in few
/// pieces.
struct alignas(16) Peak {
  int entry;  ///< Its place in the batch's list, as it was found.
  int frame;  ///< Within its batch.
  int range;
  int doppler;
  float power;
  float beside[2][2];  ///< Powers, as [range, Doppler][below, above].
  // These three are weighted, so that white noise is the same in every cell.
  float clear;   ///< The power that is left if all the sidelobes that may reach the cell did.
  float level;   ///< The CFAR's mean or ordered statistic.
  float median;  ///< Of the noise at this range, away from the target's sidelobes.
};

}  // namespace chirpd::dsp::radar
