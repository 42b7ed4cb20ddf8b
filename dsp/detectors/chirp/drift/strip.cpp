#include "dsp/detectors/chirp/drift/strip.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "dsp/core/statistics.hpp"

namespace chirpd::dsp::drift {
namespace {

/// The cost, in nats, of a signal that starts or ends within a block.
constexpr double kEndCost = 4;
/// Four times the error of the median of a frame's cells on one side.
constexpr double kRaisedMedian = 1;
/// Three times the error of a sum's background on one side, in deviations of the sum.
constexpr double kBackgroundError = 0.8;

/// A signal that crosses the path puts about as much into each column. This is far more.
constexpr double kClearRatio = 10;

}  // namespace

Strip::Strip(const DriftDesign& design, const PlaneNoise& noise, const Path& path, int grain,
             std::span<float> values)
    : design_(design),
      noise_(noise),
      path_(path),
      grain_(grain),
      values_(values),
      frames_(static_cast<int>(values.size() / kStripColumns)),
      raised_(frames_, 1.0),
      owners_(values.size()) {
  for (int row = 0; row < frames_; ++row)
    middles_.push_back(static_cast<double>(path.cell(design.layout.rows, row)));
}

void Strip::erase(const Footprint& footprint, bool narrow) {
  for (int row = footprint.first; row < footprint.end; ++row) {
    const double apart = design_.apart(static_cast<double>(footprint.middle(row)) - middles_[row]);
    const double low =
        std::max<double>(std::ceil((apart - footprint.reach) / grain_), -kStripReach);
    const double high =
        std::min<double>(std::floor((apart + footprint.reach) / grain_), kStripReach);
    for (auto column = static_cast<int>(low); column <= static_cast<int>(high); ++column) {
      Owner& owner = owners_[row * kStripColumns + kStripReach + column];
      owner = std::max(owner, narrow ? Owner::line : Owner::wide);
    }
  }
}

float Strip::at(int row, int column) const {
  const int place = row * kStripColumns + column;
  return owners_[place] == Owner::none ? compress(values_[place], noise_.knee) : 0;
}

double Strip::column_sum(int column, int first, int end) const {
  double sum = 0;
  for (int row = first; row < end; ++row) sum += at(row, column);
  return sum;
}

double Strip::linear_sum(int first, int end, bool levelled) const {
  double sum = 0;
  for (int row = first; row < end; ++row) {
    const int place = row * kStripColumns + kStripReach;
    if (owners_[place] == Owner::none) sum += values_[place] * (levelled ? 1 : raised_[row]);
  }
  return sum;
}

/// Greatest-of CFAR, in two ways. The sum must pass its threshold over those beside it, which hold
/// as much of anything wide or crossing. And it must pass in the noise that is there, which
/// fluctuates more where it is raised. A frame in which that is clear is levelled by itself.
bool Strip::stands_out() {
  struct Side {
    double median = 0;  ///< Of the frames that are not levelled.
    double sum = 0;
    double linear_sum = 0;
  };
  const double own_sum = sum();
  const double own_linear_sum = linear_sum(0, frames_, true);
  const double growth = noise_.cell_skewness / 2;
  const auto mean_from = [&](double median) { return median * (1 + growth / 2); };
  Side below;
  Side above;
  for (int row = 0; row < frames_; ++row) {
    const auto add = [&](Side& side, int direction) {
      std::array<float, kStripReach> cells{};
      int count = 0;
      for (int distance = design_.lobe_cells; distance <= kStripReach; ++distance) {
        const int place = row * kStripColumns + kStripReach + direction * distance;
        if (owners_[place] != Owner::line) cells[count++] = values_[place];
      }
      for (const float cell : std::span(cells).first(count)) {
        side.sum += compress(cell, noise_.knee) / static_cast<float>(count);
        side.linear_sum += cell / static_cast<float>(count);
      }
      std::nth_element(cells.begin(), cells.begin() + count / 2, cells.begin() + count);
      return double{cells[count / 2]};
    };
    const double low = add(below, -1);
    const double high = add(above, 1);
    if (std::max(low, high) <= kRaisedMedian) {
      below.median += low / frames_;
      above.median += high / frames_;
      continue;
    }
    const double floor = mean_from(std::max(low, high));
    raised_[row] = 1 + floor * growth;
    for (float& value : values_.subspan(row * kStripColumns, kStripColumns))
      value = static_cast<float>((value - floor) / raised_[row]);
  }
  const double threshold = 0.9999 * noise_.threshold;  // The tree adds in another order.
  const double beside = std::max(below.sum, above.sum) - kBackgroundError * noise_.sum.deviation;
  return (own_sum - beside >= threshold ||
          own_linear_sum >
              kClearRatio * std::max(below.linear_sum, above.linear_sum) + threshold) &&
         sum() >= threshold * (1 + growth * mean_from(std::max({below.median, above.median, 0.0})));
}

/// Cuts off the frames at either end that are likelier to be noise than to hold the rest's signal.
void Strip::find_span(Footprint& footprint) const {
  int first = 0;
  int end = frames_;
  const double variance = noise_.sum.deviation * noise_.sum.deviation / frames_;
  for (int round = 0; round < 3; ++round) {
    const double level = column_sum(kStripReach, first, end) / (end - first);
    if (!(level > 0)) break;
    const double weight = level / (variance * (1 + level * noise_.cell_skewness / 2));
    const auto absent = [&](int from, int step, int most) {
      int frames = 0;
      double gain = 0;
      double best = kEndCost;
      for (int count = 1; count <= most; ++count, from += step) {
        gain += weight * (level / 2 - at(from, kStripReach));
        if (gain <= best) continue;
        best = gain;
        frames = count;
      }
      return frames;
    };
    first = absent(0, 1, end - 1);
    end = frames_ - absent(frames_ - 1, -1, frames_ - first - 1);
  }
  footprint.first = first;
  footprint.end = end;
}

/// Between cells by Catmull-Rom's cubic.
double Strip::sum_along(const Footprint& footprint) const {
  double sum = 0;
  for (int row = footprint.first; row < footprint.end; ++row) {
    const double place =
        kStripReach + (footprint.start + footprint.rate * row - middles_[row]) / grain_;
    const auto column = static_cast<int>(place);
    const double u = place - column;
    const double a = at(row, column - 1);
    const double b = at(row, column);
    const double c = at(row, column + 1);
    const double d = at(row, column + 2);
    sum += b + u * (c - a + u * (2 * a - 5 * b + 4 * c - d + u * (3 * (b - c) + d - a))) / 2;
  }
  return sum;
}

/// Climbs to the best straight line, by ever smaller shifts and turns about the span's middle.
void Strip::fit(Footprint& footprint) const {
  constexpr int kMostMoves = 4;  // Of each size, which keeps the line within the strip.
  const double middle = (footprint.first + footprint.end - 1) / 2.0;
  const double half = middle - footprint.first;
  double best = sum_along(footprint);
  for (int halvings = 0; halvings < 6; ++halvings) {
    const double size = std::ldexp(grain_, -halvings);
    for (int move = 0; move < kMostMoves; ++move) {
      const Footprint from = footprint;
      const double before = best;
      for (const auto& [shift, turn] : {std::pair{1, 0}, {-1, 0}, {0, 1}, {0, -1}}) {
        Footprint tried = from;
        tried.rate += half > 0 ? turn * size / half : 0;
        tried.start += shift * size - (tried.rate - from.rate) * middle;
        const double gained = sum_along(tried);
        if (gained <= best) continue;
        best = gained;
        footprint = tried;
      }
      if (best == before) break;
    }
  }
}

/// Outwards until the signal has sunk into the noise, or rises again to another.
int Strip::find_reach(const Footprint& footprint) const {
  const int frames = footprint.end - footprint.first;
  const double deviation = noise_.sum.deviation / std::sqrt(1.0 * frames_ * frames);
  int reach = design_.lobe_cells;
  for (const int side : {-1, 1}) {
    const auto mean = [&](int distance) {
      return column_sum(kStripReach + side * distance, footprint.first, footprint.end) / frames;
    };
    double lowest = INFINITY;
    for (int distance = design_.lobe_cells; distance < kStripReach; ++distance) {
      // Of two, since every other cell may lie on a null between sidelobes.
      const double level = std::max(mean(distance), mean(distance + 1));
      if (level > lowest + std::max(4 * deviation, 2.0)) break;
      if (level < lowest) reach = std::max(reach, distance);
      lowest = std::min(lowest, level);
      if (level < 2.5 * deviation) break;
    }
  }
  return reach * grain_;
}

Line Strip::measure() {
  Line line;
  Footprint& print = line.footprint;
  print = {.start = static_cast<double>(path_.start),
           .rate = path_.rate(design_.layout.rows),
           .reach = kStripReach * grain_};
  find_span(print);
  line.level = linear_sum(print.first, print.end, false) / (print.end - print.first);
  line.narrow = stands_out();
  if (!line.narrow) return line;

  find_span(print);
  fit(print);
  print.reach = find_reach(print);
  line.power = line.level = linear_sum(print.first, print.end, false) / (print.end - print.first);
  line.snr = linear_sum(0, frames_, true) / noise_.sum.deviation;
  line.sigma = sigma_for_log_tail(noise_.sum.log_tail(line.snr));
  return line;
}

}  // namespace chirpd::dsp::drift
