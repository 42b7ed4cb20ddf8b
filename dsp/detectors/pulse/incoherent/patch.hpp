#pragma once

#include "dsp/detectors/pulse/incoherent/candidate.hpp"
#include "dsp/detectors/pulse/incoherent/residuals.hpp"

namespace chirpd::dsp::incoherent {

/// The channels round a blip that hold at least half as much at the same time.
struct Patch {
  Channels channels;
  double sum = 0;
  bool whole = true;  ///< It does not go on beyond those.
};

[[nodiscard]] Patch patch_of(const Candidate& blip, Residuals& residuals);

/// By how many deviations the power in and beside a patch comes later in its lower channels than in
/// its higher ones. Interference has one profile in all of them. A burst goes on in the next
/// channel within its own width, since that includes its smear.
[[nodiscard]] double tilt_of(const Candidate& blip, Channels patch, Residuals& residuals);

}  // namespace chirpd::dsp::incoherent
