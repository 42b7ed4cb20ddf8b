#include "dsp/detectors/chirp/track.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::chirp {

double Gate::frames_between(std::int64_t from, std::int64_t to) const {
  return static_cast<double>(to - from) / design_.bins;
}

double Gate::departure(const Sighting& anchor, const Sighting& sighting) const {
  const double elapsed = frames_between(anchor.frame_start, sighting.frame_start);
  return wrapped(sighting.bin - anchor.bin - anchor.rate * elapsed, design_.bins);
}

bool Gate::near_threshold(double snr) const { return snr < 4 * design_.rules.threshold; }

bool Gate::same_line(double bin, double other) const {
  return std::abs(wrapped(bin - other, design_.bins)) <= design_.grid.reach;
}

/// Between the rates of two sightings of one signal.
double Gate::most_mismatch(double width) const {
  return std::min(8 + 20 * square(width), design_.rate_units.back() - design_.rate_units.front());
}

/// The sighting whose line a track is expected on. A tail's is no better than the one before it.
const Sighting& Gate::line_of(const Track& track) const {
  const bool guided =
      track.sharp > 0 && frames_between(track.guide.frame_start, track.anchor.frame_start) <= 2;
  return guided ? track.guide : track.anchor;
}

Patch Gate::reach_of(const Track& track, std::int64_t frame_start) const {
  if (track.is_patch()) return track.patch;
  const Sighting& anchor = track.flickers ? track.anchor : line_of(track);
  if (track.flickers) return {anchor.bin, 2.0 * design_.grid.reach + anchor.width};
  const double elapsed = frames_between(anchor.frame_start, frame_start);
  return {anchor.bin + anchor.rate * elapsed,
          4 * anchor.width + std::max(elapsed, 0.5) * most_mismatch(anchor.width)};
}

Patch Gate::reach_of(const Sighting& sighting) const {
  return {sighting.bin,
          4 * sighting.width + 2 * sighting.extent.width + most_mismatch(sighting.width)};
}

std::optional<double> Gate::along_line(const Track& track, const Sighting& anchor,
                                       const Sighting& sighting) const {
  const double elapsed = frames_between(anchor.frame_start, sighting.frame_start);
  if (frames_between(track.anchor.frame_start, sighting.frame_start) > kPatienceFrames + 1)
    return std::nullopt;
  // A speckle's line may run anywhere, so the power must be where the track leads too.
  if (!anchor.alone || !sighting.alone) {
    const double rate = anchor.alone || anchor.sweeps() ? anchor.rate : 0;
    const double apart =
        wrapped(sighting.core.centre - anchor.core.centre - rate * elapsed, design_.bins);
    const double sweep = std::max(std::abs(rate), sighting.alone ? std::abs(sighting.rate) : 0);
    if (std::abs(apart) > (anchor.core.width + sighting.core.width + sweep) / 2 + 2)
      return std::nullopt;
  }
  // The rate of a blurred sighting is no guide across a gap.
  if (elapsed > 1 && anchor.blurred() && sighting.blurred() &&
      std::abs(anchor.rate) > anchor.width) {
    return std::nullopt;
  }
  // Where a rising sweep meets a falling one, a blurred sighting fits both, but must not join them.
  const bool both_fast =
      std::min(std::abs(track.sharp_rate), std::abs(sighting.rate)) > design_.rules.slow_rate;
  if (both_fast && !sighting.blurred() && track.sharp_rate * sighting.rate < 0) return std::nullopt;

  // A signal that fills part of a frame has a poor rate, but its line is right where the signal is.
  // So compare the lines wherever the two frames overlap, or between their inner parts.
  const double mismatch = sighting.rate - anchor.rate;
  const double above = departure(anchor, sighting);
  const double first = above + mismatch * std::min(-0.5, 0.2 - elapsed);
  const double second = above + mismatch * std::max(0.5 - elapsed, -0.2);
  const double miss = first * second <= 0 ? 0 : std::min(std::abs(first), std::abs(second));
  const double width = (anchor.width + sighting.width) / 2;
  const double blur = std::min(width, 2 * std::min(anchor.width, sighting.width));
  if (miss > 1.25 * blur + 1.5 * std::clamp(elapsed - 0.5, 0.0, 1.5) * std::min(width, 4.0))
    return std::nullopt;

  const bool anchor_wider = anchor.width > sighting.width;
  const Sighting& wide = anchor_wider ? anchor : sighting;
  const Sighting& narrow = anchor_wider ? sighting : anchor;
  // Near the threshold, noise makes a fragment look narrower than it is.
  const bool fragment =
      (track.end - track.born == design_.hop && 4 * anchor.snr < sighting.snr &&
       anchor.snr < 2 * design_.rules.threshold) ||
      (4 * sighting.snr < anchor.snr && sighting.snr < 2 * design_.rules.threshold);
  if (std::abs(mismatch) > 8 + 2.5 * square(wide.width) * (fragment ? 8 : 1)) return std::nullopt;
  // The start or tail of a signal is wider than the rest, but never far stronger too.
  if (!narrow.blurred() && wide.width > 4 * narrow.width &&
      kWeakShare * wide.power > narrow.power) {
    return std::nullopt;
  }
  return std::abs(above) + std::abs(mismatch) / 4;
}

std::optional<double> Gate::within_patch(const Track& track, const Sighting& sighting) const {
  const Patch& patch = track.patch;
  const Patch& core = sighting.core;
  const double apart = std::abs(wrapped(core.centre - patch.centre, design_.bins));
  if (apart > std::max(patch.width, core.width) / 2 + 2) return std::nullopt;
  // Past its start, a signal does not grow far stronger, or far wider, or turn into a sharp sweep.
  const bool grown = track.end - track.born > design_.bins;
  if (grown && kWeakShare * sighting.power > track.span.power &&
      (core.width > 3 * patch.width || patch.width > 3 * core.width)) {
    return std::nullopt;
  }
  if (grown && core.width > 4 * patch.width && !near_threshold(sighting.snr) &&
      sighting.power > track.anchor.power) {
    return std::nullopt;
  }
  if (sighting.sharp() &&
      (std::abs(sighting.rate) > std::max(design_.rules.slow_rate, patch.width) ||
       (patch.width > 32 && !near_threshold(sighting.snr) && track.noise_like < 3))) {
    return std::nullopt;
  }
  return apart / patch.width;
}

std::optional<double> Gate::distance(const Track& track, const Sighting& sighting) const {
  // A line has the first claim on what stands alone, and a patch on the rest.
  constexpr double kSecondClaim = 100;
  if (track.flickers && same_line(track.anchor.bin, sighting.bin)) {
    // Not a fast chirp that crosses the line, nor a burst far stronger than the carrier.
    const bool slow = std::abs(sighting.rate) <= 1.2 * design_.rules.slow_rate;
    if (slow &&
        (near_threshold(sighting.snr) || kWeakShare * sighting.power < track.anchor.power)) {
      return 0;
    }
  }
  if (!track.is_patch()) {
    if (const auto apart = along_line(track, line_of(track), sighting)) {
      // A sharp track keeps its signal even if debris has landed nearer.
      return *apart + track.anchor.width / 4 + (sighting.noise_like ? 1 : 0);
    }
    if (track.is_firm_line() || sighting.sweeps() || track.anchor.sweeps() ||
        (sighting.alone && track.anchor.alone)) {
      return std::nullopt;
    }
  }
  const auto apart = within_patch(track, sighting);
  if (!apart) return std::nullopt;
  return *apart + (sighting.alone ? kSecondClaim : 0);
}

}  // namespace chirpd::dsp::chirp
