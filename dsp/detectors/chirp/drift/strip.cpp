#include "dsp/detectors/chirp/drift/strip.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <utility>

#include "dsp/core/statistics.hpp"
#include "dsp/stages/line_filter.hpp"

namespace chirpd::dsp::drift {
namespace {

/// The cost, in nats, of a signal that starts or ends within a block.
constexpr double kEndCost = 4;
/// Four times the error of the median of a frame's cells on one side.
constexpr float kRaisedMedian = 1;
/// Three times the error of a sum's background on one side, in deviations of the sum.
constexpr double kBackgroundError = 0.8;

/// A signal that crosses the path puts about as much into each column. This is far more.
constexpr double kClearRatio = 10;
/// Over this share of a line lies more than the window's skirt, halfway across a strip.
constexpr float kOwnSkirt = 1e-6F;
/// Two or three blips fill fewer frames. Noise fills about half of a block's.
constexpr double kFleetingFrames = 8;

}  // namespace

Strip::Strip(const DriftDesign& design, const BlockNoise& block_noise, const PlaneNoise& noise,
             int plane, const Path& path, std::span<float> values)
    : design_(design),
      block_noise_(block_noise),
      noise_(noise),
      path_(path),
      plane_(plane),
      grain_(design.planes[plane].grain()),
      values_(values),
      frames_(static_cast<int>(values.size() / kStripColumns)),
      knee_(noise_.knee),
      raised_(frames_, 1.0),
      owners_(values.size()) {
  for (int row = 0; row < frames_; ++row)
    middles_.push_back(static_cast<double>(path.cell(design.layout.rows, row)));
}

void Strip::erase(const Footprint& footprint, Shape shape) {
  for (int row = footprint.first; row < footprint.end; ++row) {
    const double apart = design_.apart(static_cast<double>(footprint.middle(row)) - middles_[row]);
    const double low =
        std::max<double>(std::ceil((apart - footprint.reach) / grain_), -kStripReach);
    const double high =
        std::min<double>(std::floor((apart + footprint.reach) / grain_), kStripReach);
    for (auto column = static_cast<int>(low); column <= static_cast<int>(high); ++column) {
      Shape& owner = owners_[row * kStripColumns + kStripReach + column];
      owner = std::max(owner, shape);
    }
  }
}

float Strip::at(int row, int column) const {
  const int place = row * kStripColumns + column;
  return owners_[place] == Shape::none ? compress(values_[place], knee_) : 0;
}

double Strip::path_sum(int first, int end) const {
  double sum = 0;
  for (int row = first; row < end; ++row) sum += at(row, kStripReach);
  return sum;
}

double Strip::own(int row) const {
  const int place = row * kStripColumns + kStripReach;
  return owners_[place] == Shape::none ? values_[place] : 0;
}

double Strip::linear_sum(int first, int end) const {
  double sum = 0;
  for (int row = first; row < end; ++row) sum += own(row);
  return sum;
}

/// The mean of its cells as they were, in which a frame counts for less if its noise is raised.
double Strip::level_of(const Footprint& footprint) const {
  double weight = 0;
  for (int row = footprint.first; row < footprint.end; ++row) weight += 1 / raised_[row];
  return linear_sum(footprint.first, footprint.end) / weight;
}

/// The mean of the sums beside the path, on the side where it is greater: of cells that are
/// compressed at `knee`, and of plain ones. Signals that have been found are left out.
std::array<double, 2> Strip::beside(float knee) const {
  std::array<double, 2> greatest{-HUGE_VAL, -HUGE_VAL};
  for (const int first : {0, kStripReach + design_.lobe_cells}) {
    std::array<double, 2> sums{};
    for (int row = 0; row < frames_; ++row) {
      float compressed = 0;
      float plain = 0;
      int count = 0;
      for (int i = 0; i <= kStripReach - design_.lobe_cells; ++i) {
        const int place = row * kStripColumns + first + i;
        if (owners_[place] >= Shape::narrow) continue;
        compressed += compress(values_[place], knee);
        plain += values_[place];
        ++count;
      }
      sums[0] += compressed / static_cast<float>(std::max(count, 1));
      sums[1] += plain / static_cast<float>(std::max(count, 1));
    }
    greatest = {std::max(greatest[0], sums[0]), std::max(greatest[1], sums[1])};
  }
  return greatest;
}

/// A frame whose noise is clearly raised on either side is brought down to that of the others.
void Strip::level_frames() {
  const double growth = noise_.cell_skewness / 2;
  for (int row = 0; row < frames_; ++row) {
    float median = 0;
    for (const int first : {0, kStripReach + design_.lobe_cells}) {
      std::array<float, kStripReach> high;
      int highs = 0;
      int count = 0;
      for (int i = 0; i <= kStripReach - design_.lobe_cells; ++i) {
        const int place = row * kStripColumns + first + i;
        if (owners_[place] >= Shape::narrow) continue;
        high[highs] = values_[place];
        highs += values_[place] > kRaisedMedian ? 1 : 0;
        ++count;
      }
      const int rank = count / 2 - (count - highs);
      if (count == 0 || rank < 0) continue;
      std::nth_element(high.begin(), high.begin() + rank, high.begin() + highs);
      median = std::max(median, high[rank]);
    }
    if (median <= kOwnSkirt * std::abs(values_[row * kStripColumns + kStripReach])) continue;
    const double floor = median * (1 + growth / 2);
    const double rise = 1 + floor * growth;
    raised_[row] *= rise;
    for (float& value : values_.subspan(row * kStripColumns, kStripColumns))
      value = static_cast<float>((value - floor) / rise);
  }
}

/// Greatest-of CFAR, in two ways. The sum must pass its threshold over those beside it, which hold
/// as much of anything wide or crossing. And it must pass in the noise that is there, which
/// fluctuates more where it is raised.
bool Strip::stands_out() {
  const double threshold = 0.9999 * noise_.threshold;  // The tree adds in another order.
  const double error = kBackgroundError * noise_.sum.deviation;
  const auto [compressed, plain] = beside(knee_);
  if (sum() - (compressed - error) < threshold &&
      linear_sum(0, frames_) <= kClearRatio * plain + threshold)
    return false;
  level_frames();
  // At so low a knee, the few cells of a neighbour do not pass for raised noise.
  const double raised = std::max(beside(kRaisedMedian)[0] - error, 0.0) / frames_;
  return sum() >= threshold * (1 + raised * noise_.cell_skewness / 2);
}

/// Cuts off the frames at either end that are likelier to be noise than to hold the rest's signal.
void Strip::find_span(Footprint& footprint) const {
  int first = 0;
  int end = frames_;
  const double variance = noise_.sum.deviation * noise_.sum.deviation / frames_;
  for (int round = 0; round < 3; ++round) {
    const double level = path_sum(first, end) / (end - first);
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

/// Whether its power lies in a few frames, as the participation ratio counts them. A wide burst can
/// make it seem so before levelling, and the line's own clicks after.
bool Strip::is_fleeting(const Footprint& footprint) const {
  const auto fills_few = [&](auto power) {
    double sum = 0;
    double squares = 0;
    for (int row = footprint.first; row < footprint.end; ++row) {
      sum += power(row);
      squares += square(power(row));
    }
    return sum * sum < squares * std::min(frames_ / 3.0, kFleetingFrames);
  };
  return fills_few([&](int row) { return 1 + own(row); }) &&
         fills_few([&](int row) { return power_in(row); });
}

/// Any two blips lie on a line, which does not make them one signal. The others are left to later
/// rounds.
void Strip::keep_strongest_blip(Footprint& footprint) {
  int top = footprint.first;
  for (int row = top; row < footprint.end; ++row) top = own(row) > own(top) ? row : top;
  const auto goes_on = [&](int row) { return own(row) > 2 && power_in(row) > power_in(top) / 100; };
  int first = top;
  int end = top + 1;
  while (first > footprint.first && goes_on(first - 1)) --first;
  while (end < footprint.end && goes_on(end)) ++end;
  const auto drop = [&](int from, int to) {
    for (int row = from; row < to; ++row) owners_[row * kStripColumns + kStripReach] = Shape::wide;
  };
  drop(0, first);
  drop(end, frames_);
  footprint.first = first;
  footprint.end = end;
}

/// The column in which a line lies.
double Strip::place_of(const Footprint& footprint, int row) const {
  return kStripReach + (footprint.start + footprint.rate * row - middles_[row]) / grain_;
}

/// Between cells by Catmull-Rom's cubic.
double Strip::sum_along(const Footprint& footprint) const {
  double sum = 0;
  for (int row = footprint.first; row < footprint.end; ++row) {
    const double place = place_of(footprint, row);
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

/// Makes the line the path. The few columns that it pushes out come in at the other side.
void Strip::centre_on(const Footprint& footprint) {
  for (int row = footprint.first; row < footprint.end; ++row) {
    const auto shift = static_cast<int>(std::lround(place_of(footprint, row))) - kStripReach;
    const auto turn = [&](auto all) {
      const auto cells = all.subspan(row * kStripColumns, kStripColumns);
      std::ranges::rotate(cells, cells.begin() + wrap_once(shift, kStripColumns));
    };
    turn(values_);
    turn(std::span(owners_));
    middles_[row] += shift * grain_;
  }
}

Section::Columns Strip::floor_across(const Footprint& footprint) const {
  const std::int64_t middle = footprint.middle((footprint.first + footprint.end) / 2);
  const double under = block_noise_.unit_at(middle);
  Section::Columns floor{};
  for (std::int64_t column = 0; column < kStripColumns; ++column) {
    const double unit = block_noise_.unit_at(middle + (column - kStripReach) * grain_);
    floor[column] = under > 0 ? static_cast<float>(unit / under) : 1;  // A dead channel has none.
  }
  return floor;
}

Section Strip::section_of(const Footprint& footprint) const {
  Section section(noise_, frames_, design_.lobe_cells,
                  linear_sum(footprint.first, footprint.end) / (footprint.end - footprint.first),
                  linear_sum(0, frames_));
  for (int row = footprint.first; row < footprint.end; ++row) {
    section.add(values_.subspan(row * kStripColumns, kStripColumns),
                std::span(owners_).subspan(row * kStripColumns, kStripColumns));
  }
  section.close(floor_across(footprint));
  return section;
}

void Strip::find_shape(Line& line) const {
  const Section section = section_of(line.footprint);
  const auto width = section.width();
  if (width) line.shape = section.is_tone() ? Shape::tone : Shape::narrow;
  line.roughness = section.roughness();
  line.has_peers = width && section.has_peers(*width);
  line.below = find_reach(line, -1);
  line.above = find_reach(line, 1);
  line.footprint.reach = std::max(line.below, line.above);
  // What is not always on its line may be anywhere within its reach. One side alone is a slope.
  line.width = std::max(1.0 * width.value_or(kWidestLobe) * grain_,
                        section.flickers() ? std::min(line.below, line.above) / 2.0 : 0);
}

/// Outwards until the signal has sunk into the noise, or another begins. A modulated one's own
/// lobes rise and fall. A tone's skirts only fall, and are the same on both sides.
int Strip::find_reach(const Line& line, int side) const {
  const Footprint& print = line.footprint;
  const bool tone = line.shape == Shape::tone;
  const int frames = print.end - print.first;
  const double deviation = noise_.sum.deviation / std::sqrt(1.0 * frames_ * frames);
  const auto mean = [&](int offset) {
    double sum = 0;
    for (int row = print.first; row < print.end; ++row) {
      const int column = kStripReach + offset;
      sum += tone ? values_[row * kStripColumns + column] : at(row, column);
    }
    return sum / frames;
  };
  // Of two, since every other cell may lie on a null between sidelobes.
  const auto level_at = [&](int distance, int towards) {
    return std::max(mean(towards * distance), mean(towards * (distance + 1)));
  };
  int reach = design_.lobe_cells;
  double lowest = INFINITY;
  for (int distance = design_.lobe_cells; distance < kStripReach; ++distance) {
    const double level = level_at(distance, side);
    const double most =
        tone ? std::min(1.5 * lowest, 3 * std::max(level_at(distance - 1, -side), 0.0)) +
                   4 * deviation
             : lowest + std::max(4 * deviation, 2.0);
    if (level > most) break;
    if (level < lowest) reach = distance;
    lowest = std::min(lowest, level);
    if (level < 2.5 * deviation) break;
  }
  return reach * grain_;
}

void Strip::set_power(Line& line) const {
  const Footprint& print = line.footprint;
  const double unit =
      noise_.gain * block_noise_.unit_at(print.middle((print.first + print.end) / 2));
  line.level = level_of(print);
  line.power = line.level * unit;
  line.noise = unit * std::reduce(raised_.begin(), raised_.end()) / frames_;
}

Line Strip::measure(bool foreseen) {
  Line line{.footprint = {}, .plane = plane_};
  Footprint& print = line.footprint;
  print = {.start = static_cast<double>(path_.start),
           .rate = path_.rate(design_.layout.rows),
           .reach = kStripReach * grain_};
  if (foreseen) {
    level_frames();
    print.end = frames_;
    fit(print);
    centre_on(print);
  }
  find_span(print);
  line.shape = Shape::wide;
  line.below = line.above = print.reach;
  set_power(line);
  if (!stands_out()) return line;

  find_span(print);
  line.fleeting = is_fleeting(print);
  if (line.fleeting) {
    keep_strongest_blip(print);
    line.level = level_of(print);
  }
  // Compressed, a strong signal has a flat top, on which the tree's path may lie anywhere.
  knee_ += static_cast<float>(4 * std::max(line.level, 0.0));
  fit(print);
  knee_ = noise_.knee;
  if (line.level > knee_) centre_on(print);
  find_shape(line);
  if (line.fleeting && sum() < noise_.threshold) line.shape = Shape::wide;
  set_power(line);
  line.snr = linear_sum(0, frames_) / noise_.sum.deviation;
  line.sigma = sigma_for_log_tail(noise_.sum.log_tail(line.snr));
  return line;
}

}  // namespace chirpd::dsp::drift
