#include "dsp/detectors/burst/harmonics.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "dsp/detectors/burst/thresholds.hpp"

namespace chirpd::dsp::burst {
namespace {

/// Lines that are closer, in bins, are not told apart.
constexpr double kLeastApart = 2;
/// Harmonic k of hard keying has 1 / k² of the fundamental's power, and up to this many times as
/// much if its pulses are short, or it lies near the band's edge.
constexpr double kMostOverLaw = 8;
/// A carrier that is keyed on for a quarter of the time is this much stronger than its first lines.
constexpr double kLeastCarrier = 1.2;

/// The frequency nearest to a column that turns by this angle in a hop, which is half a frame.
double frequency_near(int column, double angle) {
  return column + std::remainder(angle / std::numbers::pi - column, 2.0);
}

}  // namespace

int Harmonics::top_of(Columns band, Frames frames) const {
  std::pair<double, int> top{-HUGE_VAL, band.low};
  for (int column = band.low; column < band.high; ++column)
    top =
        std::max(top, {map_.mean_excess(frames, {column, column + 1}) * floor_at(column), column});
  return top.second;
}

double Harmonics::energy_at(double frequency, Frames frames) const {
  const int column = design_.column_at(frequency);
  return 3 * map_.mean_excess(frames, {column - 1, column + 2});
}

/// Close lines that are there from the start lift the floor, and most around their carrier.
double Harmonics::floor_at(double frequency) const {
  return map_.floor(frames_.low)[std::clamp(design_.column_at(frequency), 0, design_.columns - 1)];
}

std::complex<double> Harmonics::demodulated(std::int64_t frame, int column) const {
  const std::complex<double> carrier = carrier_column_
                                           ? unpack_value(map_.values(frame)[*carrier_column_])
                                           : std::complex<float>(map_.dc(frame));
  return std::complex<double>(unpack_value(map_.values(frame)[column])) * std::conj(carrier) /
         std::sqrt(std::norm(carrier) + 1e-60);
}

/// Whether a column's values add up in phase: further than noise does once in a million searches,
/// and with most of what it has over the noise.
bool Harmonics::is_steady(int column, double squared_sum) const {
  double power = 0;
  for (std::int64_t frame = frames_.low; frame < frames_.high; ++frame)
    power += std::norm(unpack_value(map_.values(frame)[column]));
  const double excess = map_.mean_excess(frames_, {column, column + 1});
  const auto frames = static_cast<double>(frames_.size());
  const double surely = excess - 3 / std::sqrt(frames);
  return squared_sum > 20 * power && squared_sum * (1 + excess) > 0.6 * surely * power * frames;
}

std::optional<double> Harmonics::find_carrier(const Track& strong) {
  const Frames some = frames_.padded(kTileFrames - frames_.size() / 2);
  const int top = map_.top(some.low, strong.core);
  if (8 * energy_at(top, some) < strong.energy) return std::nullopt;
  carrier_column_ = top_of(strong.core, some);
  const auto value = [&](std::int64_t frame) {
    return std::complex<double>(unpack_value(map_.values(frame)[*carrier_column_]));
  };
  std::complex<double> turn;
  double power = 0;
  for (std::int64_t frame = some.low; frame < some.high; ++frame) {
    turn += value(frame) * std::conj(value(frame - 1));
    power += std::norm(value(frame));
  }
  if (!(std::abs(turn) > 0.7 * power)) return std::nullopt;
  return frequency_near(*carrier_column_, std::arg(turn));
}

/// The front end takes a carrier at 0 Hz away. What is left of `strong` then has its mirror image.
std::optional<double> Harmonics::find_offset(const Track& strong) {
  const Frames some = frames_.last(kTileFrames);
  const Columns mirror{design_.columns + 1 - strong.core.high,
                       design_.columns + 1 - strong.core.low};
  if (!design_.input.remove_dc || !design_.input.format.complex ||
      2 * std::norm(map_.dc(some.low)) < strong.energy * strong.noise ||
      !are_within(2, map_.mean_excess(some, mirror), map_.mean_excess(some, strong.core)))
    return std::nullopt;
  carrier_column_.reset();
  return design_.first_bin;
}

std::optional<double> Harmonics::find_line(const Track& weak, double carrier) {
  const int column = top_of(weak.core, frames_);
  if (3 * energy_at(column, frames_) < weak.energy) return std::nullopt;
  transform_.fill([&](std::int64_t i) {
    return std::complex<float>(i < frames_.size() ? demodulated(frames_.low + i, column) : 0);
  });
  transform_.forward();
  std::pair<float, double> top{0, 0};
  for (std::int64_t i = 0; i < transform_.size(); ++i)
    top = std::max(top, {std::norm(transform_[i]), static_cast<double>(i)});
  if (!is_steady(column, top.first)) return std::nullopt;
  const double apart = 2 * top.second / static_cast<double>(transform_.size());
  return frequency_near(column, std::numbers::pi * (carrier + apart));
}

/// Neither of its lines was there before the carrier's `start`.
bool Harmonics::is_fundamental(double carrier, double apart, std::int64_t start) const {
  const double upper = energy_at(carrier + apart, frames_);
  const double lower = energy_at(carrier - apart, frames_);
  const auto chance_in = [](Frames frames, double energy) {
    const double cells = independent_cells(static_cast<double>(frames.size()), 3);
    return 3 * std::sqrt(2 * (9 + 6 * std::max(energy, 0.0)) / cells);
  };
  const double mean = (upper + lower) / 2;
  const double power = carrier_column_ ? energy_at(carrier, frames_) * floor_at(carrier)
                                       : 1.5 * std::norm(map_.dc(frames_.low));
  if (std::abs(upper - lower) > mean / 4 + chance_in(frames_, mean) ||
      power < kLeastCarrier *
                  (upper * floor_at(carrier + apart) + lower * floor_at(carrier - apart)) / 2)
    return false;
  const Frames before{start - 1 - kAheadFrames, start - 1};
  return std::ranges::all_of(std::array{apart, -apart}, [&](double offset) {
    const int column = design_.column_at(carrier + offset);
    if (!map_.columns().holds(column) ||
        energy_at(carrier + offset, before) > mean / 2 + chance_in(before, 0))
      return false;
    const std::complex<double> step = std::polar(1.0, std::numbers::pi * offset);
    std::complex<double> sum;
    for (std::int64_t frame = frames_.low; frame < frames_.high; ++frame)
      sum = sum * step + demodulated(frame, column);
    return is_steady(column, std::norm(sum));
  });
}

bool Harmonics::is_line_of(const Track& weak, const Track& strong) {
  // A faint line is found in only some of the frames that it is in.
  const std::int64_t missing =
      weak.density() < kStrong ? kLongestBox - weak.span.within(strong.span).size() : 0;
  const Frames heard = weak.span.padded(std::max<std::int64_t>(missing, 0));
  frames_ = heard.within(strong.span.padded(-1)).last(kLongestBox).within(map_.frames);
  if (frames_.size() < kEpochFrames || weak.width > 2 * kTileColumns ||
      strong.density() < kStrong || weak.core.overlaps(strong.core) ||
      weak.energy * floor_at(weak.core.middle()) >= strong.energy * floor_at(strong.core.middle()))
    return false;
  const auto carrier = find_carrier(strong);
  if (carrier && is_line_of(weak, strong, *carrier)) return true;
  const auto offset = find_offset(strong);
  return offset && is_line_of(weak, strong, *offset);
}

bool Harmonics::is_line_of(const Track& weak, const Track& strong, double carrier) {
  const auto line = find_line(weak, carrier);
  if (!line) return false;
  const double energy = energy_at(*line, frames_) / kMostOverLaw;
  const auto is_multiple = [&](double distance) {
    for (int k = 1; k * kLeastApart <= distance && k * k * energy < strong.energy; ++k) {
      if (energy_at(carrier + distance / k, frames_.last(kEpochFrames)) > k * k * energy &&
          is_fundamental(carrier, distance / k, strong.span.low))
        return true;
    }
    return false;
  };
  const double distance = std::abs(*line - carrier);
  return is_multiple(distance) ||
         (design_.input.format.complex && is_multiple(design_.columns - distance));
}

}  // namespace chirpd::dsp::burst
