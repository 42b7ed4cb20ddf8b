#include "dsp/detectors/burst/tracker.hpp"

#include <cmath>
#include <functional>
#include <numeric>
#include <tuple>
#include <utility>

#include "dsp/core/band_mask.hpp"
#include "dsp/detectors/burst/measure.hpp"
#include "dsp/detectors/burst/senders.hpp"

namespace chirpd::dsp::burst {
namespace {

/// Those that are closed, but still explain boxes, included.
constexpr std::size_t kMostTracks = 1024;
/// A track is closed this long after its end at the earliest, when what follows it is known.
constexpr int kClosingFrames = 4;

std::optional<double> gap_frames(const BurstDesign& design, const Search& search) {
  const auto gap_s = std::get<BurstSearch>(search.detector).max_gap_s;
  if (!gap_s) return std::nullopt;
  return std::min(*gap_s * design.input.sample_rate_hz / design.hop, 1e9);
}

/// A track that has been absorbed has no core.
bool is_open(const Track& track) { return !track.closed && track.core.size() > 0; }

/// 0 until it has been reported.
std::uint64_t number_of(const Track& track) { return track.whole ? track.whole->id : track.id; }

/// 0 for what may be a speckle of the track that it lies on.
double own_energy(const Track& track) {
  return track.base > 2 && track.density() < 8 * track.base && track.span.size() <= kTileFrames
             ? 0
             : track.energy;
}

/// It says nothing of where the whole starts and ends, since another signal may take its place.
bool is_side_lobe(const Track& part, const Track& whole) {
  return whole.density() > kStrong && 5 * part.energy < whole.energy &&
         5 * part.density() < whole.density() && 5 * part.peak < whole.peak &&
         !part.core.overlaps(whole.core.padded(-whole.core.size() / 4));
}

}  // namespace

Tracker::Tracker(const BurstDesign& design, const Search& search, const Spectrogram& map,
                 OccupancyMeter& occupancy, Stages& stages)
    : design_(design),
      search_(search),
      map_(map),
      occupancy_(occupancy),
      stages_(stages),
      fitter_(map, tracks_, gap_frames(design, search)),
      kinship_(design, map, fitter_),
      edges_(design, map),
      clipping_(design, map, tracks_),
      skirt_search_(map),
      fired_(design.columns / kTileColumns) {}

Tracker::Claim::Claim(const Track& track)
    : span{track.span.low - 1, track.walk.hidden > 0 ? track.walk.next : track.span.high + 1},
      core(track.core.padded(1)),
      shadow(track.shadow().padded(1)),
      most(kOnTop * track.peak),
      skirt_peak(track.skirt_peak) {}

/// A large box is faint, and adds up whatever skirt it touches.
bool Tracker::Claim::operator()(const Task& box) const {
  if (!span.overlaps(box.span) || box.rank > most) return false;
  if (core.overlaps(box.band)) return true;
  const double apart = box.band.middle() - core.middle();
  return shadow.overlaps(box.band) &&
         (box.rank < 1 + kStrong || box.rank * apart * apart < skirt_peak);
}

/// Whether a track is strong and still on, and nothing much stronger lies beside it or lifts the
/// whole band.
bool Tracker::is_undisturbed(const Track& track, Frames frames) const {
  if (track.density() < kStrong || 2 * map_.excess(horizon_ - 1, track.core).sum < track.energy)
    return false;
  const Columns near = track.core.padded(track.core.size() + 12).within(map_.columns());
  for (std::int64_t tile = frames.low; tile < frames.high; tile += kTileFrames) {
    if (map_.noise(tile + kTileFrames - 1, track.core) > 1.5F * track.noise) return false;
    const std::span<const Slot> slots = map_.slots(tile);
    for (int i = near.low / kTileColumns; i * kTileColumns < near.high; ++i) {
      if (Trigger::unpacked(slots[i]).mean > kOnTop * track.peak) return false;
    }
  }
  return true;
}

void Tracker::follow(Track& track, std::int64_t from) {
  // A weak track's box is fitted again as more of it is seen.
  const bool unsure = !track.first_sample && track.density() < kStrong && !track.walk.ended &&
                      2 * (horizon_ - track.span.low) >= 3 * track.fitted;
  unsure ? fitter_.fit(track, horizon_) : fitter_.follow(track, horizon_);
  note_clipping(track, from);
  // It has settled on a patch of noise.
  if (unsure && track.seed.size() > 0 && !track.span.overlaps(track.seed)) track.drop();
}

/// A track comes after the boxes that may lie on top of it, and before those that it may explain.
/// Most can be followed at once, and then the many boxes that they fire are never listed.
void Tracker::list_tasks(Frames frames) {
  tasks_.clear();
  claims_.clear();
  for (Track& track : tracks_) track.advanced = track.closed;
  for (Track& track : tracks_) {
    if (!track.closed && is_undisturbed(track, frames)) follow(track, frames.low);
    // The first frames of a signal say little of its peak.
    const float rank = track.span.low + 4 > frames.low ? INFINITY : kOnTop * track.peak;
    if (track.advanced)
      claims_.emplace_back(track);
    else
      tasks_.push_back({rank, track.span, track.core, &track});
  }
  for (std::int64_t tile = frames.low; tile < frames.high; tile += kTileFrames) {
    const std::span<const Slot> slots = map_.slots(tile);
    if (std::reduce(slots.begin(), slots.end(), Slot{}, std::bit_or()) == 0) continue;
    // With no branch on a slot, since those that fire are scattered.
    std::size_t count = 0;
    Slot* const kept = fired_.data();
    for (const Slot slot : slots) {
      kept[count] = slot;
      count += static_cast<std::size_t>(slot != 0);
    }
    for (const Slot slot : std::span(kept, count)) {
      const Trigger fired = Trigger::unpacked(slot);
      const std::int64_t end = tile + fired.last_frame + 1;
      Task box{fired.mean,
               {end - (1 << fired.time_level), end},
               {fired.column, fired.column + (1 << fired.band_level)},
               nullptr};
      // The next box most likely has the same cause.
      if (const auto claim =
              std::ranges::find_if(claims_, [&](const Claim& each) { return each(box); });
          claim != claims_.end()) {
        if (claim != claims_.begin()) std::swap(*claim, claims_.front());
        continue;
      }
      box.span = box.span.within(map_.frames);
      if (box.span.size() > 0) tasks_.push_back(box);
    }
  }
}

void Tracker::drop_claimed(const Track& track) {
  std::erase_if(tasks_, [claim = Claim(track)](const Task& task) {
    return task.track == nullptr && claim(task);
  });
}

/// A track explains the boxes on its skirts, which it notes.
bool Tracker::joins_skirt(const Task& seed) {
  for (Track& track : tracks_) {
    if (seed.rank > track.peak || !kinship_.is_on_skirt(seed.span, seed.band, track)) continue;
    track.add_skirt(seed.band, 1.5 * seed.rank);
    drop_claimed(track);
    return true;
  }
  return false;
}

/// A fit that is barred from what fired its box settles on a patch of noise.
bool Tracker::accounts_for(const Track& track, const Task& seed) const {
  const Frames frames = seed.span.within(track.span);
  const Columns band = seed.band.within(track.core);
  return 4 * map_.mean_excess(frames, band) * static_cast<double>(frames.size() * band.size()) >
         (seed.rank - 1.0) * static_cast<double>(seed.span.size() * seed.band.size());
}

void Tracker::start_track(const Task& seed) {
  Track& born = tracks_.emplace_back();
  born.span = born.seed = seed.span;
  born.core = seed.band;
  for (std::int64_t frame = seed.span.low; frame < seed.span.high; ++frame)
    born.peak = std::max(born.peak, map_.excess(frame, seed.band).peak);
  fitter_.fit(born, horizon_);
  note_clipping(born, 0);
  if (!accounts_for(born, seed)) born.drop();
  // An artefact is closed before it can be joined to a signal.
  if (is_open(born) && born.walk.ended) born.closed = kinship_.is_artefact(born);
  for (const Track& other : tracks_) {
    if (other.closed && other.core.size() > 0) start_after(born, other);
  }
  drop_claimed(born);
}

void Tracker::search_skirts() {
  const std::int64_t end = horizon_ / kEpochFrames * kEpochFrames;
  // By index, since it may add tracks.
  for (std::size_t i = 0; i < tracks_.size() && tracks_.size() < kMostTracks; ++i) {
    const Track& strong = tracks_[i];
    auto found = is_open(strong) ? skirt_search_(strong, end) : std::nullopt;
    if (!found) continue;
    const auto is_there = [&](const Track& other) {
      return other.core.overlaps(found->core) && other.span.overlaps(found->span) &&
             (other.span.low > strong.span.low + kTileFrames || kinship_.stands_out(other));
    };
    if (const auto known = std::ranges::find_if(tracks_, is_there); known != tracks_.end()) {
      const auto explains = [&](const Track& other) {
        return is_there(other) && kinship_.stands_out(other);
      };
      if (known->span.low > strong.span.low && std::ranges::none_of(tracks_, explains))
        known->skirt = found->skirt;
      continue;
    }
    Track& born = tracks_.emplace_back(*found);
    born.width = born.core.size();
    for (std::int64_t frame = born.span.low; frame < born.span.high; ++frame)
      born.peak = std::max(born.peak, map_.excess(frame, born.core).peak);
    fitter_.fit(born, horizon_);
    note_clipping(born, 0);
  }
}

/// Makes one track of two, and returns it. Null if both have been reported.
Track* Tracker::absorb(Track& a, Track& b) {
  if (number_of(a) != 0 && number_of(b) != 0 && number_of(a) != number_of(b)) return nullptr;
  const auto seniority = [](const Track& track) {
    return std::tuple(track.id != 0, track.first_sample.has_value(), own_energy(track));
  };
  Track& kept = seniority(a) < seniority(b) ? b : a;
  Track& part = &kept == &a ? b : a;
  if (!part.tally.spectrum.empty() && !kept.tally.spectrum.empty() && kept.id == 0) {
    // Where they share columns, they have summed the same cells.
    sum_up_to(part, kept.summed);
    std::ranges::transform(kept.tally.spectrum, part.tally.spectrum, kept.tally.spectrum.begin(),
                           [](float x, float y) {
                             return x == 0 ? y : y == 0 ? x : std::max(x, y);
                           });
    kept.tally.columns = kept.tally.columns.joined(part.tally.columns);
  }
  kept.skirts = kept.with_skirts().joined(part.with_skirts());
  const bool widened = !is_side_lobe(part, kept);
  if (!widened) {
    kept.add_skirt(part.core, part.peak);
  } else {
    if (!kept.first_sample) {
      kept.span.low = std::min(kept.span.low, part.span.low);
    } else if (part.first_sample && kept.whole && number_of(kept) == 0 && number_of(part) == 0) {
      kept.tally.first_sample = std::min(kept.tally.first_sample, part.tally.first_sample);
    }
    // A line at 0 Hz may be the front end's, so the walk decides.
    if (!map_.is_central(part.core) || (map_.is_central(kept.core) && !kept.whole))
      kept.span.high = std::max(kept.span.high, part.span.high);
    kept.walk = {.next = std::max(kept.span.high, map_.frames.low)};
    kept.core = kept.core.joined(part.core);
    kept.width = std::max(kept.width, part.energy > kept.energy / 4 ? part.width : 0);
    // Their joined band may hold a third signal.
    const double whole =
        map_.mean_excess(kept.span.last(kEpochFrames), kept.core) * kept.core.size();
    kept.energy =
        std::clamp(whole, std::max(kept.energy, own_energy(part)), 2 * (kept.energy + part.energy));
    kept.peak = std::max(kept.peak, part.peak);
    kept.moves += part.moves;
    kept.clipped = kept.clipped || part.clipped;
  }
  if (kept.whole || part.whole) link(kept, part);
  part.drop();
  if (widened) kept.base = fitter_.base_of(kept);
  fitter_.follow(kept, horizon_);
  return &kept;
}

void Tracker::join_parts() {
  for (Track& young : tracks_) {
    for (auto other = tracks_.begin();
         other != tracks_.end() && is_open(young) && !young.first_sample; ++other) {
      if (&*other == &young || !is_open(*other)) continue;
      if (!kinship_.are_one(young, *other)) continue;
      // With a wider band, it may reach some that it had passed.
      if (absorb(young, *other) == &young) other = tracks_.begin();
    }
  }
}

/// Gives two tracks one whole, unless both have been reported.
void Tracker::link(Track& a, Track& b) {
  for (Track* tone : {&a, &b}) {
    if (tone->whole) continue;
    tone->whole = std::make_shared<Track>();
    tone->whole->span = tone->span;
    tone->whole->id = std::exchange(tone->id, 0);
    tone->whole->reported = tone->reported;
    tone->whole->tally.first_sample =
        tone->whole->id != 0 ? tone->tally.first_sample : kMaxSampleIndex;
  }
  const auto kept = a.whole->id != 0 ? a.whole : b.whole;
  const auto part = a.whole->id != 0 ? b.whole : a.whole;
  if (kept == part || part->id != 0) return;
  if (kept->id == 0)
    kept->tally.first_sample = std::min(kept->tally.first_sample, part->tally.first_sample);
  kept->span = kept->span.joined(part->span);
  kept->last_sample = std::max(kept->last_sample, part->last_sample);
  pour_tally(*part, *kept);
  for (Track& track : tracks_) {
    if (track.whole == part) track.whole = kept;
  }
}

/// A faint line waits until it can be told whether it is one of a sender's tones.
bool Tracker::has_ended(const Track& track) const {
  const int wait = track.is_faint_line() ? kSettlingFrames : kClosingFrames;
  return is_open(track) && (finishing_ || (track.walk.ended && track.span.high + wait <= horizon_));
}

/// Just before anything is said of a track, when the most is known. Tones that lie apart keep their
/// own tracks, so that the band between them is searched as ever.
void Tracker::link_senders() {
  due_.clear();
  for (Track& track : tracks_) {
    if (track.whole) track.whole->span = track.whole->span.joined(track.span);
    const bool settles = track.first_sample ? horizon_ % kSettlingFrames < kEpochFrames
                                            : track.span.low < horizon_ - kSettlingFrames;
    // A tone at 0 Hz is followed in another way once it is known to be keyed.
    const bool is_urgent = !track.first_sample && !track.whole && map_.is_central(track.core);
    const bool is_due =
        has_ended(track) || (is_open(track) && (settles || is_urgent) && number_of(track) == 0);
    if (is_due && (track.whole || !track.is_faint_line() || !is_ghost(track)))
      due_.push_back(&track);
  }
  // The clicks of a sender that hops outlast any one of its tones, and stand over its skirt.
  const std::size_t count = due_.size();
  for (Track& tone : tracks_) {
    const auto may_be_click = [&](const Track* weak) {
      return 3 * weak->energy < tone.energy && weak->span.overlaps(tone.span) &&
             kinship_.is_under_skirt(*weak, tone, kHopSkirt) &&
             (weak->span.within(tone.span.padded(1)) != weak->span ||
              !kinship_.is_under_skirt(*weak, tone));
    };
    if (is_open(tone) && std::ranges::any_of(std::span(due_).first(count), may_be_click))
      due_.push_back(&tone);
  }
  bool grown = false;
  for (const Sender& tones : senders_of(due_, tracks_, map_, fitter_, horizon_)) {
    for (Track* tone : tones) {
      if (tone != tones.front()) link(*tones.front(), *tone);
    }
    for (Track* a : tones) {
      for (Track* b : tones) {
        if (a != b && is_open(*a) && is_open(*b) && a->span.gap_to(b->span) <= kHopFrames &&
            a->is_near(*b))
          grown = absorb(*a, *b) != nullptr || grown;
      }
    }
  }
  if (grown) join_parts();
}

void Tracker::link_sidebands(Track& track) {
  for (Track& other : tracks_) {
    if (&other != &track && is_open(other) && (!track.whole || track.whole != other.whole) &&
        (number_of(track) == 0 || number_of(other) == 0) &&
        kinship_.are_carrier_and_sideband(track, other))
      link(track, other);
  }
}

/// Neighbours that start together are fitted as one. A hump that stops was a transmission of its
/// own if the rest goes on unchanged: another tone would gain its power, and a second sideband
/// would stop too.
void Tracker::part_ways(Track& track) {
  const Frames frames = track.span.padded(-1).within(map_.frames);
  const auto humps = frames.size() >= 2L * kAheadFrames ? humps_of(track) : std::nullopt;
  if (!humps || track.whole || track.moves > 1 || tracks_.size() == kMostTracks) return;
  const auto at_first = [&](Columns band) {
    return map_.mean_excess({frames.low, frames.low + kAheadFrames}, band) * band.size();
  };
  const auto at_last = [&](Columns band) {
    return map_.mean_excess(frames.last(kTileFrames), band) * band.size();
  };
  const auto stops = [&](const Hump& hump, const Hump& rest) {
    const double lost = at_first(hump.core);
    const Columns mirror{2 * rest.top + 1 - hump.core.high, 2 * rest.top + 1 - hump.core.low};
    const double gained = at_last(rest.side) - at_first(rest.side);
    const double chance = 3.5 * std::sqrt(std::max(at_last(rest.side), 0.0) / map_.channels);
    return lost > 2 * hump.core.size() && lost > 8 * at_last(hump.core) &&
           lost - gained > std::max(lost / 2, chance) &&
           2 * (at_first(mirror) - at_last(mirror)) < lost &&
           4 * at_last(rest.core) > at_first(rest.core);
  };
  auto [gone, rest] = *humps;
  if (!stops(gone, rest)) std::swap(gone, rest);
  if (!stops(gone, rest)) return;
  Track& part = tracks_.emplace_back(track);
  for (const auto& [own, hump] : {std::pair(&track, rest), std::pair(&part, gone)}) {
    Tally& tally = own->tally;
    tally.columns = hump.side;
    std::fill_n(tally.spectrum.begin(), hump.side.low, 0);
    std::fill(tally.spectrum.begin() + hump.side.high, tally.spectrum.end(), 0);
    own->core = hump.core;
    own->skirts = {};
    own->width = std::min<double>(own->width, hump.core.size());
    own->energy = std::max(at_first(hump.core), 0.1);
    tally.cells = tally.frames * hump.core.size();
    tally.excess = tally.frames * own->energy;
  }
  part.id = 0;
  part.first_sample = part.tally.first_sample;
  part.span = frames;
  fitter_.trim(part);
  part.span.low = track.span.low;
  part.walk.ended = part.closed = true;
  // Else it is all in the reports so far.
  if (map_.origin + part.span.high * design_.hop > part.tally.first_sample) close(part);
}

void Tracker::note_clipping(Track& track, std::int64_t from) const {
  const Frames frames = Frames{from, track.span.high}.within(track.span).within(map_.frames);
  for (std::int64_t frame = frames.low; frame < frames.high && !track.clipped; ++frame)
    track.clipped = clipping_.is_in(frame);
}

void Tracker::sum_up_to(Track& track, std::int64_t frame) {
  if (!track.first_sample) {
    track.first_sample = track.tally.first_sample = edges_(track, 1);
    track.tally.truncated = track.first_sample == map_.origin;
    track.summed = std::max<std::int64_t>(track.span.low - 1, 0);
  }
  if (frame <= track.summed && !track.tally.spectrum.empty()) return;
  const Frames frames{track.summed, std::max(frame, track.summed)};
  covers_.find(map_, tracks_, track, frames);
  // With its skirts, up to the next signal that matters beside it.
  Columns band = track.with_skirts()
                     .joined(track.core.padded(4 + track.core.size() / 2))
                     .within(map_.columns());
  for (const Track& other : tracks_) {
    if (other.core.overlaps(track.core) || !other.span.overlaps(frames) ||
        300 * other.energy < track.energy)
      continue;
    if (other.core.high <= track.core.low) band.low = std::max(band.low, other.core.high);
    if (other.core.low >= track.core.high) band.high = std::min(band.high, other.core.low);
  }
  add_to_tally(map_, covers_, frames, band, track);
  track.summed = std::max(frame, track.summed);
}

/// Two harmonics of a third track stay lines, so that they are known as its own.
bool Tracker::are_one_at_end(const Track& a, const Track& b) const {
  return kinship_.are_one_at_end(a, b) && std::ranges::none_of(tracks_, [&](const Track& other) {
           return kinship_.is_harmonic(a, other) && kinship_.is_harmonic(b, other);
         });
}

bool Tracker::is_ghost(const Track& track) {
  const auto is_cause = [&](const Track& other) {
    return other.core.size() > 0 && kinship_.is_ghost_of(track, other);
  };
  if (number_of(track) != 0) return false;
  if (horizon_ < track.harmonic_until || std::ranges::any_of(tracks_, is_cause) ||
      kinship_.is_artefact(track) || clipping_.made(track) || kinship_.is_copy(track, tracks_))
    return true;
  const auto is_carrier = [&](const Track& other) {
    return kinship_.is_ghost_harmonic(track, other);
  };
  if (std::ranges::none_of(tracks_, is_carrier)) return false;
  track.harmonic_until = horizon_ + kLongestBox;
  return true;
}

/// False if the report is held back or dropped.
bool Tracker::report(Track& track, std::int64_t last_sample, bool final) {
  Detection found = report_of(design_, map_, track, last_sample, search_.input.center_freq_hz);
  found.final = final;
  auto& estimate = std::get<BurstEstimate>(found.estimate);
  // A track that was hidden throughout has no power of its own.
  const bool hidden = found.snr_db < -30;
  if (track.id == 0 &&
      (hidden || kinship_.is_offset(track, estimate) || kinship_.is_spark(track, found.samples) ||
       is_ignored(search_, estimate.offset_hz, 0)))
    return false;
  if (hidden && track.reported) {
    const bool truncated = estimate.truncated;
    found.snr_db = track.reported->snr_db;
    found.power_dbfs = track.reported->power_dbfs;
    estimate = std::get<BurstEstimate>(track.reported->estimate);
    estimate.truncated = truncated;
  } else if (!final) {
    track.reported = std::make_shared<Detection>(found);
  }
  count(track);
  return stages_.report(track.id, track.first_sample.value_or(0), found);
}

/// For its next report.
void Tracker::restart(Track& track, std::int64_t first_sample) const {
  track.tally = {};
  track.tally.first_sample = first_sample;
  track.clipped = false;
  note_clipping(track, track.summed);
}

/// Moves a tone's tally, which ends at `last_sample`, into its whole.
void Tracker::hand_in(Track& tone, std::int64_t last_sample) {
  Track& whole = *tone.whole;
  if (whole.id == 0)
    whole.tally.first_sample = std::min(whole.tally.first_sample, tone.tally.first_sample);
  whole.last_sample = std::max(whole.last_sample, last_sample);
  count(tone);
  pour_tally(tone, whole);
  restart(tone, last_sample);
}

/// Reports the whole of a tone that has been handed in, if it has ended or is due.
void Tracker::report_whole(const Track& tone) {
  Track& whole = *tone.whole;
  if (whole.tally.spectrum.empty()) return;
  const auto is_tone = [&](const Track& each) { return is_open(each) && each.whole == tone.whole; };
  const std::int64_t end = whole.last_sample;
  const std::int64_t frame = (end - map_.origin) / design_.hop;
  const auto goes_on = [&](const Track& each) {
    return is_tone(each) && each.span.high >= frame + kHopFrames;
  };
  if (whole.id == 0) whole.first_sample = whole.tally.first_sample;
  whole.summed = whole.counted = whole.span.high;  // Its tones are in the occupancy.
  if (std::ranges::none_of(tracks_, is_tone)) {
    static_cast<void>(report(whole, end, true));
  } else if (stages_.is_due(end - whole.tally.first_sample, design_.plan.frame_samples) &&
             std::ranges::any_of(tracks_, goes_on)) {
    for (Track& other : tracks_) {
      if (!is_tone(other) || !other.first_sample || other.span.low >= frame || is_ghost(other))
        continue;
      sum_up_to(other, std::min(frame, other.span.high));
      hand_in(other, end);
    }
    if (report(whole, end, false)) restart(whole, end);
  }
}

void Tracker::count(Track& track) {
  occupancy_.add_box({std::max(track.counted, track.span.low), track.span.high}, track.core);
  track.counted = track.span.high;
}

/// For an open track, while the frames that this takes can be read.
void Tracker::keep_up(Track& track) {
  const std::int64_t settled =
      std::min(track.span.high - 1, (horizon_ - kSettlingFrames) / kEpochFrames * kEpochFrames);
  if (settled <= track.span.low && track.span.low > horizon_ - 2L * kSettlingFrames) return;
  sum_up_to(track, settled);
  if (horizon_ % kSettlingFrames < kEpochFrames) part_ways(track);
  if (horizon_ % kLongestBox < kEpochFrames) fitter_.tighten(track);
  if (track.span.high < horizon_ - kSettlingFrames &&
      std::exchange(track.last_sample_for, track.span.high) != track.span.high) {
    sum_up_to(track, track.span.high);
    track.last_sample = edges_(track, -1);
  }
  // Only while it goes on, so that the final report is never empty.
  const std::int64_t end = map_.origin + track.summed * design_.hop + design_.hop / 2;
  if (track.span.high < track.summed + kTileFrames ||
      !stages_.is_due(end - track.tally.first_sample, design_.plan.frame_samples))
    return;
  for (Track& other : tracks_) {
    if (&other == &track || !is_open(other) || !are_one_at_end(track, other)) continue;
    if (const Track* kept = absorb(track, other); kept == &other) return;
  }
  if (is_ghost(track)) return;
  link_sidebands(track);
  if (track.whole) {
    hand_in(track, end);
    report_whole(track);
  } else if (report(track, end, false)) {
    restart(track, end);
  }
}

/// Takes the skirt of a closed track off the start of a weaker one. Its faint harmonics are closed
/// with it, since they may run on in the noise until its frames are gone.
void Tracker::start_after(Track& track, const Track& closed) const {
  if (!is_open(track) || track.id != 0 || track.whole) return;
  if (track.density() < kStrong && kinship_.is_harmonic(track, closed)) {
    track.closed = track.walk.ended = true;
    return;
  }
  if (!kinship_.began_as_skirt(track, closed)) return;
  track.span.low = closed.span.high;
  track.first_sample.reset();
  track.tally = {};
  if (!kinship_.stands_out(track)) track.drop();
}

void Tracker::close(Track& track) {
  track.closed = true;
  if (!is_ghost(track)) {
    sum_up_to(track, std::min(track.span.high + 1, map_.frames.high));
    part_ways(track);
    if (track.last_sample_for != track.span.high) track.last_sample = edges_(track, -1);
    if (track.whole)
      hand_in(track, track.last_sample);
    else
      static_cast<void>(report(track, track.last_sample, true));
  }
  if (track.whole) report_whole(track);
  track.tally = {};
}

void Tracker::close_ended() {
  link_senders();
  for (Track& track : tracks_) {
    for (auto other = tracks_.begin(); other != tracks_.end() && has_ended(track); ++other) {
      if (&*other != &track && is_open(*other) && are_one_at_end(track, *other) &&
          absorb(track, *other) == &track)
        other = tracks_.begin();
    }
  }
  tasks_.clear();
  for (Track& track : tracks_) {
    // The first stays of a quick hopper end before there is evidence enough to join them.
    const bool waits = track.may_be_tone && !track.whole && !finishing_ &&
                       track.span.high + kSettlingFrames > horizon_;
    if (!has_ended(track) || waits) continue;
    link_sidebands(track);
    tasks_.push_back({0, track.span, track.core, &track});
  }
  std::ranges::sort(tasks_, {},
                    [](const Task& task) { return std::pair(task.span.high, task.band.low); });
  for (const Task& task : tasks_) {
    if (!is_open(*task.track)) continue;
    close(*task.track);
    for (Track& other : tracks_) start_after(other, *task.track);
  }
}

void Tracker::advance(std::int64_t horizon) {
  const std::int64_t before = std::exchange(horizon_, horizon);
  // Before a break, boxes reach into the flat rows that fill the last epoch.
  list_tasks({before, horizon < map_.frames.high ? horizon
                                                 : round_up<std::int64_t>(horizon, kEpochFrames)});
  std::uint64_t lost = 0;
  // Each task does away with so many others that a sort would be wasted.
  while (!tasks_.empty()) {
    const auto strongest = std::ranges::max_element(tasks_, {}, &Task::rank);
    const Task task = std::exchange(*strongest, tasks_.back());
    tasks_.pop_back();
    if (task.track != nullptr) {
      follow(*task.track, before);
      drop_claimed(*task.track);
    } else if (joins_skirt(task)) {
      continue;
    } else if (tracks_.size() == kMostTracks) {
      ++lost;
    } else {
      start_track(task);
    }
  }
  if (lost > 0)
    stages_.lose_candidates(map_.origin + before * design_.hop, (horizon - before) * design_.hop,
                            lost);
  search_skirts();
  join_parts();
  close_ended();
  // By index, since it may add tracks.
  for (std::size_t i = 0; i < tracks_.size(); ++i) {
    if (is_open(tracks_[i])) keep_up(tracks_[i]);
  }
  // By then every track that reaches into an interval has been found.
  for (const std::int64_t known = horizon - kLongestBox - kSettlingFrames;
       occupancy_.is_due(known);) {
    for (Track& track : tracks_) {
      if (is_open(track) && track.span.low < known && !is_ghost(track)) count(track);
    }
    stages_.add(occupancy_.take());
  }
  std::erase_if(tracks_, [&](const Track& track) {
    return track.closed &&
           (track.core.size() == 0 ||
            std::max(track.span.high, track.walk.next - kEpochFrames) + kLongestBox + kEpochFrames <
                horizon);
  });
}

void Tracker::finish() {
  advance(map_.frames.high);
  finishing_ = true;
  close_ended();
  finishing_ = false;
  while (!occupancy_.empty()) stages_.add(occupancy_.take());
  tracks_.clear();
  horizon_ = 0;
}

}  // namespace chirpd::dsp::burst
