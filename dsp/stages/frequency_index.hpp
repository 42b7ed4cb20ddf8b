#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

namespace chirpd::dsp {

/// Finds the items that lie near a place in a spectrum that wraps round, without a look at the
/// others. Items are small numbers, and each covers `reach` bins on either side of its `bin`.
class FrequencyIndex {
 public:
  explicit FrequencyIndex(int bins) : turns_per_bin_(1.0 / bins) {}

  /// Makes it empty, with buckets to suit about so many items.
  void clear(std::size_t items) {
    newest_.assign(std::bit_floor(std::clamp<std::size_t>(items / 2, 1, 4096)), kNone);
    bucket_shift_ = 32 - std::countr_zero(newest_.size());
    entries_.clear();
  }

  /// An item may be added again, where it has moved to.
  void add(int item, double bin, double reach) {
    const Arc arc = arc_of(bin, reach);
    each_bucket(arc, [&](int bucket) {
      entries_.push_back({arc, item, bucket, newest_[bucket]});
      newest_[bucket] = static_cast<int>(entries_.size()) - 1;
    });
  }

  /// Calls `visit(item)` wherever one was added within `reach` of `bin`. Threads may share it.
  template <class Visit>
  void each_near(double bin, double reach, Visit visit) const {
    const Arc arc = arc_of(bin, reach);
    each_bucket(arc, [&](int bucket) {
      for (int at = newest_[bucket]; at != kNone; at = entries_[at].earlier) {
        const Entry& entry = entries_[at];
        // Two arcs meet where the later one starts, which is in one bucket only.
        const std::uint32_t meeting = arc.holds(entry.arc.start) ? entry.arc.start : arc.start;
        if (bucket_of(meeting) == static_cast<std::uint64_t>(bucket) && entry.arc.holds(meeting))
          visit(entry.item);
      }
    });
  }

  /// Those items, in ascending order. Valid until the next call.
  [[nodiscard]] const std::vector<int>& near(double bin, double reach) {
    found_.clear();
    each_near(bin, reach, [&](int item) { found_.push_back(item); });
    if (found_.size() > 1) {
      std::sort(found_.begin(), found_.end());
      found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
    }
    return found_;
  }

 private:
  static constexpr int kNone = -1;

  /// The whole spectrum is 2³², so that these wrap round as it does.
  struct Arc {
    std::uint32_t start, length;

    [[nodiscard]] bool holds(std::uint32_t place) const { return place - start <= length; }
  };

  struct Entry {
    Arc arc;
    int item, bucket, earlier;
  };

  [[nodiscard]] Arc arc_of(double bin, double reach) const {
    const double length = std::min(2 * reach * turns_per_bin_, 1.0);
    const double start = bin * turns_per_bin_ - length / 2;
    const double part = start - static_cast<double>(static_cast<std::int64_t>(start));
    return {static_cast<std::uint32_t>(static_cast<std::int64_t>(part * 0x1p32)),
            static_cast<std::uint32_t>(length * (0x1p32 - 1))};
  }

  [[nodiscard]] std::uint64_t bucket_of(std::uint64_t place) const {
    return place >> bucket_shift_;
  }

  template <class Visit>
  void each_bucket(Arc arc, Visit visit) const {
    const std::uint64_t first = bucket_of(arc.start);
    const std::uint64_t last = bucket_of(std::uint64_t{arc.start} + arc.length);
    for (auto bucket = first; bucket <= std::min(last, first + newest_.size() - 1); ++bucket)
      visit(static_cast<int>(bucket & (newest_.size() - 1)));
  }

  std::vector<int> newest_{kNone};  ///< Each bucket's latest entry. Their number is a power of two.
  double turns_per_bin_;
  int bucket_shift_ = 32;
  std::vector<Entry> entries_;
  std::vector<int> found_;
};

}  // namespace chirpd::dsp
