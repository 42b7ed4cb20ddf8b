#include "dsp/detectors/chirp/scorer.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

namespace chirpd::dsp::chirp {
namespace {

/// A carrier that goes on loses so much in one group of a million.
constexpr double kFullScore = 14;
/// For a group in which something else hides the carrier.
constexpr double kHiddenCost = 1;
/// For a sighting that comes after a miss, and the most for a first group, which a long blip fills
/// too.
constexpr double kHintScore = 3;

/// A faster line crosses more than a cell in a group. In (bins a frame)².
constexpr double kRateVariance = 0.1;
constexpr double kLeastReach = 5;

}  // namespace

double Outline::mean(int first, int count) const {
  const auto size = static_cast<int>(cells.size());
  const int taken = std::min(count, size);
  const auto part = cells.subspan(wrap_once(first % size, size));
  const int unwrapped = std::min(taken, static_cast<int>(part.size()));
  return (std::reduce(part.begin(), part.begin() + unwrapped) +
          std::reduce(cells.begin(), cells.begin() + (taken - unwrapped))) /
         static_cast<double>(taken);
}

Scorer::Scorer(const ChirpDesign& design)
    : design_(design),
      cell_bins_(design.outline_bins()),
      terms_(2.0 * (1 << design.grid.outline_shift) * design.grid.group_frames *
             design.input.channels / (design.grid.band_variance * design.grid.band_cluster)),
      share_(noise_bins(design.window) / (2 * cell_bins_)),
      // Else false alarms would often fall within the reach and the wait of another.
      noise_is_sparse_(design.plan.pfa * 4 * kLeastReach * design.grid.group_frames *
                           (design.rules.slow.end - design.rules.slow.first) <
                       0.02) {}

void Scorer::hear(Track& track, const Sighting& sighting, double time) const {
  const bool was_scored = track.scored;
  track.scored = noise_is_sparse_ && track.width < kWideBins &&
                 design_.near_threshold(track.usual_snr) &&
                 std::abs(sighting.rate) <= design_.rules.slow_rate &&
                 square(track.line.rate) < 9 * (kRateVariance + track.line.rate_variance);
  if (!track.scored) return;
  Score& score = track.score;
  const double variance = square(sighting.width / 8);
  if (was_scored && score.covers(sighting.bin, time, design_.bins)) {
    // A weaker carrier hardly ever passes twice running.
    if (sighting.frame_start - track.heard <= design_.bins) {
      score.snr = score.most_snr;
    } else {
      score.nats = std::min(score.nats + kHintScore, kFullScore);
    }
    score.course = score.at(time);
    score.course.update({wrapped(sighting.bin - score.course.position, design_.bins), 0,
                         variance + square(score.reach - kLeastReach), kUnmeasured});
  } else {
    const LineFilter& line = track.line;
    score = {
        .course = {.time = time,
                   .position = line.position + wrapped(sighting.bin - line.position, design_.bins),
                   .rate = line.rate * kRateVariance / (kRateVariance + line.rate_variance),
                   .position_variance = variance,
                   .rate_variance = kRateVariance},
        .reach = kLeastReach,
        // Noise lifts a weaker one over the threshold in under one frame of 1000.
        .snr = (design_.rules.threshold * sighting.sharing - 1) / 4};
    score.most_snr = 2 * score.snr;
  }
  ++score.peaks;
  score.peak_snr += sighting.snr;
  score.floor = sighting.floor;
  score.level = sighting.level();
}

/// The root of a mean power has about the same variance with a tone in it as without.
double Scorer::log_likelihood_ratio(double mean, double noise, double excess) const {
  const double with = std::sqrt(1 + excess / noise);
  return 4 * terms_ * (with - 1) * (std::sqrt(mean / noise) - (with + 1) / 2);
}

/// Moves the course towards the centre of the power in the three cells about it.
void Scorer::steer(Score& score, const Outline& outline) const {
  const double bin = unsigned_bin(score.course.position, design_.bins);
  const int cell = design_.outline_cell(bin);
  const double below = outline.at(cell - 1) - score.floor;
  const double above = outline.at(cell + 1) - score.floor;
  const double excess = below + above + outline.at(cell) - score.floor;
  if (excess <= 0) return;
  // The share of a main lobe that lies past an edge is close to a logistic curve.
  const auto past = [&](int edge) {
    return 1 / (1 + std::exp(3.2 * (edge * cell_bins_ - 0.5 - bin)));
  };
  const double tilt = (above - below) / excess - (past(cell + 1) + past(cell) - 1);
  const double variance = 0.05 + 4 * square(score.floor / excess) / terms_;
  score.course.update({cell_bins_ * tilt / 2, 0, square(cell_bins_) * variance, kUnmeasured});
}

bool Scorer::weigh(Score& score, const Outline& outline, double time) const {
  score.course = score.at(time);
  const double bin = unsigned_bin(score.course.position, design_.bins);
  const int first = design_.outline_cell(bin - cell_bins_ / 2.0);
  // A lone peak says nothing of the other frames, and a train of blips has no power in those.
  const double peak_snr = std::exchange(score.peak_snr, 0);
  const double lone = 4 * std::exchange(score.peaks, 0) <= design_.grid.group_frames
                          ? share_ * score.floor * peak_snr / design_.grid.group_frames
                          : 0;
  const double mean = std::max(outline.mean(first, 2) - lone, 0.0);

  // A modulated carrier is a hump, which ends where a cell is within two deviations of the floor.
  const double raised = score.floor * (1 + 2 * std::sqrt(2 / terms_));
  const int most_cells = design_.grid.reach / (1 << design_.grid.outline_shift);
  double beside = score.floor;
  double top = 0;
  int widest = 0;
  for (const auto& [edge, side] : {std::pair{first - 1, -1}, {first + 2, 1}}) {
    int cells = 0;
    for (; cells < most_cells && outline.at(edge + side * cells) > raised; ++cells)
      top = std::max(top, outline.at(edge + side * cells));
    beside = std::max(beside, outline.at(edge + side * cells));
    widest = std::max(widest, cells);
  }

  // The noise under it lies between the floor and what is beside it. What is too strong to have
  // been missed, or is the skirt of that, is another signal. So is what lifts the frames' level.
  const double snr = (mean / score.floor - 1) / share_;
  const double excess = share_ * score.snr * score.floor;
  const bool swamped = top > 8 * mean || !design_.near_threshold(snr / 2);
  const double least = swamped ? 0 : log_likelihood_ratio(mean, beside, excess);
  const double most =
      outline.level > 2 * score.level ? 0 : log_likelihood_ratio(mean, score.floor, excess);
  score.nats += least > 0 ? least : most < 0 ? most : -kHiddenCost;
  score.nats = std::clamp(score.nats, 0.0, score.groups > 0 ? kFullScore : kHintScore);
  score.groups = std::min(score.groups + 1, 2);
  if (least <= 0) return false;
  score.snr = std::min(std::lerp(score.snr, snr, 0.125), score.most_snr);
  score.reach = std::lerp(score.reach, kLeastReach + widest * cell_bins_, 0.25);
  steer(score, outline);
  return score.nats == kFullScore;
}

}  // namespace chirpd::dsp::chirp
