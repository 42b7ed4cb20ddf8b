#include "dsp/detectors/chirp/tracker.hpp"

#include <algorithm>

namespace chirpd::dsp::chirp {
namespace {

/// Shorter frames hold too few signals to be worth sharing out.
constexpr int kLeastSharedBins = 8192;
constexpr int kMostThreads = 8;
constexpr int kMostSectors = 3 * kMostThreads;
/// Enough that one slow frame does not keep the other threads waiting.
constexpr int kSightedFrames = 4 * kMostThreads;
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
      ahead_(pool_.workers() > 1 ? kSightedFrames : 1, {Sightings(design, search)}) {
  for (int i = 0; i < (is_shared(design) ? kMostSectors : 1); ++i)
    sectors_.push_back({Sector(design, search, stages, lapses_)});
}

template <class Step>
void Tracker::run(const Step& step) {
  pool_.run(static_cast<std::int64_t>(used_),
            [&](std::int64_t sector, int /*worker*/) { step(sectors_[sector]); });
  for (auto& sector : std::span(sectors_).first(used_)) sector.items.publish();
}

void Tracker::sight(const BatchResult& batch, std::size_t first, std::int64_t frame_start) {
  const auto frames =
      batch.frames.subspan(first, std::min(ahead_.size(), batch.frames.size() - first));
  const auto one = [&](std::int64_t i, int /*worker*/) {
    auto& [sightings, marks] = ahead_[i];
    sightings.make(frame_start + i * design_.hop,
                   {batch.peaks + (first + i) * design_.rules.max_peaks,
                    static_cast<std::size_t>(frames[i].peaks)});
    if (sectors_.size() == 1) return;
    marks.clear();
    for (const Sighting& each : sightings.all())
      marks.push_back(cuts_.mark(each.bin, Gate::reach_of(each).width / 2));
  };
  if (frames.front().peaks >= kLeastItems) return pool_.run(std::ssize(frames), one);
  for (std::int64_t i = 0; i < std::ssize(frames); ++i) one(i, 0);
}

void Tracker::mark(Marked<Sector>& sector) const {
  if (sectors_.size() == 1) return;
  sector.marks.clear();
  for (const auto& [track, reach] : sector.items.leads) {
    sector.marks.push_back(
        cuts_.mark(reach.centre, std::min(reach.width / 2, kMarginBins + track->width / 2)));
  }
}

/// It reads only marks, and moves few tracks, so the rest stay in the caches of their threads.
void Tracker::deal(const Marked<Sightings>& sightings) {
  const auto before = std::span(sectors_).first(used_);
  const auto count = static_cast<int>(sightings.items.all().size());
  int items = count;
  for (const auto& sector : before) items += static_cast<int>(sector.marks.size());
  if (used_ == 1 && (sectors_.size() == 1 || items < 2 * kLeastItems)) {
    for (int i = 0; i < count; ++i) sectors_[0].items.own.push_back(i);
    return;
  }
  for (const auto& sector : before) {
    for (const BandCuts::Mark mark : sector.marks) cuts_.add(mark);
  }
  for (const BandCuts::Mark mark : sightings.marks) cuts_.add(mark);
  used_ = std::clamp(items / kLeastItems, 1, kMostSectors);
  cuts_.cut(items, static_cast<int>(used_));
  for (std::size_t own = 0; own < before.size(); ++own) {
    auto& [sector, marks] = sectors_[own];
    for (std::size_t i = 0; i < marks.size(); ++i) {
      if (const std::size_t part = cuts_.part_of(marks[i]); part != own)
        sectors_[part].items.leads.push_back(std::move(sector.leads[i]));
    }
    if (own >= used_) sector.leads.clear();
  }
  for (int i = 0; i < count; ++i)
    sectors_[cuts_.part_of(sightings.marks[i])].items.own.push_back(i);
}

void Tracker::add_frame(const BatchResult& batch, std::size_t frame, std::int64_t frame_start,
                        std::int64_t age) {
  if (frame % ahead_.size() == 0) sight(batch, frame, frame_start);
  deal(ahead_[frame % ahead_.size()]);
  const std::span<const Sighting> sightings = ahead_[frame % ahead_.size()].items.all();
  placed_.resize(sightings.size());
  run([&](Marked<Sector>& sector) {
    sector.items.add_frame({frame_start, age, used_, sightings, placed_});
    mark(sector);
  });
}

void Tracker::add_outline(std::span<const float> outline) {
  run([&](Marked<Sector>& sector) { sector.items.add_outline(outline); });
}

void Tracker::close_all() {
  run([](Marked<Sector>& sector) {
    sector.items.close_all();
    sector.marks.clear();
  });
  lapses_.clear();
}

}  // namespace chirpd::dsp::chirp
