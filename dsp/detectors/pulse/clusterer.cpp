#include "dsp/detectors/pulse/clusterer.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <tuple>
#include <utility>

#include "dsp/detectors/pulse/clean.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max() / 2;

/// A crest of a noise-like pulse may be fitted first, and the whole of it then around that.
bool is_speckle(const Pulse& inner, const Pulse& outer) {
  return outer.reported && inner.footprint.trial == outer.footprint.trial &&
         inner.level < 8 * outer.level &&
         16 * inner.footprint.extent.width() < outer.footprint.extent.width();
}

}  // namespace

bool Clusterer::Queued::operator<(const Queued& other) const {
  return std::tie(rank, other.cell.window.start, other.cell.level, other.cell.trial) <
         std::tie(other.rank, cell.window.start, cell.level, cell.trial);
}

Clusterer::Clusterer(const PulseDesign& design, const ResponseTraits& response, Series& series,
                     const NoiseRecord& record)
    : design_(design),
      series_(series),
      record_(record),
      cell_test_(design, response, series, record, cells_) {}

void Clusterer::restart(std::int64_t block) {
  for (std::vector<Cell>& cells : cells_) cells.clear();
  settled_.clear();
  provisional_.clear();
  horizon_ = design_.block_start(block);
  bounds_ = {horizon_, horizon_};
  open_end_.reset();
}

/// The mean power over the noise. Among near equals, DM 0 goes first.
double Clusterer::rank_of(const Cell& cell, double energy) const {
  return energy / width_of(cell.level) * (is_dm_zero(cell.trial) ? 2 : 1);
}

/// The outputs that may hold a cell which is not settled yet.
Span Clusterer::recent() const {
  return Span{last_horizon_ - design_.max_width(), bounds_.end}.within(bounds_);
}

void Clusterer::enqueue(Cell cell) {
  if (const auto lower = in_gaps_.find(cell.trial); lower != in_gaps_.end())
    cell.thresholds = &lower->second;
  queue_.push_back({rank_of(cell, cell.sum - cell.thresholds->mean * width_of(cell.level)), cell});
}

/// Queues the narrow cells that may have lost their cluster to a pulse. Those touch it, or else the
/// next pulse that is found.
void Clusterer::look_beside(const Pulse& pulse) {
  const int trial = pulse.footprint.trial;
  const Span own = pulse.footprint.extent;
  const Span near = own.padded(3 * kSegment).within(recent());
  if (near.width() == 0) return;
  const Thresholds& thresholds = thresholds_for(trial, near);
  hidden_.clear();
  find_cells(trial, near.within({near.start, std::max(own.start + kSegment, near.start)}),
             Widths::narrow, thresholds);
  find_cells(trial, near.within({std::min(own.end - kSegment, near.end), near.end}), Widths::narrow,
             thresholds);
  for (const Cell& cell : hidden_) {
    if (cell.window.end <= last_horizon_) continue;
    enqueue(cell);
    std::push_heap(queue_.begin(), queue_.end());
  }
}

void Clusterer::work_off() {
  // Each pulse may put a ghost on every other within a filter's length.
  const std::size_t most = design_.filtered() ? most_fits(design_.cells.hop / 256)
                                              : std::numeric_limits<std::size_t>::max();
  std::optional<CellTest::Residue> residue;
  const auto weigh = [&](Queued& own) {
    if (found_.size() >= most) {
      passed_over_ += own.cell.window.end <= horizon_ ? 1 : 0;
      return false;
    }
    residue = cell_test_.residue_of(own.cell);
    if (residue) own.rank = rank_of(own.cell, residue->energy);
    return residue.has_value();
  };
  clean(queue_, 0.999, weigh, [&](const Queued& own) {
    cell_test_.remember(found_.emplace_back(cell_test_.resolve(own.cell, *residue)));
    if (found_.back().reported) look_beside(found_.back());
    return true;  // A window may hold more than one pulse.
  });
}

