#pragma once

#include <vector>

#include "dsp/core/search.hpp"
#include "dsp/detectors/range_doppler/axis.hpp"

namespace chirpd::dsp::radar {

struct Thresholds {
  /// As AxisRules::threshold.
  std::vector<float> range;
  std::vector<float> doppler;

  double channels = 0;        ///< That they were set for.
  double usual_level = 0;     ///< The CFAR's level in noise of mean 1.
  double usual_median = 0;    ///< The median of that noise.
  double snr = 0;             ///< The threshold over the noise's mean, far from edges and notches.
  double ideal_snr = 0;       ///< What it would be if that mean were known.
  double log_ideal_tail = 0;  ///< The logarithm of the chance that noise is above that.
  double pfa = 0;             ///< The chance that a cell of noise becomes a detection.
  double false_alarms_per_s = 0;
};

/// Gives an axis the guard and training cells asked for, as far as it has room for them. A guard
/// with training cells beyond it covers the cells that share the noise, and so the main lobe, of
/// the cell under test.
void fit_cfar_window(int guard, int train, bool wraps, Axis& axis);

/// For noise that is the sum of `channels` equal powers, and a radar whose CFAR is chosen. Throws
/// SettingError if a cell has nothing to train on.
[[nodiscard]] Thresholds make_thresholds(const Threshold& wanted, const RangeDopplerSearch& radar,
                                         const Axis& range, const Axis& doppler, double channels);

}  // namespace chirpd::dsp::radar
