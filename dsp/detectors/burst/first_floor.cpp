#include "dsp/detectors/burst/first_floor.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "dsp/core/statistics.hpp"
#include "dsp/detectors/burst/thresholds.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::burst {
namespace {

using Row = std::span<const float>;

/// A plateau around 0 Hz that stands out this far is a channel filter's pass band.
constexpr float kLeastStopBand = 1000;

/// Drops dead rows, and those in which the gain is higher or a strong signal's skirts lift the
/// whole band. Returns how many are of that kind.
std::size_t keep_quiet_rows(std::vector<Row>& rows, int frames_each) {
  std::erase_if(rows, [](Row row) { return row[0] == 0; });
  if (rows.empty()) return 0;
  std::vector<float> values;
  const auto level_of = [&](Row row) {
    values.assign(row.begin(), row.end());
    return noise::ranked(values, values.size() / 4);
  };
  std::vector<float> levels(rows.size());
  std::ranges::transform(rows, levels.begin(), level_of);
  const float low = noise::ranked(levels, levels.size() / 8);
  const double deviation =
      2.3 / std::sqrt(independent_cells(frames_each, static_cast<double>(rows[0].size())));
  return std::erase_if(rows, [&](Row row) { return level_of(row) > low * (1.1 + 4 * deviation); });
}

/// Each column's mean, without the rows that lie far above its lower quartile.
std::vector<float> steady_powers(const std::vector<Row>& rows, int frames_each) {
  const double terms = independent_cells(frames_each, 1);
  // Few rows give too poor a quartile.
  const double limit = snr_for_log_tail(std::log(1e-3), terms) /
                       snr_for_log_tail(std::log(0.75), terms) *
                       (1 + 16.0 / static_cast<double>(rows.size()));
  std::vector<float> steady(rows[0].size());
  std::vector<float> values(rows.size());
  for (std::size_t column = 0; column < steady.size(); ++column) {
    std::ranges::transform(rows, values.begin(), [&](Row row) { return row[column]; });
    const double most = limit * noise::ranked(values, values.size() / 4);
    double sum = 0;
    int count = 0;
    for (const float value : values) {
      sum += value <= most ? value : 0;
      count += value <= most ? 1 : 0;
    }
    steady[column] = static_cast<float>(sum / count);
  }
  return steady;
}

/// The morphological opening: what is left without every hump that is narrower than `width`.
std::vector<float> opening_of(const std::vector<float>& shape, std::size_t width) {
  std::vector<float> opened(shape.size());
  for (std::size_t first = 0; first + width <= shape.size(); ++first) {
    const float lowest = std::ranges::min(std::span(shape).subspan(first, width));
    for (float& value : std::span(opened).subspan(first, width)) value = std::max(value, lowest);
  }
  return opened;
}

/// A running median of the columns between lines keeps slopes, however many lines there are. A mean
/// of its logarithms then smooths those. The `powers` are means of so many `frames`.
std::vector<float> without_lines(const std::vector<float>& powers, double frames) {
  constexpr int kReach = 15;
  const auto size = static_cast<int>(powers.size());
  const std::vector<float> opened = opening_of(powers, kReach + 1);
  const double terms = independent_cells(frames, 1);
  const double most =
      snr_for_log_tail(std::log(1e-3), terms) / snr_for_log_tail(std::log(0.99), terms);
  std::vector<float> logs(size);
  std::vector<float> values;
  for (int column = 0; column < size; ++column) {
    values.clear();
    for (int i = column - kReach; i <= column + kReach; ++i) {
      // Mirrored at the ends, so that a line there stays one.
      const int near = std::min(std::abs(i), 2 * (size - 1) - i);
      values.push_back(powers[near] <= most * opened[near]
                           ? powers[near]
                           : opened[near] * static_cast<float>(1 + 1 / std::sqrt(terms)));
    }
    logs[column] = std::log(noise::ranked(values, values.size() / 2));
  }
  std::vector<float> smooth(size);
  for (int column = 0; column < size; ++column) {
    const auto near = [&](int i) { return logs[std::clamp(column + i, 0, size - 1)]; };
    float sum = 0;
    for (int i = -4; i <= 4; ++i) sum += near(i);
    // Both would cut the corner of a steep filter, which would then be a line for ever.
    const float low = std::exp(std::min(near(-5), near(5)));
    const float high = std::exp(std::max(near(-5), near(5)));
    smooth[column] = high > kLeastPlateau * low
                         ? std::clamp(powers[column], low / 1.2F, 1.2F * high)
                         : std::exp(sum / 9);
  }
  return smooth;
}

/// Whether a plateau is the receiver's pass band. That is wide and holds 0 Hz, and it either has no
/// steep edges or stands higher than signals do.
bool is_pass_band(Row plateau, float under, std::size_t columns, bool holds_zero) {
  if (!holds_zero || 5 * plateau.size() < columns) return false;
  const float top = std::ranges::max(plateau);
  const auto flat = std::ranges::count_if(plateau, [&](float value) { return 2 * value > top; });
  return top > kLeastStopBand * under || 5 * flat < 3 * std::ssize(plateau);
}

/// Replaces each plateau and its skirts by a line between the noise on either side.
void bridge_plateaus(std::vector<float>& shape, int zero_column) {
  const std::vector<float> opened = opening_of(shape, shape.size() * 9 / 16);
  const auto size = static_cast<int>(shape.size());
  const auto raised = [&](int column) { return shape[column] > kLeastPlateau * opened[column]; };
  int raised_columns = 0;
  for (int column = 0; column < size; ++column) raised_columns += raised(column) ? 1 : 0;
  if (3 * raised_columns > 2 * size) return;  // Rather the rest is a notch.
  for (int low = 0, high = 0; low < size; low = high + 1) {
    for (high = low; high < size && raised(high);) ++high;
    if (high == low ||
        is_pass_band(std::span(shape).subspan(low, high - low), opened[low], shape.size(),
                     low - size / 16 <= zero_column && zero_column < high))
      continue;
    const auto falls = [&](int column, int direction) {
      const int beyond = std::clamp(column + 8 * direction, 0, size - 1);
      return shape[column] > 1.15F * std::max(shape[beyond], opened[column]);
    };
    for (--low; low > 0 && falls(low, -1);) --low;
    while (high < size - 1 && falls(high, 1)) ++high;
    const float below = std::log(shape[low >= 0 ? low : high]);
    const float above = high < size ? std::log(shape[high]) : below;
    for (int column = low + 1; column < high; ++column) {
      shape[column] = std::exp(std::lerp(
          below, above, static_cast<float>(column - low) / static_cast<float>(high - low)));
    }
  }
}

/// Puts back the narrow humps that are there throughout, but too low to be worth a track: a
/// receiver's spurs and ripple.
void add_ripple(const std::vector<Row>& rows, int frames_each, const std::vector<float>& under,
                FirstFloor& floor) {
  constexpr int kParts = 4;
  const auto each = std::ssize(rows) / kParts;
  if (each < 1) return;
  std::array<std::vector<float>, kParts> parts;
  for (int i = 0; i < kParts; ++i)
    parts[i] = steady_powers({rows.begin() + i * each, rows.begin() + (i + 1) * each}, frames_each);
  const auto size = static_cast<int>(under.size());
  const double deviation =
      1 / std::sqrt(independent_cells(static_cast<double>(each * frames_each), 3));
  for (int column = 0; column < size; ++column) {
    const auto rise = [&](int part, int step) {
      const int near = std::clamp(column + step, 0, size - 1);
      return parts[part][near] / under[near];
    };
    const auto mean_rise = [&](int step) {
      return (rise(0, step) + rise(1, step) + rise(2, step) + rise(3, step)) / kParts;
    };
    float highest = 0;
    for (int step = -3; step <= 3; ++step) highest = std::max(highest, mean_rise(step));
    std::array<float, kParts> rises{};
    for (int i = 0; i < kParts; ++i) rises[i] = (rise(i, -1) + rise(i, 0) + rise(i, 1)) / 3;
    const float mean = (mean_rise(-1) + mean_rise(0) + mean_rise(1)) / 3;
    const bool in_both_halves =
        std::min(rises[0] + rises[1], rises[2] + rises[3]) > 2 + 3.5 * deviation;
    const bool pauses =
        std::ranges::min(rises) < std::min<double>((2 + mean) / 3, mean * (1 - 2 * deviation));
    if (!in_both_halves || pauses || highest >= kLeastPlateau) continue;
    floor.shape[column] *= std::max(mean, mean_rise(0));
    floor.spurs.push_back({column, column});
  }
  for (Spur& spur : floor.spurs) {
    for (const int step : {3, -3, 2, -2, 1, -1}) {
      const int near = std::clamp(spur.column + step, 0, size - 1);
      if (!std::ranges::binary_search(floor.spurs, near, {}, &Spur::column)) spur.beside = near;
    }
  }
}

}  // namespace

