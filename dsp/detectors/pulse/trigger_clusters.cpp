#include "dsp/detectors/pulse/trigger_clusters.hpp"

#include <numeric>
#include <utility>

namespace chirpd::dsp::pulse {
namespace {

/// The level whose windows are as wide as the narrowest groups.
constexpr int kGroupLevel = 4;

/// Inside a long pulse or its smear every narrow cell fires, and says no more than its group's
/// widest one.
bool adds_nothing(const Trigger& narrow, const Trigger* widest) {
  return widest != nullptr && widest->sum * static_cast<float>(width_of(narrow.level)) >
                                  0.6F * narrow.sum * width_of(kGroupLevel);
}

bool within_3_db(const Trigger& a, const Trigger& b) {
  return a.sum < 2 * b.sum && b.sum < 2 * a.sum;
}

}  // namespace

std::span<const Trigger> TriggerClusters::operator()(std::span<const Trigger> triggers,
                                                     int blocks) {
  leaders_.clear();
  if (triggers.empty()) return {};
  ends_.assign(blocks, 0);
  for (const Trigger& trigger : triggers) ++ends_[trigger.block];
  std::exclusive_scan(ends_.begin(), ends_.end(), ends_.begin(), 0);
  by_block_.resize(triggers.size());
  for (int i = 0; i < std::ssize(triggers); ++i) by_block_[ends_[triggers[i].block]++] = i;
  int first = 0;
  for (const int end : ends_) {
    if (end > first) add_block(triggers, std::span(by_block_).subspan(first, end - first));
    first = end;
  }
  return leaders_;
}

/// A cluster is a run of one level's groups, in whichever trials, that are about equally strong. A
/// pulse that stands out of a smear therefore leads its own.
void TriggerClusters::add_block(std::span<const Trigger> triggers, std::span<const int> own) {
  slots_.resize(cells_.slots());
  for (const int index : own)
    slots_[cells_.slot_of(triggers[index].level, triggers[index].start)] = &triggers[index];
  const bool has_widest = cells_.max_level >= kGroupLevel;
  for (int level = cells_.min_level; level <= cells_.max_level; ++level) {
    int last = -2;  // The slot of the latest cluster's latest member.
    for (int slot = cells_.first_slot[level]; slot < cells_.first_slot[level + 1]; ++slot) {
      if (slots_[slot] == nullptr) continue;
      const Trigger& trigger = *std::exchange(slots_[slot], nullptr);
      if (level < kGroupLevel && has_widest &&
          adds_nothing(trigger, slots_[cells_.slot_of(kGroupLevel, trigger.start)]))
        continue;
      const bool adjacent = std::exchange(last, slot) + 1 == slot;
      if (!adjacent || trigger.start / kSpan != leaders_.back().start / kSpan ||
          !within_3_db(trigger, leaders_.back())) {
        leaders_.push_back(trigger);
      } else if (trigger.sum > leaders_.back().sum) {
        leaders_.back() = trigger;
      }
    }
  }
}

}  // namespace chirpd::dsp::pulse
