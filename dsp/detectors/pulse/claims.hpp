#pragma once

#include <cstdint>
#include <iterator>
#include <map>
#include <utility>

#include "dsp/detectors/pulse/series.hpp"

namespace chirpd::dsp::pulse {

/// The stretches of each trial that belong to a pulse already.
class Claims {
 public:
  /// `level` is the pulse's mean power. Stretches that touch become one.
  void add(int trial, Span span, double level) {
    auto next = first_reaching(trial, span.start - 1);
    while (next != claims_.end() && next->first.first == trial && next->first.second <= span.end) {
      span = span.joined(span_of(*next));
      level = std::max(level, next->second.level);
      next = claims_.erase(next);
    }
    claims_[{trial, span.start}] = {span.end, level};
  }
  void clear() { claims_.clear(); }

  /// Calls `visit(claimed, level)` for each stretch that overlaps `span`.
  template <class Visit>
  void each(int trial, Span span, Visit visit) const {
    for (auto next = first_reaching(trial, span.start);
         next != claims_.end() && next->first < Key{trial, span.end}; ++next) {
      visit(span_of(*next), next->second.level);
    }
  }

  /// Calls `visit(part)` for the unclaimed parts of `span`, from its end if `backwards`, until that
  /// returns false.
  template <class Visit>
  void each_free(int trial, Span span, bool backwards, Visit visit) const {
    auto next =
        backwards ? claims_.lower_bound({trial, span.end}) : first_reaching(trial, span.start);
    while (span.width() > 0) {
      const bool more = next != (backwards ? claims_.begin() : claims_.end());
      const auto claim = !more ? next : backwards ? --next : next++;
      if (!more || claim->first.first != trial || !span_of(*claim).overlaps(span)) {
        visit(span);
        return;
      }
      const Span claimed = span_of(*claim).within(span);
      const Span below{span.start, claimed.start};
      const Span above{claimed.end, span.end};
      if (const Span part = backwards ? above : below; part.width() > 0 && !visit(part)) return;
      span = backwards ? below : above;
    }
  }

 private:
  using Key = std::pair<int, std::int64_t>;  ///< The trial and the start.
  struct Claim {
    std::int64_t end;
    double level;
  };
  using Map = std::map<Key, Claim>;

  static Span span_of(const Map::value_type& claim) {
    return {claim.first.second, claim.second.end};
  }

  /// The first claim of `trial` that ends after `position`, or else one of a later trial.
  [[nodiscard]] Map::const_iterator first_reaching(int trial, std::int64_t position) const {
    const auto next = claims_.upper_bound({trial, position});
    if (next == claims_.begin()) return next;
    const auto before = std::prev(next);
    return before->first.first == trial && before->second.end > position ? before : next;
  }

  Map claims_;
};

}  // namespace chirpd::dsp::pulse
