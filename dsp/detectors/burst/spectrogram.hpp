#pragma once

#include <algorithm>
#include <bit>
#include <complex>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "dsp/detectors/burst/design.hpp"

namespace chirpd::dsp::burst {

/// From `low` up to `high`.
template <class T>
struct Range {
  T low = 0;
  T high = 0;

  [[nodiscard]] T size() const { return high - low; }
  [[nodiscard]] double middle() const { return static_cast<double>(low + high - 1) / 2; }
  [[nodiscard]] bool holds(T place) const { return low <= place && place < high; }
  /// Negative where they overlap, by as much.
  [[nodiscard]] T gap_to(Range other) const {
    return std::max(low, other.low) - std::min(high, other.high);
  }
  [[nodiscard]] bool overlaps(Range other) const { return gap_to(other) < 0; }
  [[nodiscard]] Range padded(T by) const { return {low - by, high + by}; }
  [[nodiscard]] Range joined(Range other) const {
    return {std::min(low, other.low), std::max(high, other.high)};
  }
  /// Bounds that have shrunk past each other hold nothing.
  [[nodiscard]] Range within(Range bounds) const {
    bounds.high = std::max(bounds.high, bounds.low);
    const T first = std::clamp(low, bounds.low, bounds.high);
    return {first, std::clamp(high, first, bounds.high)};
  }
  /// Its last `count` at most.
  [[nodiscard]] Range last(T count) const { return {std::max(low, high - count), high}; }
  friend bool operator==(const Range&, const Range&) = default;
};
using Frames = Range<std::int64_t>;
using Columns = Range<int>;

using Four = float __attribute__((vector_size(16)));
[[nodiscard]] inline Four four_at(const float* first) {
  Four values;
  std::memcpy(&values, first, sizeof values);
  return values;
}
[[nodiscard]] inline float sum_of(Four x) { return (x[0] + x[2]) + (x[1] + x[3]); }

/// Undoes pack_value().
[[nodiscard]] inline std::complex<float> unpack_value(std::uint32_t value) {
  return {std::bit_cast<float>(value & 0xFFFF0000U), std::bit_cast<float>(value << 16)};
}

/// The host's view of the frames that a back end has searched lately.
class Spectrogram {
 public:
  Spectrogram(const BurstDesign& design, const Rows& rows)
      : centre(design.input.remove_dc
                   ? Columns{std::max(design.first_bin - 1, 0), design.first_bin + 2}
                   : Columns{}),
        rows_(rows),
        floors_(std::int64_t{rows.frames} / kEpochFrames * design.columns),
        means_(design.input.channels == 1 ? floors_.size() : 0) {}

  /// Where the front end takes away an offset, and may leave a line. Empty if it does not.
  Columns centre;
  /// Those that can be read.
  Frames frames;
  /// The sample index at which frame 0 starts, and with a break in sight that of the break.
  std::int64_t origin = 0;
  std::int64_t last_sample = kMaxSampleIndex;
  /// As many independent channels would vary like the real ones.
  double channels = 1;

  [[nodiscard]] Columns columns() const { return {0, rows_.columns}; }
  /// Whether a band is no more than such a line.
  [[nodiscard]] bool is_central(Columns band) const {
    return band.within(centre.padded(1)) == band;
  }
  [[nodiscard]] const float* powers(std::int64_t frame) const {
    return rows_.powers + rows_.cell(frame);
  }
  [[nodiscard]] const std::uint32_t* values(std::int64_t frame) const {
    return rows_.values + rows_.cell(frame);
  }
  [[nodiscard]] RowFacts facts(std::int64_t frame) const {
    return rows_.facts[frame % rows_.frames];
  }
  [[nodiscard]] std::complex<double> dc(std::int64_t frame) const {
    return {facts(frame).dc_re, facts(frame).dc_im};
  }
  [[nodiscard]] std::span<const Slot> slots(std::int64_t frame) const {
    return {rows_.slots_of(frame), static_cast<std::size_t>(rows_.columns / kTileColumns)};
  }

