#pragma once

#include <algorithm>
#include <array>
#include <bitset>
#include <cstdint>
#include <span>
#include <vector>

namespace chirpd::dsp {

/// Cuts a spectrum that wraps round into parts, and only where no item reaches. Items of different
/// parts therefore never meet. Cutting looks at no item, so threads can do all the work on those.
class BandCuts {
 public:
  /// A cut lies at the lower edge of one of these.
  static constexpr int kCells = 1024;
  using Cells = std::bitset<kCells>;
  /// A bit for each cell's lower edge, and a spare one for the items that cross none.
  using Edges = std::bitset<kCells + 1>;

  /// Where some items lie, and the cuts that they forbid.
  class Marks {
   public:
    explicit Marks(int bins) : cells_per_bin_(static_cast<double>(kCells) / bins) {}

    void clear() {
      cells_.clear();
      held_ = {};
      crossed_ = {};
    }

    /// The next item covers `reach` bins on either side of `bin`.
    void add(double bin, double reach) {
      const double centre = bin * cells_per_bin_;
      const double side = std::min<double>(kCells, reach * cells_per_bin_);
      cells_.push_back(wrap(below(centre)));
      held_[cells_.back()] = true;
      const std::int64_t low = below(centre - side);
      const std::int64_t high = below(centre + side);
      // Most cross one edge or none, which no branch could predict.
      crossed_[high > low ? wrap(high) : kCells] = true;
      for (std::int64_t cell = low + 1; cell < high; ++cell) crossed_[wrap(cell)] = true;
    }

    /// Calls `visit(item)` for those that lie in `part`, in ascending order. Threads may share it.
    template <class Visit>
    void each_in(const Cells& part, Visit visit) const {
      if ((held_ & part).none()) return;
      std::array<std::size_t, 64> found{};  // Gathered with no branch, which none could predict.
      for (std::size_t item = 0; item < cells_.size();) {
        std::size_t count = 0;
        for (const auto end = std::min(item + found.size(), cells_.size()); item < end; ++item) {
          found[count] = item;
          count += part[cells_[item]] ? 1 : 0;
        }
        for (const std::size_t own : std::span(found).first(count)) visit(static_cast<int>(own));
      }
    }

    /// The cells at which so many parts would begin, were they to have as many items each.
    void share_out(int parts, std::vector<int>& starts) const {
      starts.assign(1, 0);
      std::array<int, kCells> items{};
      for (const int cell : cells_) ++items[cell];
      for (std::int64_t cell = 0, before = 0; cell < kCells; before += items[cell++]) {
        if (std::ssize(starts) < parts && before * parts >= std::ssize(starts) * std::ssize(cells_))
          starts.push_back(static_cast<int>(cell));
      }
    }

   private:
    friend BandCuts;

    [[nodiscard]] static std::int64_t below(double place) {
      const auto whole = static_cast<std::int64_t>(place);
      return whole - (place < static_cast<double>(whole) ? 1 : 0);
    }

    double cells_per_bin_;
    std::vector<std::uint16_t> cells_;  ///< Of each item's centre.
    Cells held_;
    Edges crossed_;
  };

  void add(const Marks& marks) { crossed_ |= marks.crossed_; }

  /// Cuts as near to each of `starts` as the marks allow, which may leave parts empty.
  void cut(std::span<const int> starts, std::vector<Cells>& parts) const {
    const int first = free_from(0, kCells);
    parts.clear();
    for (int from = first; parts.size() < starts.size();) {
      const std::size_t next = parts.size() + 1;
      const int to =
          next < starts.size() ? free_near(starts[next], from, first + kCells) : first + kCells;
      parts.push_back(cells_between(from, to));
      from = to;
    }
  }

 private:
  [[nodiscard]] static std::uint16_t wrap(std::int64_t cell) {
    return static_cast<std::uint16_t>(cell & (kCells - 1));
  }

  [[nodiscard]] static Cells cells_between(int first, int end) {
    const Cells run = ~Cells() >> (kCells - (end - first));
    return run << wrap(first) | run >> (kCells - wrap(first));
  }

  /// From `low` to `high`, which count as free.
  [[nodiscard]] int free_near(int cell, int low, int high) const {
    int down = std::max(cell, low);
    const int up = free_from(down, high);
    while (down > low && crossed_[wrap(down)]) --down;
    return cell - down < up - cell ? down : up;
  }

  [[nodiscard]] int free_from(int cell, int end) const {
    while (cell < end && crossed_[wrap(cell)]) ++cell;
    return cell;
  }

  Edges crossed_;
};

}  // namespace chirpd::dsp
