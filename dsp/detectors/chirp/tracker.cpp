#include "dsp/detectors/chirp/tracker.hpp"

#include <algorithm>
#include <numeric>

namespace chirpd::dsp::chirp {
namespace {

/// Shorter frames hold too few signals to be worth sharing out.
constexpr int kLeastSharedBins = 8192;
constexpr int kMostSectors = 2 * kMostHostThreads;
/// Enough that one slow frame does not keep the other threads waiting.
constexpr int kSightedFrames = 4 * kMostHostThreads;
/// Fewer take less time than handing them to a thread.
constexpr int kLeastSightings = 48;
/// About a millisecond of work.
constexpr int kCrowdedPeaks = 2048;

/// A wide signal's gate is far wider than it, and a few such would forbid every cut. In a crowd,
/// what lies further than this outside it is likelier another signal.
constexpr double kMarginBins = 32;
/// A region's core follows from its moments, and sticks out of it if the power lies at the edges.
constexpr double kCoreExcess = 1.25;

void mark(BandCuts::Marks& marks, const Patch& reach, double signal_width) {
  marks.add(reach.centre, std::min(reach.width / 2, kMarginBins + signal_width / 2));
}

}  // namespace

Tracker::Tracker(const ChirpDesign& design, const Search& search, Stages& stages, int threads)
    : design_(design),
      pool_(design.bins >= kLeastSharedBins ? std::min(threads, kMostHostThreads) : 1),
      ahead_(pool_.workers() > 1 ? kSightedFrames : 1,
             {Sightings(design, search), BandCuts::Marks(design.bins)}) {
  for (int i = 0; i < (design.bins >= kLeastSharedBins ? kMostSectors : 1); ++i)
    sectors_.emplace_back(design, search, stages);
  for (std::size_t i = 0; i < sectors_.size(); ++i) {
    left_.push_back({{}, BandCuts::Marks(design.bins)});
    leaving_.push_back({{}, BandCuts::Marks(design.bins)});
  }
}

bool Tracker::is_crowded(const BatchResult& batch) const {
  if (pool_.workers() == 1) return false;
  int peaks = 0;
  for (const FrameResult& frame : batch.frames)
    peaks += frame.peaks >= kLeastSightings ? frame.peaks : 0;
  return peaks >= kCrowdedPeaks;
}

int Tracker::sectors_for(const Sightings& sightings) const {
  return static_cast<int>(std::min(sightings.all().size() / kLeastSightings, sectors_.size()));
}

void Tracker::sight(const BatchResult& batch, std::size_t first, std::int64_t frame_start) {
  const auto frames =
      batch.frames.subspan(first, std::min(ahead_.size(), batch.frames.size() - first));
  const auto one = [&](std::int64_t i, int /*worker*/) {
    auto& [sightings, marks, starts] = ahead_[i];
    sightings.make(frame_start + i * design_.hop,
                   {batch.peaks + (first + i) * design_.rules.max_peaks,
                    static_cast<std::size_t>(frames[i].peaks)});
    if (sectors_for(sightings) <= 1) return;
    marks.clear();
    for (const Sighting& each : sightings.all()) {
      const double centre = each.extent.width > 0 ? each.extent.centre : each.bin;
      mark(marks, {centre, Gate::reach_of(each).width},
           kCoreExcess * each.extent.width + std::abs(each.rate));
    }
    marks.share_out(sectors_for(sightings), starts);
  };
  if (frames.front().peaks >= kLeastSightings) return pool_.run(std::ssize(frames), one);
  for (std::int64_t i = 0; i < std::ssize(frames); ++i) one(i, 0);
}

void Tracker::Handover::take_from(Sector& sector) {
  leads.clear();
  leads.swap(sector.leads);
  marks.clear();
  for (const Lead& lead : leads) mark(marks, lead.reach, lead.track->width);
}

/// Each track lies in one part, so no two threads move the same.
void Tracker::take_over(Sector& sector, const BandCuts::Cells& part) {
  for (Handover& left : std::span(left_).first(left_count_))
    left.marks.each_in(part, [&](int i) { sector.leads.push_back(std::move(left.leads[i])); });
}

Sector& Tracker::whole_band() {
  if (left_count_ > 0) take_over(sectors_.front(), ~BandCuts::Cells());
  left_count_ = 0;
  return sectors_.front();
}

/// Sectors keep about the same place from frame to frame, so most tracks stay in one core's cache.
void Tracker::share(const Sighted& sighted, const SightedFrame& frame,
                    const std::function<void()>& meanwhile) {
  if (left_count_ == 0) left_[left_count_++].take_from(sectors_.front());
  BandCuts cuts;
  cuts.add(sighted.marks);
  for (const Handover& left : std::span(left_).first(left_count_)) cuts.add(left.marks);
  cuts.cut(sighted.starts, parts_);
  pool_.run(1 + std::ssize(parts_), [&](std::int64_t task, int /*worker*/) {
    if (task == 0) return meanwhile();
    const std::int64_t i = task - 1;
    Sector& sector = sectors_[i];
    sector.own.clear();
    sighted.marks.each_in(parts_[i], [&](int own) { sector.own.push_back(own); });
    take_over(sector, parts_[i]);
    sector.add_frame(frame);
    leaving_[i].take_from(sector);
  });
  left_.swap(leaving_);
  left_count_ = parts_.size();
  for (Sector& sector : std::span(sectors_).first(parts_.size())) sector.publish();
}

void Tracker::add_frame(const BatchResult& batch, std::size_t frame, std::int64_t frame_start,
                        std::int64_t age, std::span<const float> outline,
                        const std::function<void()>& meanwhile) {
  const std::size_t slot = frame % ahead_.size();
  if (slot == 0) sight(batch, frame, frame_start);
  const Sightings& sightings = ahead_[slot].sightings;
  placed_.resize(sightings.all().size());
  if (!sightings.all().empty()) level_ = std::max(level_, sightings.all().front().level());
  const SightedFrame sighted{frame_start, age, sightings.all(), placed_, {outline, level_}};
  if (!outline.empty()) level_ = 0;
  if (sectors_for(sightings) > 1) return share(ahead_[slot], sighted, meanwhile);
  meanwhile();
  Sector& whole = whole_band();
  whole.own.resize(sightings.all().size());
  std::iota(whole.own.begin(), whole.own.end(), 0);
  whole.add_frame(sighted);
  whole.publish();
}

void Tracker::close_all() {
  Sector& whole = whole_band();
  whole.close_all();
  whole.publish();
  level_ = 0;
}

}  // namespace chirpd::dsp::chirp
