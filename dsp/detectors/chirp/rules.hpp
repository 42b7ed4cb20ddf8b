#pragma once

#include <cstdint>

#include "dsp/detectors/chirp/candidate.hpp"
#include "dsp/front/region.hpp"

// What the host tells a back end about a search, and what it gets back for each signal.
namespace chirpd::dsp::chirp {

/// One signal in one frame.
struct Peak {
  float snr;
  float power;        ///< Over full scale.
  float fraction;     ///< Its frequency at the frame's centre is bin + fraction.
  float rate_offset;  ///< From its trial's rate, in rate units.
  float width;
  float beside;   ///< As in Candidate.
  float floor;    ///< The noise's shape there: about 1 in the middle of the band.
  float sharing;  ///< By how much the noise that channels share has raised the threshold.
  int bin;
  int trial;
  bool noise_like;       ///< It is one of many speckles in its region.
  bool sweeps;           ///< It stands clear, at a rate that accounts for its region.
  bool enclosed;         ///< It does not stand alone, but its region is a stronger peak's.
  noise::Region region;  ///< Empty for a peak that stands alone.
};

inline constexpr int kCorrelationSteps = 16;

struct TrialRange {
  int first = 0;
  int end = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE bool excludes(int trial) const {
    return trial < first || trial >= end;
  }
};

/// The constants of a search that the back ends need. A rate unit sweeps one bin in one frame.
struct Rules : CellRules {
  int trials = 0;
  /// The trials up to `slow_rate` search the frame as it is. In the others a carrier is only a
  /// plateau that hides weak chirps, so they search it with the lasting lines whitened away.
  TrialRange slow;
  double slow_rate = 0;
  int max_candidates = 0;  ///< In a frame.
  int max_peaks = 0;
  float threshold = 0;       ///< An SNR.
  float caution = 0;         ///< The threshold's relative rise for each unit of floor variance.
  float lobe_bins = 0;       ///< Half the main lobe, with room for a signal between cells.
  bool tapered = false;      ///< Sidelobes fall by 18 dB an octave, not by 6.
  float rate_curvature = 0;  ///< -ln(gain) over the square of a rate mismatch.
  float refine_reach = 0;    ///< Trials further apart than this say nothing about each other.
  /// The threshold's relative rise as the channels' correlation goes from 0 to 1.
  float sharing_rise[kCorrelationSteps + 1] = {};
  const double* rate_units = nullptr;  ///< Ascending, in the back end's memory.
};

/// Whether a peak stands clear of the spectrum around it, as no speckle in a noise-like signal
/// does.
CHIRPD_HOST_DEVICE bool stands_clear(float snr, float background, float threshold) {
  return snr > threshold + 24 * (background - 1);
}

}  // namespace chirpd::dsp::chirp
