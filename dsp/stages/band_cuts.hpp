#pragma once

#include <array>
#include <cstdint>

namespace chirpd::dsp {

/// Cuts a spectrum that wraps round into parts with about as many items each, and only where no
/// item reaches. Items of different parts therefore never meet.
class BandCuts {
 public:
  explicit BandCuts(int bins) : cells_per_bin_(static_cast<double>(kCells) / bins) {}

  /// An item that covers `reach` bins on either side of `bin`.
  void add(double bin, double reach) {
    const double centre = bin * cells_per_bin_;
    const double side = reach * cells_per_bin_;
    ++cells_[cell_of(centre)].items;
    if (!(2 * side < kCells - 2)) {
      ++over_first_;
      return;
    }
    const int first = cell_of(centre - side + 1);
    const int end = cell_of(centre + side + 1);
    ++cells_[first].change;
    --cells_[end].change;
    over_first_ += first > end ? 1 : 0;
  }

  /// Makes parts of at least `least` of the items added since the last call, and counts them.
  int cut(int least) {
    const bool joined_round = over_first_ + cells_[0].change > 0;
    int over = over_first_;
    int part = 0;
    int items = 0;
    for (int i = 0; i < kCells; ++i) {
      over += cells_[i].change;
      if (over == 0 && items >= least) {
        ++part;
        items = 0;
      }
      items += cells_[i].items;
      parts_[i] = part;
    }
    cells_.fill({});
    over_first_ = 0;
    if (part == 0 || (!joined_round && items >= least)) return part + 1;
    for (int i = kCells - 1; parts_[i] == part; --i) parts_[i] = 0;
    return part;
  }

  [[nodiscard]] int part_of(double bin) const { return parts_[cell_of(bin * cells_per_bin_)]; }

 private:
  static constexpr int kCells = 1024;

  struct Cell {
    int items = 0;
    int change = 0;  ///< In the number of items that reach over its lower edge.
  };

  [[nodiscard]] static int cell_of(double place) {
    const auto whole = static_cast<std::int64_t>(place);
    return static_cast<int>((whole - (place < static_cast<double>(whole) ? 1 : 0)) & (kCells - 1));
  }

  double cells_per_bin_;
  int over_first_ = 0;  ///< Items that come round from the top of the band.
  std::array<Cell, kCells> cells_{};
  std::array<int, kCells> parts_{};
};

}  // namespace chirpd::dsp
