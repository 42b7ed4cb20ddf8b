#include "dsp/detectors/pulse/noise_record.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <utility>

namespace chirpd::dsp::pulse {
namespace {

/// The entry that holds at `position`; before the first, that one.
template <class Entries>
auto entry_at(const Entries& entries, std::int64_t position) {
  return std::partition_point(entries.begin() + 1, entries.end(),
                              [&](const auto& entry) { return entry.position <= position; }) -
         1;
}

template <class Entries>
void forget(Entries& entries, std::int64_t position) {
  while (entries.size() > 1 && entries[1].position <= position) entries.pop_front();
}

}  // namespace

Ringing::Ringing(const std::vector<float>& spread) : beyond_(spread.size() + 1) {
  for (std::size_t i = spread.size(); i-- > 0;) beyond_[i] = beyond_[i + 1] + spread[i];
}

double Ringing::between(std::int64_t near, std::int64_t far) const {
  const auto beyond = [&](std::int64_t distance) {
    return beyond_[std::clamp<std::int64_t>(distance, 0, std::ssize(beyond_) - 1)];
  };
  return near < far ? beyond(near) - beyond(far) : 0;
}

NoiseRecord::NoiseRecord(const PulseDesign& design)
    : design_(design),
      floors_(std::bit_ceil<std::size_t>((design.ring_samples + design.block +
                                          std::int64_t{design.ring_blocks} * design.cells.hop) /
                                             design.slice_samples() +
                                         2)),
      inputs_(floors_.size() * design.slice_tiles) {}

void NoiseRecord::add(std::int64_t position, const Thresholds& thresholds) {
  thresholds_.push_back({position, thresholds});
}

void NoiseRecord::add(std::int64_t position, Whitening whitening) {
  if (whitening_.back().position == position) whitening_.pop_back();
  whitening_.push_back({position, std::move(whitening)});
}

void NoiseRecord::add(const CarrierReading& reading) {
  readings.insert(
      std::ranges::upper_bound(readings, reading.position, {}, &CarrierReading::position), reading);
}

void NoiseRecord::extend_to(std::int64_t tiles, std::int64_t slices) {
  last_tile_ = std::max<std::int64_t>(tiles - 1, 0);
  last_slice_ = std::max<std::int64_t>(slices - 1, 0);
}

const Gate& NoiseRecord::settle(std::int64_t block) {
  // Blocks come in order, so this takes a step or none.
  const auto onwards = [&](auto entry, std::int64_t position) {
    while (entry + 1 != thresholds_.end() && entry[1].position <= position) ++entry;
    return entry;
  };
  const auto first = onwards(thresholds_.begin() + settled_,
                             std::max<std::int64_t>(design_.block_start(block) - design_.lead, 0));
  const auto last = onwards(first, std::max<std::int64_t>(design_.input_end(block) - 1, 0));
  settled_ = first - thresholds_.begin();
  if (const std::pair own(first->position, last->position);
      std::exchange(merged_, own) != own || blocks_.empty()) {
    Thresholds highest = first->value;
    for (auto entry = first + 1; entry <= last; ++entry) highest.raise_to(entry->value);
    blocks_.push_back({design_.block_start(block), highest});
  }
  return blocks_.back().value.gate;
}

const Thresholds& NoiseRecord::thresholds_of(std::int64_t block) const {
  return entry_at(blocks_, design_.block_start(block))->value;
}

const Thresholds& NoiseRecord::thresholds_at(std::int64_t position) const {
  return entry_at(thresholds_, position)->value;
}

const Whitening& NoiseRecord::whitening_at(std::int64_t position) const {
  return entry_at(whitening_, std::max<std::int64_t>(position, 0))->value;
}

const NoiseRecord::Floor& NoiseRecord::slice_at(std::int64_t position) const {
  return floors_[place_of(
      std::clamp<std::int64_t>(position / design_.slice_samples(), 0, last_slice_))];
}

float NoiseRecord::level_at(std::int64_t position) const {
  const std::int64_t first = position / design_.slice_samples() * design_.slice_tiles;
  float sum = 0;
  for (int i = 0; i < design_.slice_tiles; ++i) sum += input_of(first + i).level;
  return sum / static_cast<float>(design_.slice_tiles);
}

std::pair<float, float> NoiseRecord::input_range(Span span) const {
  std::pair<float, float> range{INFINITY, 0};
  for (std::int64_t tile = span.start / kTile; tile * kTile < span.end; ++tile)
    range = {std::min(range.first, input_of(tile).quiet),
             std::max(range.second, input_of(tile).overall)};
  return range;
}

NoiseRecord::Flaw NoiseRecord::flaw_in(std::int64_t start, std::int64_t end) const {
  const std::int64_t last = (end - 1) / design_.slice_samples();
  if (start < 0 || last > last_slice_) return Flaw::missing_samples;
  Flaw worst = Flaw::none;
  for (std::int64_t slice = start / design_.slice_samples(); slice <= last; ++slice)
    worst = std::max(worst, floors_[place_of(slice)].flaw);
  return worst;
}

void NoiseRecord::forget_before(std::int64_t position) {
  const std::int64_t before = std::ssize(thresholds_);
  forget(thresholds_, position);
  settled_ = std::max<std::int64_t>(settled_ - (before - std::ssize(thresholds_)), 0);
  forget(blocks_, position);
  forget(whitening_, position);
}

void NoiseRecord::restart() {
  forget_before(std::numeric_limits<std::int64_t>::max());
  if (!thresholds_.empty()) thresholds_.front().position = 0;
  whitening_.front().position = 0;
  steps.clear();
  readings.clear();
  blocks_.clear();
  loud_tiles.clear();
}

}  // namespace chirpd::dsp::pulse
