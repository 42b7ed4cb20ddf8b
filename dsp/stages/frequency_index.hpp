#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

namespace chirpd::dsp {

/// Finds the items that lie near a place in a spectrum that wraps round, without a look at the
/// others. Items are small numbers, and each covers `reach` bins on either side of its `bin`.
class FrequencyIndex {
 public:
  explicit FrequencyIndex(int bins)
      : newest_(std::clamp(bins / 32, 1, 4096), kNone),
        buckets_per_bin_(static_cast<double>(newest_.size()) / bins) {}

  void clear() {
    for (const Entry& entry : entries_) newest_[entry.bucket] = kNone;
    entries_.clear();
  }

  /// An item may be added again, where it has moved to.
  void add(int item, double bin, double reach) {
    each_bucket(bin, reach, [&](int bucket) {
      entries_.push_back({item, bucket, newest_[bucket]});
      newest_[bucket] = static_cast<int>(entries_.size()) - 1;
    });
  }

  /// Every item that comes within `reach` of `bin`, and a few more, in ascending order. Valid until
  /// the next call.
  [[nodiscard]] const std::vector<int>& near(double bin, double reach) {
    found_.clear();
    each_bucket(bin, reach, [&](int bucket) {
      for (int at = newest_[bucket]; at != kNone; at = entries_[at].earlier) {
        found_.push_back(entries_[at].item);
      }
    });
    std::sort(found_.begin(), found_.end());
    found_.erase(std::unique(found_.begin(), found_.end()), found_.end());
    return found_;
  }

 private:
  static constexpr int kNone = -1;

  struct Entry {
    int item, bucket, earlier;
  };

  template <class Visit>
  void each_bucket(double bin, double reach, Visit visit) const {
    const auto buckets = static_cast<double>(newest_.size());
    const double first = std::floor((bin - reach) * buckets_per_bin_);
    const double count = std::floor((bin + reach) * buckets_per_bin_) - first + 1;
    auto bucket = static_cast<int>(first - std::floor(first / buckets) * buckets);
    for (auto left = static_cast<int>(std::min(count, buckets)); left > 0; --left) {
      visit(bucket);
      if (++bucket == std::ssize(newest_)) bucket = 0;
    }
  }

  std::vector<int> newest_;  ///< Each bucket's latest entry.
  double buckets_per_bin_;
  std::vector<Entry> entries_;
  std::vector<int> found_;
};

}  // namespace chirpd::dsp