  /// That of a frame's epoch, averaged over the channels. A cell's power is relative to it, times
  /// the frame's level.
  [[nodiscard]] std::span<float> floor(std::int64_t frame) {
    return std::span(floors_).subspan(floor_cell(frame), rows_.columns);
  }
  [[nodiscard]] std::span<const float> floor(std::int64_t frame) const {
    return std::span(floors_).subspan(floor_cell(frame), rows_.columns);
  }

  /// Absolute, in a cell in the middle of `band`.
  [[nodiscard]] float floor(std::int64_t frame, Columns band) const {
    return floor(frame)[(band.low + band.high) / 2];
  }
  [[nodiscard]] float noise(std::int64_t frame, Columns band) const {
    return facts(frame).level * floor(frame, band);
  }

  /// The absolute powers of the live frames of a frame's epoch, averaged. They spare reading those.
  /// Null with several channels, whose rows are weighted by their floors.
  [[nodiscard]] const float* means(std::int64_t frame) const {
    return means_.empty() ? nullptr : &means_[floor_cell(frame)];
  }
  void keep_means(std::int64_t frame, std::span<const float> means) {
    if (!means_.empty()) std::ranges::copy(means, &means_[floor_cell(frame)]);
  }

  /// Each row lies in a page of its own, where the processor does not look ahead by itself.
  void prefetch(Frames span, Columns band, std::int64_t step = 1) const {
    for (std::int64_t frame = span.low; frame < span.high; frame += step) {
      for (int column = band.low & ~15; column < band.high; column += 16)
        __builtin_prefetch(powers(frame) + column);
    }
  }

  struct Excess {
    float sum = 0;  ///< Of the powers, less the noise.
    float peak = 0;
  };
  [[nodiscard]] Excess excess(std::int64_t frame, Columns band) const {
    const float* row = powers(frame);
    Four sums{};
    Four peaks{};
    int column = band.low;
    for (; column + 4 <= band.high; column += 4) {
      sums += four_at(row + column);
      peaks = larger(peaks, four_at(row + column));
    }
    Excess total{sum_of(sums) - static_cast<float>(band.size()),
                 larger(larger(peaks[0], peaks[2]), larger(peaks[1], peaks[3]))};
    for (; column < band.high; ++column)
      total = {total.sum + row[column], std::max(total.peak, row[column])};
    return total;
  }
  /// The column of a frame's strongest cell.
  [[nodiscard]] int top(std::int64_t frame, Columns band) const {
    const float* row = powers(frame);
    return static_cast<int>(std::max_element(row + band.low, row + band.high) - row);
  }
  /// Between two frames' powers: from 0 if they are the same, to 1 if they share none.
  [[nodiscard]] float difference(std::int64_t a, std::int64_t b, Columns band) const {
    Four shared{};
    Four both{};
    for (int column = band.low & ~3; column < band.high; column += 4) {
      shared += smaller(four_at(powers(a) + column), four_at(powers(b) + column));
      both += four_at(powers(a) + column) + four_at(powers(b) + column);
    }
    return 1 - 2 * sum_of(shared) / sum_of(both);
  }
  /// Over the noise, in a cell. 0 for an empty box.
  [[nodiscard]] double mean_excess(Frames span, Columns band) const {
    span = span.within(frames);
    band = band.within(columns());
    double sum = 0;
    for (std::int64_t frame = span.low; frame < span.high; ++frame) sum += excess(frame, band).sum;
    return sum / std::max(static_cast<double>(span.size() * band.size()), 1.0);
  }

 private:
  [[nodiscard]] std::int64_t floor_cell(std::int64_t frame) const {
    return frame % rows_.frames / kEpochFrames * rows_.columns;
  }

  Rows rows_;
  std::vector<float> floors_;
  std::vector<float> means_;
};

}  // namespace chirpd::dsp::burst
