#include "dsp/detectors/chirp/gate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

namespace chirpd::dsp::chirp {
namespace {

// Costs are negative logarithms of probabilities.
constexpr double kBirthCost = 10;      ///< Of a new signal in one cell of a sighting's own size.
constexpr double kSecondPeakCost = 2;  ///< Of a signal that has two peaks in one frame.
constexpr double kKeyedGapCost = 1;    ///< For each frame length that a steady signal is off,
constexpr double kWeakGapCost = 2;     ///< that one near the threshold is missed,
constexpr double kStrongGapCost = 8;   ///< and that a strong one is.
constexpr double kMostLineGrowthCost = 6;

/// The width of a line that fills its frame.
constexpr double kLineWidth = 3.5;

/// A sighting as a measurement. The line through `bin` with `slope` is right where the signal is.
/// A speckle's line may run anywhere, but the core of its region does not depend on any trial.
struct Reading {
  explicit Reading(const Sighting& s)
      : bin(s.core.centre),
        slope(s.core.centre == s.bin ? s.rate : 0),
        rate(s.noise_like ? 0 : s.rate),
        width(s.noise_like ? s.core.width : s.width) {}

  double bin, slope, rate, width;
};

/// How far from the frame's centre a signal lies that is this wide because it starts or ends there.
double off_centre(double width) { return 0.5 * std::max(1 - kLineWidth / width, 0.0); }

double bin_deviation(double width) { return 0.7 + width / 6; }

}  // namespace

Gate::Gate(const ChirpDesign& design)
    : design_(design),
      frames_per_sample_(1.0 / design.bins),
      rate_span_(design.rate_units.back() - design.rate_units.front()),
      memory_(std::exp2(-0.5 * design.hop / design.bins)) {}

/// A signal that fills 1/k of a frame is k times as wide, and its rate is k² times as vague. But
/// it errs by no more than the bank's span, and the sweep that its width can hide.
double Gate::rate_deviation(double width, double snr) const {
  const double noisy = 1 + 1.5 * design_.rules.threshold / snr;
  return std::min(square(width / 2) * noisy, rate_span_ / 2 + 1.5 * width);
}

/// Near the threshold, noise makes a start or a tail look narrower than it is.
double Gate::hidden_width(const Sighting& sighting) const {
  return 12 * design_.rules.threshold / sighting.snr;
}

/// In one frame a signal may wander by a tenth of its width, and bend by a seventh of its rate.
LineFilter Gate::expected(const Track& track, std::int64_t frame_start) const {
  return track.line.at(frames_between(track.first_frame, frame_start), square(track.width / 10),
                       0.25 + square(track.line.rate / 7));
}

Patch Gate::reach_of(const Track& track, std::int64_t frame_start) const {
  const LineFilter line = expected(track, frame_start);
  const double width = 10 * (std::sqrt(line.position_variance) + bin_deviation(track.width)) +
                       std::abs(line.rate) + 2 * std::abs(line.position - track.line.position);
  if (!track.scored) return {line.position, width};
  const double course = track.score.at(line.time).position;
  if (frames_between(track.heard, frame_start) > kPatienceFrames)
    return {course, 2 * track.score.reach};
  const double apart = std::abs(wrapped(course - line.position, design_.bins));
  return {line.position, std::max(width, 2 * (apart + track.score.reach))};
}

Patch Gate::reach_of(const Sighting& sighting) {
  return {sighting.bin,
          10 * bin_deviation(sighting.width) + std::abs(sighting.rate) + 2 * sighting.extent.width};
}

/// `cost` is that of finding the track on `line` at all.
Gate::Match Gate::weigh(const Track& track, const LineFilter& line, double cost,
                        const Sighting& sighting) const {
  const Reading reading(sighting);
  // What is far weaker than its track lies at the edge of the window, however narrow it looks.
  const double fall = track.snr / sighting.snr;
  const double own_width =
      fall > 4 && design_.near_threshold(sighting.snr) && track.heard != sighting.frame_start
          ? std::max({reading.width, hidden_width(sighting), 2 * kLineWidth * std::log10(fall)})
          : reading.width;
  const double width = std::max(own_width, track.width);
  const double late = line.time - frames_between(track.first_frame, sighting.frame_start);
  const double above = wrapped(reading.bin + reading.slope * late - line.position, design_.bins);
  // A tail lies early in its frame, and only there must the two lines meet.
  const double parting = 1.3 * off_centre(own_width) * (reading.slope - line.rate);
  const double miss = above - std::clamp(above, std::min(parting, 0.0), std::max(parting, 0.0));
  // No other term of the cost is negative, so this alone rules most neighbours out.
  const double variance = square(bin_deviation(width));
  if (square(miss) > 2 * (kBirthCost - cost) * (line.position_variance + variance))
    return {INFINITY, line, {}};
  LineFilter::Innovation innovation{miss, reading.rate - line.rate, variance,
                                    square(rate_deviation(width, sighting.snr))};
  const double cell = bin_deviation(reading.width) * rate_deviation(reading.width, sighting.snr);
  cost += line.cost(innovation, cell) - kBirthCost;
  innovation.position = above;
  innovation.position_variance += square(parting);

  // Past its start, a signal's energy seldom grows more than threefold from one frame to the next.
  const double growth = sighting.power * reading.width / (3 * track.energy);
  if (growth > 1 && sighting.frame_start - track.first_frame > design_.bins) {
    const double surprise = square(std::log(growth) / 0.6) / 2;
    cost += sighting.sharp() ? std::min(surprise, kMostLineGrowthCost) : surprise;
  }
  return {cost, line, innovation};
}

/// A signal that was missed has gone on along its line, or is keyed and has stayed put.
Gate::Match Gate::across_gap(const Track& track, const Sighting& sighting, double gap) const {
  const double each = design_.near_threshold(track.span.snr) ? kWeakGapCost : kStrongGapCost;
  const Match moving = weigh(track, expected(track, sighting.frame_start), gap * each, sighting);
  const LineFilter& last = track.line;
  const LineFilter put{.time = frames_between(track.first_frame, sighting.frame_start),
                       .position = last.position,
                       .position_variance = last.position_variance,
                       .rate_variance = 1};
  const double stopping = square(last.rate) / (last.rate_variance + square(track.width)) / 2;
  const double reshaping =
      sighting.wide_patch() ? 2 * square(std::log(sighting.core.width / track.width)) : 0;
  const Match keyed = weigh(track, put, gap * kKeyedGapCost + stopping + reshaping, sighting);
  return keyed.cost < moving.cost ? keyed : moving;
}

/// Two speckles can look so, and a track that has had time to prove rough keeps both.
bool Gate::runs_beside(const Track& track, const Sighting& sighting) const {
  if (!track.sharp_bin || !sighting.sharp() ||
      (track.heard != sighting.frame_start && !sighting.has_beside(track.usual_snr)))
    return false;
  // A young track's rate is vague, so its line may have moved by that or not.
  const double above = wrapped(sighting.bin - *track.sharp_bin, design_.bins);
  const double moved = track.line.rate * frames_between(track.heard, sighting.frame_start);
  const double apart = std::min(std::abs(above), std::abs(above - moved));
  return apart < kTwinBins && apart - std::abs(sighting.rate - track.line.rate) / 4 > kLineWidth &&
         (track.is_firm_line() || sighting.frame_start - track.first_frame <= design_.bins);
}

std::optional<Gate::Match> Gate::match(const Track& track, const Sighting& sighting) const {
  if (sighting.wide_patch() && track.is_firm_line()) return std::nullopt;
  if (track.scored && frames_between(track.heard, sighting.frame_start) > kPatienceFrames)
    return track.score.nats > 0 ? on_course(track, sighting) : std::nullopt;
  const double gap =
      frames_between(std::max(track.seen, track.hidden) + design_.hop, sighting.frame_start);
  const Match best = track.heard == sighting.frame_start
                         ? weigh(track, track.line, kSecondPeakCost, sighting)
                     : gap > 0 ? across_gap(track, sighting, gap)
                               : weigh(track, expected(track, sighting.frame_start), 0, sighting);
  if (best.cost < 0) return best;
  return track.scored ? on_course(track, sighting) : std::nullopt;
}

/// A faint carrier takes all on its course, but for a fast chirp or a far stronger burst.
std::optional<Gate::Match> Gate::on_course(const Track& track, const Sighting& sighting) const {
  if (std::abs(sighting.rate) > design_.rules.slow_rate || sighting.core.width > kWideBins ||
      (!design_.near_threshold(sighting.snr) && kWeakShare * sighting.power > track.power))
    return std::nullopt;
  const LineFilter course = track.score.at(frames_between(track.first_frame, sighting.frame_start));
  const double above = wrapped(sighting.bin - course.position, design_.bins);
  if (std::abs(above) >= track.score.reach) return std::nullopt;
  return Match{std::abs(above) / track.score.reach - 1,
               course,
               {above, 0, square(bin_deviation(sighting.width)), kUnmeasured}};
}

/// The cost of a direct hit, on a line that is known exactly.
double Gate::least_cost(double track_width, const Sighting& sighting) const {
  const auto cell = [&](double width) {
    return bin_deviation(width) * rate_deviation(width, sighting.snr);
  };
  // The exponent is a logarithm that is rounded down, and far cheaper.
  const auto ratio = static_cast<float>(cell(track_width) / cell(Reading(sighting).width));
  return std::numbers::ln2 * ((std::bit_cast<std::int32_t>(ratio) >> 23) - 127) - kBirthCost;
}

void Gate::begin(Track& track, const Sighting& sighting) const {
  const Reading reading(sighting);
  const double width = std::max(reading.width, hidden_width(sighting));
  const double deviation = sighting.wide_patch() ? kWideBins : rate_deviation(width, sighting.snr);
  // A start lies late in its frame, at a time that is known to about 40%.
  const double late = off_centre(width);
  const double unsure = 0.4 * late * (deviation + std::abs(reading.rate - reading.slope));
  const double before = track.line.position;
  track.line = {
      .time = frames_between(track.first_frame, sighting.frame_start) + late,
      .position = before + wrapped(reading.bin + reading.slope * late - before, design_.bins),
      .rate = reading.rate,
      .position_variance = square(bin_deviation(width)) + square(unsure),
      .rate_variance = square(deviation)};
  track.width = reading.width;
  track.weight = sighting.power;
  track.energy = sighting.power * reading.width;
}

void Gate::follow(Track& track, const Sighting& sighting, const Match& match) const {
  track.line = match.expected;
  track.line.update(match.innovation);
  const double width = Reading(sighting).width;
  track.weight = memory_ * track.weight + sighting.power;
  track.width += (width - track.width) * sighting.power / track.weight;
  track.energy = std::max(memory_ * track.energy, sighting.power * width);
}

}  // namespace chirpd::dsp::chirp
