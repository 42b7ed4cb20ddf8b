#include "dsp/detectors/pulse/offset_tracker.hpp"

#include <algorithm>

#include "dsp/detectors/pulse/ranked_near.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr std::size_t kUpdateSlices = 16;

}  // namespace

OffsetTracker::OffsetTracker(const PulseDesign& design) : slice_tiles_(design.slice_tiles) {
  tiles_.reserve(slice_tiles_);
  slices_.reserve(kSlices);
}

OffsetTracker::Vote OffsetTracker::quiet_vote(std::span<const Vote> votes) {
  if (votes.size() == 1) return votes.front();
  const auto ranked = [&](float Vote::*part, float loudest, std::size_t divisor) {
    scratch_.resize(votes.size());
    std::size_t count = 0;
    for (const Vote& vote : votes) {
      scratch_[count] = vote.*part;
      count += vote.power <= loudest ? 1 : 0;
    }
    scratch_.resize(count);
    const std::size_t rank = (count - 1) / divisor;
    return count > kSlices ? noise::ranked(scratch_, rank)
                           : ranked_near(scratch_, rank, offset_.*part);
  };
  const float power = ranked(&Vote::power, INFINITY, 4);
  return {ranked(&Vote::re, 1.5F * power, 2), ranked(&Vote::im, 1.5F * power, 2), power};
}

void OffsetTracker::add(const TileSurvey& tile) {
  if (tile.quiet == 0 || 2 * tile.live < kTileSegments) return;
  tiles_.push_back({tile.mean_re, tile.mean_im, tile.power});
  if (tiles_.size() < slice_tiles_ && added_ > 0) return;
  if (slices_.size() < kSlices) slices_.emplace_back();
  slices_[added_++ % kSlices] = quiet_vote(tiles_);
  tiles_.clear();
  if (added_ < kUpdateSlices || added_ % kUpdateSlices == 0) update();
}

void OffsetTracker::update() {
  if (!slices_.empty()) offset_ = quiet_vote(slices_);
}

TileOffset OffsetTracker::offset_for(const TileSurvey& tile) const {
  if (slices_.empty() && 2 * tile.live >= kTileSegments)
    return {tile.mean_re, tile.mean_im, tile.zeros_are_values()};
  return {offset_.re, offset_.im, tile.zeros_are_values()};
}

}  // namespace chirpd::dsp::pulse
