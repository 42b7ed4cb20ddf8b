#include "dsp/detectors/chirp/tracker.hpp"

#include <algorithm>
#include <iterator>

namespace chirpd::dsp::chirp {
namespace {

/// Shorter frames hold too few signals to be worth sharing out.
constexpr int kLeastSharedBins = 8192;
constexpr int kMostThreads = 8;
constexpr int kMostSectors = 3 * kMostThreads;
/// Fewer tracks and sightings take less time than handing them to a thread.
constexpr int kLeastItems = 96;
/// A wide track's gate is many times as wide as it, and one such would forbid every cut. In a
/// crowd, what lies further than this outside it is likelier another signal.
constexpr double kMarginBins = 32;

bool is_shared(const ChirpDesign& design) { return design.bins >= kLeastSharedBins; }

}  // namespace

Tracker::Tracker(const ChirpDesign& design, const Search& search, Stages& stages, int threads)
    : design_(design),
      pool_(is_shared(design) ? std::min(threads, kMostThreads) : 1),
      lapses_(design),
      cuts_(design.bins),
      ahead_(pool_.workers(), Sightings(design, search)) {
  for (int i = 0; i < (is_shared(design) ? kMostSectors : 1); ++i)
    sectors_.emplace_back(design, search, stages, lapses_);
}

template <class Step>
void Tracker::run(const Step& step) {
  pool_.run(static_cast<std::int64_t>(used_),
            [&](std::int64_t sector, int /*worker*/) { step(sectors_[sector]); });
  for (Sector& sector : std::span(sectors_).first(used_)) sector.publish();
}

void Tracker::sight(const BatchResult& batch, std::size_t first, std::int64_t frame_start) {
  const auto frames =
      batch.frames.subspan(first, std::min(ahead_.size(), batch.frames.size() - first));
  const auto one = [&](std::int64_t i, int /*worker*/) {
    ahead_[i].make(frame_start + i * design_.hop,
                   {batch.peaks + (first + i) * design_.rules.max_peaks,
                    static_cast<std::size_t>(frames[i].peaks)});
  };
  if (frames.front().peaks >= kLeastItems) return pool_.run(std::ssize(frames), one);
  for (std::int64_t i = 0; i < std::ssize(frames); ++i) one(i, 0);
}

void Tracker::deal(std::span<const Sighting> sightings) {
  const auto before = std::span(sectors_).first(used_);
  auto items = static_cast<int>(sightings.size());
  for (const Sector& sector : before) items += static_cast<int>(sector.leads.size());
  if (used_ == 1 && (sectors_.size() == 1 || items < 2 * kLeastItems)) {
    for (int i = 0; i < std::ssize(sightings); ++i) sectors_[0].own.push_back(i);
    return;
  }
  for (Sector& sector : before) {
    for (const Lead& lead : sector.leads)
      cuts_.add(lead.reach.centre, std::min(lead.reach.width / 2, kMarginBins + lead.width / 2));
    std::ranges::move(sector.leads, std::back_inserter(dealing_));
    sector.leads.clear();
  }
  for (const Sighting& sighting : sightings)
    cuts_.add(sighting.bin, Gate::reach_of(sighting).width / 2);
  used_ = cuts_.cut(std::max(kLeastItems, divide_up(items, kMostSectors)));
  for (Lead& lead : dealing_)
    sectors_[cuts_.part_of(lead.reach.centre)].leads.push_back(std::move(lead));
  dealing_.clear();
  for (int i = 0; i < std::ssize(sightings); ++i)
    sectors_[cuts_.part_of(sightings[i].bin)].own.push_back(i);
}

void Tracker::add_frame(const BatchResult& batch, std::size_t frame, std::int64_t frame_start,
                        std::int64_t age) {
  if (frame % ahead_.size() == 0) sight(batch, frame, frame_start);
  const std::span<const Sighting> sightings = ahead_[frame % ahead_.size()].all();
  deal(sightings);
  placed_.resize(sightings.size());
  run([&](Sector& sector) { sector.add_frame({frame_start, age, used_, sightings, placed_}); });
}

void Tracker::add_outline(std::span<const float> outline) {
  run([&](Sector& sector) { sector.add_outline(outline); });
}

void Tracker::close_all() {
  run([](Sector& sector) { sector.close_all(); });
  lapses_.clear();
}

}  // namespace chirpd::dsp::chirp