FirstFloor first_floor(std::vector<Row> rows, int frames_each, int zero_column) {
  keep_quiet_rows(rows, frames_each);
  if (rows.empty()) return {};
  const double frames = static_cast<double>(rows.size()) * frames_each;
  const std::vector<float> smooth = without_lines(steady_powers(rows, frames_each), frames);
  FirstFloor floor{smooth, frames, {}};
  bridge_plateaus(floor.shape, zero_column);
  add_ripple(rows, frames_each, smooth, floor);
  return floor;
}

bool have_clicks(std::vector<Row> frames) {
  const std::size_t loud = keep_quiet_rows(frames, 1);
  return 8 * loud > frames.size();
}

std::vector<std::vector<float>> quiet_means(std::vector<Row> frames, int frames_each) {
  keep_quiet_rows(frames, 1);
  std::vector<std::vector<float>> means(frames.size() / frames_each);
  auto frame = frames.begin();
  for (std::vector<float>& mean : means) {
    mean.resize(frame->size());
    for (int i = 0; i < frames_each; ++i) {
      std::ranges::transform(mean, *frame++, mean.begin(), [&](float sum, float power) {
        return sum + power / static_cast<float>(frames_each);
      });
    }
  }
  return means;
}

std::vector<Leak> leaks_in(std::span<const float> shape) {
  constexpr int kReach = 64;
  const auto size = static_cast<int>(shape.size());
  std::vector<Leak> leaks;
  for (int column = 0; column < size; ++column) {
    Leak most{column, column, 2};
    for (int source = std::max(column - kReach, 0); source < std::min(column + kReach + 1, size);
         ++source) {
      // The Hann window's sidelobes fall by 18 dB an octave.
      const auto apart = static_cast<float>(std::max(std::abs(source - column), 1));
      const float share = 1 / (apart * apart * apart * apart * apart * apart);
      if (share * shape[source] > most.share * shape[most.source]) most = {column, source, share};
    }
    if (most.source != column) leaks.push_back(most);
  }
  return leaks;
}

}  // namespace chirpd::dsp::burst