void Clusterer::find_cells(int trial, Span span, Widths widths, const Thresholds& thresholds) {
  find_hidden_cells(series_, cell_test_.claims(), thresholds, trial, span, widths, scratch_,
                    hidden_);
}

/// At DM 0 a dispersed pulse is a long sweep, and any speckle of that looks like a short line.
bool Clusterer::stands_apart(const Pulse& pulse, double noise) const {
  const Span own = pulse.footprint.extent;
  const Span around = own.padded(own.width() / 2 + 64).within(bounds_);
  const auto samples = static_cast<double>(around.width() - own.width());
  const int trial = pulse.footprint.trial;
  const double excess = series_.sum(trial, around) - series_.sum(trial, own) - noise * samples;
  return excess < samples * (pulse.level - noise) / 32 + 2.5 * noise * std::sqrt(samples);
}

/// Queues the cells of DM 0 around the triggers, to compete with them. A line there is taken at
/// once: no DM can compress it, but two of them fall together at some DM, and would win there.
void Clusterer::look_at_dm_zero() {
  Span span{kNever, -kNever};
  for (const std::vector<Cell>& cells : cells_) {
    if (!cells.empty()) span = span.joined(cells.front().window).joined(cells.back().window);
  }
  if (!design_.dispersed || span.width() < 0) return;
  Span unsettled = recent();
  for (const Span extent : provisional_) unsettled = unsettled.joined(extent);
  span = span.padded(design_.ghost_reach).within(unsettled.within(bounds_));
  if (span.width() == 0) return;
  const int trial = design_.zero_trial;
  hidden_.clear();
  for (const Widths widths : {Widths::narrow, Widths::wide})
    find_cells(trial, span, widths, thresholds_for(trial, span));
  for (const Cell& cell : hidden_) {
    // Clear of the threshold, so that this look adds no false alarms to those of the bank.
    const double noise = cell.thresholds->noise[cell.level].mean();
    if (cell.sum - noise < 1.25 * (cell.thresholds->gate.least[cell.level] - noise)) continue;
    // One of each cluster, as from the back end.
    if (const Cell* last = queue_.empty() ? nullptr : &queue_.back().cell;
        last != nullptr && last->level == cell.level &&
        cell.window.start < last->window.end + kSegment &&
        cell.window.start < last->window.start + design_.cells.cluster_span) {
      if (cell.sum <= last->sum) continue;
      queue_.pop_back();
    }
    enqueue(cell);
  }
  std::sort(queue_.rbegin(), queue_.rend());
  std::vector<Footprint> others;
  std::erase_if(queue_, [&](const Queued& queued) {
    const Cell& cell = queued.cell;
    const auto residue = cell_test_.residue_of(cell);
    if (!residue) return true;
    const auto covers = [&](const Footprint& other) {
      const bool rings = other.energy > 100 * residue->energy;
      return other.extent.padded(rings ? kTile / 2 + kTaperReach : 0).overlaps(cell.window);
    };
    if (std::ranges::any_of(others, covers)) return false;
    const Pulse pulse = cell_test_.resolve_in_place(cell, *residue);
    if (pulse.line && stands_apart(pulse, cell.thresholds->mean) &&
        !cell_test_.is_outshone(pulse.footprint)) {
      cell_test_.remember(found_.emplace_back(pulse));
    } else {
      others.push_back(pulse.footprint);
    }
    return false;
  });
}

void Clusterer::first_look() {
  found_.clear();
  passed_over_ = 0;
  cell_test_.begin(bounds_);
  for (const Pulse& pulse : settled_) cell_test_.remember(pulse);
  look_at_dm_zero();
  for (const std::vector<Cell>& cells : cells_) {
    for (const Cell& cell : cells) {
      if (cell.window.end > bounds_.end && horizon_ != kNever) break;
      if (found_.empty() || cell_test_.may_count(cell)) enqueue(cell);
    }
  }
  // With lower thresholds, these trials have more cells than the back end saw.
  for (const auto& [trial, thresholds] : in_gaps_) {
    hidden_.clear();
    for (const Widths widths : {Widths::narrow, Widths::wide})
      find_cells(trial, recent(), widths, thresholds);
    for (const Cell& cell : hidden_) enqueue(cell);
  }
  work_off();
}

