#pragma once

#include <algorithm>
#include <array>
#include <cstdint>

namespace chirpd::dsp {

/// Cuts a spectrum that wraps round into parts with about as many items each, and only where no
/// item reaches. Items of different parts therefore never meet.
class BandCuts {
 public:
  /// Where an item lies, and the cuts that it forbids.
  struct Mark {
    std::int16_t centre, first, end;
    bool round;  ///< It comes round from the top of the band.
  };

  explicit BandCuts(int bins) : cells_per_bin_(static_cast<double>(kCells) / bins) {}

  /// Of an item that covers `reach` bins on either side of `bin`.
  [[nodiscard]] Mark mark(double bin, double reach) const {
    const double centre = bin * cells_per_bin_;
    const double side = reach * cells_per_bin_;
    if (!(2 * side < kCells - 2)) return {cell_of(centre), 0, 0, true};
    const std::int16_t first = cell_of(centre - side + 1);
    const std::int16_t end = cell_of(centre + side + 1);
    return {cell_of(centre), first, end, first > end};
  }

  void add(Mark mark) {
    ++cells_[mark.centre].items;
    ++cells_[mark.first].change;
    --cells_[mark.end].change;
    over_first_ += mark.round ? 1 : 0;
  }

  /// Shares out the `items` that were added since the last call. A part keeps about the same place
  /// from call to call, and is empty if there is no room to cut there.
  void cut(int items, int parts) {
    const bool joined_round = over_first_ + cells_[0].change > 0;
    int over = over_first_ + cells_[0].change;
    int before = 0;
    for (int first = 0, end = 0; first < kCells; first = end) {
      int own = 0;
      do {
        own += cells_[end++].items;
        over += cells_[end % kCells].change;
      } while (end < kCells && over > 0);
      const int part = (before + own / 2) * parts / (items + 1);
      std::fill(parts_.begin() + first, parts_.begin() + end,
                end == kCells && first > 0 && joined_round ? parts_[0] : part);
      before += own;
    }
    cells_.fill({});
    over_first_ = 0;
  }

  [[nodiscard]] int part_of(Mark mark) const { return parts_[mark.centre]; }

 private:
  static constexpr int kCells = 1024;

  struct Cell {
    int items = 0;
    int change = 0;  ///< In the number of items that reach over its lower edge.
  };

  [[nodiscard]] static std::int16_t cell_of(double place) {
    const auto whole = static_cast<std::int64_t>(place);
    return static_cast<std::int16_t>((whole - (place < static_cast<double>(whole) ? 1 : 0)) &
                                     (kCells - 1));
  }

  double cells_per_bin_;
  // Other threads make marks meanwhile.
  alignas(64) int over_first_ = 0;  ///< Items that come round from the top of the band.
  std::array<Cell, kCells> cells_{};
  std::array<int, kCells> parts_{};
};

}  // namespace chirpd::dsp
