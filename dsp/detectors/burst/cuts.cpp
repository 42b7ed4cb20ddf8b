#include "dsp/detectors/burst/cuts.hpp"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

namespace chirpd::dsp::burst {
namespace {

/// Parts on two sides of a cut, and the products of their steps.
class Cut {
 public:
  Cut(const Parts& parts, int columns)
      : parts_(parts), columns_(columns), count_(parts.size()), products_(count_ * count_) {
    for (std::size_t i = 0; i < count_; ++i) {
      for (std::size_t j = 0; j <= i; ++j) {
        products_[i * count_ + j] = products_[j * count_ + i] =
            dot(parts[i]->keying.steps, parts[j]->keying.steps);
      }
    }
  }

  Sides weakest() {
    std::vector<bool> best(count_);
    double highest = -HUGE_VAL;
    for (std::size_t seed = 0; seed < count_; ++seed) {
      reset();
      for (std::size_t next = seed, taken = 1; taken + 2 <= count_; ++taken) {
        take(next);
        if (const double own = across_ / std::sqrt(inner_ * outer_); taken > 1 && own > highest) {
          highest = own;
          best = inside_;
        }
        next = most_opposed(next);
      }
    }
    Sides sides;
    for (std::size_t i = 0; i < count_; ++i)
      (best[i] ? sides.first : sides.second).push_back(parts_[i]);
    return sides;
  }

 private:
  void reset() {
    inside_.assign(count_, false);
    with_inside_.assign(count_, 0);
    inner_ = across_ = 0;
    outer_ = std::reduce(products_.begin(), products_.end());
  }

  void take(std::size_t part) {
    const std::span row = std::span(products_).subspan(part * count_, count_);
    const double with_outside =
        std::reduce(row.begin(), row.end()) - with_inside_[part] - row[part];
    inner_ += 2 * with_inside_[part] + row[part];
    outer_ -= 2 * with_outside + row[part];
    across_ += with_outside - with_inside_[part];
    inside_[part] = true;
    std::ranges::transform(with_inside_, row, with_inside_.begin(), std::plus());
  }

  /// Of tones that shift together, each goes on in the nearest.
  [[nodiscard]] std::size_t most_opposed(std::size_t last) const {
    std::pair<double, std::size_t> best{HUGE_VAL, 0};
    for (std::size_t i = 0; i < count_; ++i) {
      if (inside_[i]) continue;
      const double apart =
          std::abs(parts_[i]->tracks[0]->core.low - parts_[last]->tracks[0]->core.low);
      const double scale = std::sqrt(products_[i * count_ + i] + 1e-9) * (1 + 4 * apart / columns_);
      best = std::min(best, {with_inside_[i] / scale, i});
    }
    return best.second;
  }

  const Parts& parts_;
  int columns_;
  std::size_t count_;
  std::vector<double> products_;
  std::vector<bool> inside_;
  std::vector<double> with_inside_;
  double inner_ = 0, outer_ = 0, across_ = 0;
};

}  // namespace

Keying total_of(const Parts& parts) {
  Keying total;
  for (const Part* part : parts) total += part->keying;
  return total;
}

bool is_stranger(const Part& part, const Parts& rest) {
  const Keying::Series& own = part.keying.steps;
  const double squares = part.keying.squares();
  return -5 * dot(own, total_of(rest).steps) < squares &&
         std::ranges::all_of(rest, [&](const Part* other) {
           const Keying::Series& steps = other->keying.steps;
           return -3 * dot(own, steps) < std::sqrt(squares * other->keying.squares());
         });
}

Sides weakest_cut(const Parts& parts, int columns) { return Cut(parts, columns).weakest(); }

}  // namespace chirpd::dsp::burst