/// How far from a pulse its cells may have won a group.
std::int64_t Clusterer::hiding_reach() const {
  return (std::int64_t{1} << group_shift(design_.cells.max_level)) + design_.max_width() +
         design_.ghost_reach + design_.cells.cluster_span;
}

/// For the trials of the strongest pulses, the outputs around them that are not settled yet.
std::map<int, Span> Clusterer::surroundings() const {
  constexpr std::size_t kMostTrials = 8;
  std::map<int, Span> spans;
  for (const std::vector<Pulse>* pulses : {&found_, &settled_}) {
    for (const Pulse& pulse : *pulses) {
      const Span near = pulse.footprint.extent.padded(hiding_reach()).within(recent());
      if (!pulse.reported || near.width() == 0 ||
          (spans.size() == kMostTrials && !spans.contains(pulse.footprint.trial)))
        continue;
      Span& span = spans.try_emplace(pulse.footprint.trial, near).first->second;
      span = span.joined(near);
    }
  }
  return spans;
}

const Thresholds& Clusterer::thresholds_for(int trial, Span span) const {
  if (const auto lower = in_gaps_.find(trial); lower != in_gaps_.end()) return lower->second;
  const auto of = [&](std::int64_t position) -> const Thresholds& {
    return record_.thresholds_of(design_.block_at(position));
  };
  return std::max(of(span.start), of(span.end - 1),
                  [](const auto& a, const auto& b) { return a.severity < b.severity; });
}

bool Clusterer::find_gaps() {
  if (!design_.filtered()) return false;
  // What the filter reads must all be there, at its floor.
  const std::int64_t after = design_.block - design_.lead - design_.cells.span();
  const Span span = bounds_.within({design_.lead, kNever});
  if (span.width() == 0 ||
      record_.flaw_in(span.start - design_.lead, span.end + after) != NoiseRecord::Flaw::none)
    return false;
  for (const auto& [trial, near] : surroundings()) {
    if (is_dm_zero(trial)) continue;  // Its gaps were there before the filter.
    const auto in_trial = [&, trial = trial](const Pulse& pulse) {
      return pulse.reported && pulse.footprint.trial == trial;
    };
    if (std::ranges::count_if(found_, in_trial) + std::ranges::count_if(settled_, in_trial) < 2)
      continue;
    const auto lower =
        thresholds_in_gaps(series_, thresholds_for(trial, near), trial, span, scratch_);
    if (lower) in_gaps_.emplace(trial, *lower);
  }
  return !in_gaps_.empty();
}

void Clusterer::second_look() {
  hidden_.clear();
  for (const auto& [trial, span] : surroundings()) {
    const Thresholds& thresholds = thresholds_for(trial, span);
    find_cells(trial, span, Widths::wide, thresholds);
    // A narrow cell may have lost to a ghost. Those of DM 0 have been looked at.
    if (design_.ghost_reach > 0 && !is_dm_zero(trial))
      find_cells(trial, span, Widths::narrow, thresholds);
  }
  for (const Cell& cell : hidden_) {
    if (cell.window.end > last_horizon_) enqueue(cell);
  }
  work_off();
}

