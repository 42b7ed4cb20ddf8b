#include "dsp/detectors/chirp/track.hpp"

#include <algorithm>
#include <cmath>

namespace chirpd::dsp::chirp {
namespace {

/// The width of a line that fills its frame.
constexpr double kLineWidth = 3.5;

/// How far from the frame's centre a signal lies that is this wide because it starts or ends there.
double off_centre(double width) { return 0.5 * std::max(1 - kLineWidth / width, 0.0); }

double bin_deviation(double width) { return 0.7 + width / 6; }

}  // namespace

/// A sighting as a measurement. The line through `bin` with `slope` is right where the signal is.
struct Gate::Reading {
  double bin, slope, rate, width;

  static Reading of_peak(const Sighting& s) { return {s.bin, s.rate, s.rate, s.width}; }
  /// A speckle's line may run anywhere, but its region does not depend on any trial.
  static Reading of(const Sighting& s) {
    if (s.core.centre == s.bin) return of_peak(s);
    return s.noise_like ? Reading{s.core.centre, 0, 0, s.core.width}
                        : Reading{s.core.centre, 0, s.rate, s.width};
  }
};

bool Gate::same_line(double bin, double other) const {
  return std::abs(wrapped(bin - other, design_.bins)) <= design_.grid.reach;
}

/// A signal that fills 1/k of a frame is k times as wide, and its rate is k² times as vague. But
/// it errs by no more than the bank's span, and the sweep that its width can hide.
double Gate::rate_deviation(double width, double snr) const {
  const double span = design_.rate_units.back() - design_.rate_units.front();
  const double noisy = 1 + 1.5 * design_.rules.threshold / snr;
  return std::min(0.25 * square(width) * noisy, span / 2 + 1.5 * width);
}

/// Near the threshold, noise makes a start or a tail look narrower than it is.
double Gate::hidden_width(const Sighting& sighting) const {
  return 12 * design_.rules.threshold / sighting.snr;
}

LineFilter Gate::expected(const Track& track, std::int64_t frame_start) const {
  const double wander = square(0.1 * track.width);
  const double bend = square(0.5) + square(0.15 * track.line.rate);
  return track.line.at(frames_between(track.first_frame, frame_start), wander, bend);
}

Patch Gate::reach_of(const Track& track, std::int64_t frame_start) const {
  if (track.flickers) return {track.line.position, 2.0 * design_.grid.reach + 2 * track.width};
  const LineFilter line = expected(track, frame_start);
  return {line.position, 10 * (std::sqrt(line.position_variance) + bin_deviation(track.width)) +
                             std::abs(line.rate) +
                             2 * std::abs(line.position - track.line.position)};
}

Patch Gate::reach_of(const Sighting& sighting) {
  return {sighting.bin,
          10 * bin_deviation(sighting.width) + std::abs(sighting.rate) + 2 * sighting.extent.width};
}

Gate::Match Gate::weigh(const Track& track, const LineFilter& line, const Sighting& sighting,
                        const Reading& reading) const {
  Match match{0, line, {}, reading.width};
  const double late = line.time - frames_between(track.first_frame, sighting.frame_start);
  const double own = Reading::of(sighting).width;
  const double hidden = 4 * sighting.snr < track.snr ? hidden_width(sighting) : 0;
  const double width = std::max({reading.width, hidden, track.width});
  // A tail lies early in its frame, and only there must the two lines meet.
  const double above = wrapped(reading.bin + reading.slope * late - line.position, design_.bins);
  const double parting =
      (reading.slope - line.rate) * off_centre(std::max(reading.width, hidden)) * 1.2;
  match.innovation = {above - std::clamp(above, std::min(parting, 0.0), std::max(parting, 0.0)),
                      reading.rate - line.rate, square(bin_deviation(width)),
                      square(rate_deviation(width, sighting.snr))};
  // New signals are counted in cells of the sighting's own size.
  match.cost = line.cost(match.innovation) - 10 -
               std::log(bin_deviation(own) * rate_deviation(own, sighting.snr));
  match.innovation.position = above;
  match.innovation.position_variance += square(parting);

  // Past its start, a signal seldom grows by much from one frame to the next.
  if (sighting.frame_start - track.first_frame > design_.bins) {
    const double growth = std::log(sighting.power * reading.width / track.energy) - 1;
    const double cost = square(std::max(growth, 0.0) / 0.6) / 2;
    match.cost += sighting.sharp() ? std::min(cost, 6.0) : cost;
  }
  return match;
}

std::optional<Gate::Match> Gate::match(const Track& track, const Sighting& sighting) const {
  if (track.flickers && same_line(track.line.position, sighting.bin)) {
    // Not a fast chirp that crosses the line, nor a burst far stronger than the carrier.
    const bool slow = std::abs(sighting.rate) <= 1.2 * design_.rules.slow_rate;
    if (slow && (near_threshold(sighting.snr) || kWeakShare * sighting.power < track.power)) {
      return Match{-10, track.line, {}, sighting.width};
    }
  }
  const bool far_wider = sighting.noise_like && sighting.core.width > 4 * track.width;
  if (track.flickers || (far_wider && track.is_firm_line())) return std::nullopt;

  Match best;
  const auto consider = [&](const LineFilter& line, double cost) {
    const auto read_as = [&](const Reading& reading) {
      Match match = weigh(track, line, sighting, reading);
      match.cost += cost;
      if (match.cost < best.cost) best = match;
    };
    read_as(Reading::of(sighting));
    // Its region may hold a neighbour too.
    if (sighting.extent.width > 0 && track.is_firm_line()) read_as(Reading::of_peak(sighting));
  };
  const double gap =
      frames_between(std::max(track.seen, track.hidden) + design_.hop, sighting.frame_start);
  if (track.seen == sighting.frame_start) {
    consider(track.line, 2);
  } else if (gap <= 0) {
    consider(expected(track, sighting.frame_start), 0);
  } else {
    // A weak signal has gaps. A strong one that is missed has ended, or is keyed and stays put.
    const bool weak = near_threshold(track.span.snr);
    consider(expected(track, sighting.frame_start), gap * (weak ? 2 : 8));
    LineFilter still = track.line;
    still.rate = still.covariance = 0;
    still.rate_variance = 1;
    still.time = frames_between(track.first_frame, sighting.frame_start);
    consider(still, gap * 1 + square(track.line.rate) /
                                         (track.line.rate_variance + square(track.width)) / 2);
  }
  return best.cost < 0 ? std::optional(best) : std::nullopt;
}

void Gate::begin(Track& track, const Sighting& sighting) const {
  const Reading reading = Reading::of(sighting);
  const double width = std::max(reading.width, hidden_width(sighting));
  double deviation = rate_deviation(width, sighting.snr);
  if (sighting.noise_like && width > design_.rules.slow_rate) deviation = design_.rules.slow_rate;
  // A start lies late in its frame.
  const double late = off_centre(width);
  const double unsure = late * 0.4 * (deviation + std::abs(reading.rate - reading.slope));
  const double before = track.line.position;
  track.line = {frames_between(track.first_frame, sighting.frame_start) + late,
                before + wrapped(reading.bin + reading.slope * late - before, design_.bins),
                reading.rate,
                square(bin_deviation(width)) + square(unsure),
                0,
                square(deviation)};
  track.width = reading.width;
  track.weight = sighting.power;
  track.energy = sighting.power * reading.width;
}

void Gate::follow(Track& track, const Sighting& sighting, const Match& match) const {
  const double kept = std::exp2(-0.5 * design_.hop / design_.bins);
  if (track.flickers) {
    track.line.position += wrapped(sighting.bin - track.line.position, design_.bins);
    track.line.time = frames_between(track.first_frame, sighting.frame_start);
    track.line.rate = 0;
  } else {
    track.line = match.expected;
    track.line.update(match.innovation);
  }
  track.weight = kept * track.weight + sighting.power;
  track.width = std::lerp(track.width, match.width, sighting.power / track.weight);
  track.energy = std::max(kept * track.energy, sighting.power * match.width);
}

}  // namespace chirpd::dsp::chirp