void Clusterer::settle(std::vector<Sighting>& out) {
  std::ranges::sort(found_, {}, [](const Pulse& pulse) {
    return std::pair(pulse.sighting.span.start, pulse.footprint.trial);
  });
  const std::optional<std::int64_t> was_open = std::exchange(open_end_, std::nullopt);
  provisional_.clear();
  const Pulse* outer = nullptr;
  for (Pulse& pulse : found_) {
    if (outer == nullptr || pulse.footprint.extent.end > outer->footprint.extent.end) {
      outer = &pulse;
    } else if (is_speckle(pulse, *outer)) {
      pulse.reported = false;
    }
  }
  bool skirt_is_cut = false;  // Its claim would bury the pulse that it lies around.
  for (Pulse& pulse : found_) {
    Footprint& footprint = pulse.footprint;
    Sighting& sighting = pulse.sighting;
    // At another DM the same long signal lies elsewhere.
    const std::int64_t slack =
        16 + (design_.dms.size() > 1 ? design_.ghost_reach : footprint.extent.width() / 10);
    sighting.continues =
        was_open && footprint.extent.padded(slack).overlaps({*was_open, *was_open + 1});
    pulse.reported = pulse.reported || sighting.continues;
    if (footprint.extent.end > horizon_) {
      const bool overdue = skirt_is_cut || sighting.continues ||
                           footprint.extent.start < horizon_ - design_.longest_piece;
      if (!overdue || footprint.extent.start >= horizon_) {
        provisional_.push_back(footprint.extent);
        continue;
      }
      footprint.extent.end = horizon_;
      skirt_is_cut = skirt_is_cut || !pulse.reported;
      sighting.open = pulse.reported && sighting.span.end > horizon_;
      sighting.span = sighting.span.within({std::min(sighting.span.start, horizon_ - 1), horizon_});
      if (sighting.open) open_end_ = horizon_;
    }
    settled_.push_back(pulse);
    if (pulse.reported) out.push_back(sighting);
  }
  found_.clear();
}

void Clusterer::retire_cells() {
  for (std::vector<Cell>& cells : cells_) {
    std::erase_if(cells, [&](const Cell& cell) {
      if (cell.window.end > horizon_) return false;
      return std::ranges::none_of(provisional_, [&](Span extent) {
        return extent.start < horizon_ && extent.overlaps(cell.window);
      });
    });
  }
}

void Clusterer::add_cells(std::int64_t block, std::span<const Trigger> triggers) {
  const Thresholds* thresholds = triggers.empty() ? nullptr : &record_.thresholds_of(block);
  for (const Trigger& trigger : triggers) {
    const std::int64_t start = design_.block_start(block) + trigger.start;
    cells_[trigger.level].push_back({{start, start + width_of(trigger.level)},
                                     trigger.level,
                                     trigger.trial,
                                     trigger.sum,
                                     thresholds});
  }
}

bool Clusterer::is_due() const {
  const auto waits = [&](const std::vector<Cell>& cells) {
    return !cells.empty() && cells.front().window.start < horizon_;
  };
  const auto may_hide = [&](const Pulse& pulse) {
    return pulse.reported && pulse.footprint.extent.end + hiding_reach() > last_horizon_;
  };
  return std::ranges::any_of(cells_, waits) || !provisional_.empty() ||
         std::ranges::any_of(settled_, may_hide);
}

std::uint64_t Clusterer::add_block(std::int64_t block, std::span<const Trigger> triggers,
                                   std::optional<std::int64_t> end, std::vector<Sighting>& out) {
  add_cells(block, triggers);
  bounds_.end = end && !design_.filtered() ? *end : design_.block_start(block + 1);
  last_horizon_ = std::exchange(horizon_, end ? kNever : bounds_.end - design_.hold_back);
  passed_over_ = 0;
  if (is_due()) {
    in_gaps_.clear();
    first_look();
    if (find_gaps()) first_look();
    second_look();
    settle(out);
    retire_cells();
  } else {
    open_end_.reset();
  }
  if (end) return passed_over_;
  bounds_.start =
      std::max(bounds_.start, horizon_ - design_.longest_piece - 2L * design_.max_width());
  std::erase_if(settled_, [&](const Pulse& pulse) {
    return pulse.footprint.extent.end + design_.ghost_reach < bounds_.start;
  });
  return passed_over_;
}

}  // namespace chirpd::dsp::pulse
