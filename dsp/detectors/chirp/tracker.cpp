#include "dsp/detectors/chirp/tracker.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/core/band_mask.hpp"
#include "dsp/core/statistics.hpp"

namespace chirpd::dsp::chirp {
namespace {

/// A lasting carrier that is modulated, or near the threshold, hops about and comes and goes. Once
/// it has lost a track that way, the next one takes all that is seen on its line, and while it is
/// weak waits this many frame lengths for it.
constexpr int kFlickerPatienceFrames = 256;

}  // namespace

Tracker::Tracker(const ChirpDesign& design, const Search& search, Stages& stages)
    : design_(design), search_(search), stages_(stages), gate_(design), index_(design.bins) {}

/// A frame answers for the hop of samples around its centre.
std::int64_t Tracker::share_begin(std::int64_t frame_start) const {
  return frame_start + (design_.bins - design_.hop) / 2;
}

bool Tracker::is_young(const Track& track) const {
  return track.id == 0 && share_begin(frame_start_) - track.born <= design_.bins;
}

/// It has lain in a stronger signal's region, with no sign of a life of its own.
bool Tracker::is_sideband(const Track& track) const {
  const Track::Votes& votes = track.votes;
  return track.id == 0 && votes.most(votes.covered) &&
         (track.born_with_parent || gate_.frames_between(track.born, track.end) < 2 ||
          votes.most(votes.faint) || votes.most(votes.images) || votes.most(votes.debris));
}

/// It is the receiver's doing, or may yet turn out to be.
bool Tracker::is_artefact(const Track& track, bool final) const {
  // A break in the samples spreads the noise over the band, which shows where that is quietest.
  const bool brief = gate_.frames_between(track.born, track.end) <= 2;
  const double over_usual_noise = track.span.snr * track.first_floor;
  if (brief && track.votes.sharp == 0 && over_usual_noise < design_.rules.threshold / 4)
    return true;

  // A change of the offset is a tone at 0 Hz. It creeps up from the noise or fades into it, or
  // lasts until the noise model has followed it.
  const auto at_zero = [&](std::int64_t sample) {
    const double bin =
        track.span.line.bin_at(gate_.frames_between(track.first_frame, sample) - 0.5);
    return std::abs(wrapped(bin, design_.bins)) < 0.5;
  };
  const bool creeps = track.votes.most(track.votes.faint) ||
                      (track.votes.faint + track.votes.faded) * design_.hop > design_.bins;
  return design_.input.remove_dc && (!final || creeps || track.end > track.learnt_at) &&
         at_zero(track.begin) && at_zero(track.end);
}

bool Tracker::may_have_joined_floor(const Track& track) const {
  return track.is_patch() && track.end > track.learnt_at && track.outline > 2 * track.first_floor;
}

bool Tracker::has_ended(const Track& track) const {
  if (may_have_joined_floor(track)) return false;  // The outlines will tell.
  const bool waits = track.flickers && gate_.near_threshold(track.snr);
  return gate_.frames_between(track.heard, frame_start_) >=
         (waits ? kFlickerPatienceFrames : kPatienceFrames);
}

void Tracker::note_flicker(Track& track, const Sighting& sighting) const {
  const bool weak = gate_.near_threshold(sighting.snr);
  if (track.flickers) {
    // A strong, sharp signal has taken over the line.
    track.flickers = weak || track.width > 5;
  } else if (sighting.on_line && (weak || sighting.blurred()) && sighting.core.width < kWideBins) {
    track.flickers = std::ranges::any_of(
        lapses_, [&](const Lapse& lapse) { return gate_.same_line(lapse.bin, sighting.bin); });
  }
}

void Tracker::measure(Track& track, const Sighting& sighting) const {
  Track::Votes& votes = track.votes;
  ++votes.all;
  votes.sharp += sighting.sharp() ? 1 : 0;
  votes.noise_like += sighting.noise_like ? 1 : 0;
  votes.faint += gate_.near_threshold(sighting.snr) ? 1 : 0;
  votes.faded += sighting.power < kWeakShare * track.span.power ? 1 : 0;
  votes.covered += sighting.parent >= 0 ? 1 : 0;
  votes.debris += sighting.debris() ? 1 : 0;
  votes.images += sighting.image ? 1 : 0;

  const double time = gate_.frames_between(track.first_frame, sighting.frame_start);
  const double here = track.line.at(time, 0, 0).position;
  const auto unwrapped = [&](double bin) { return here + wrapped(bin - here, design_.bins); };
  Track::Span& span = track.span;
  // Well over the threshold, a real signal departs from a line by more than noise moves it.
  const double trust = std::min(sighting.snr, 16.0 * design_.rules.threshold);
  span.line.add(time, unwrapped(sighting.bin), sighting.rate, trust / square(sighting.width));
  span.centres.add(time, unwrapped(sighting.core.centre), 0, sighting.extent.width > 0 ? 1 : 0.1);
  if (sighting.snr > span.snr) {
    span.snr = sighting.snr;
    span.sharing = sighting.sharing;
  }
  span.power = std::max(span.power, sighting.power);
}

void Tracker::enter(int track) {
  const Patch reach = gate_.reach_of(tracks_[track], frame_start_);
  index_.add(track, reach.centre, reach.width / 2);
}

int Tracker::open(const Sighting& sighting, int parent) {
  Track track;
  track.first_frame = track.heard = track.seen = track.hidden = sighting.frame_start;
  gate_.begin(track, sighting);
  track.power = sighting.power;
  track.snr = sighting.snr;
  track.on_line = sighting.on_line;
  track.born = track.begin = share_begin(sighting.frame_start);
  track.end = track.begin + design_.hop;
  // The noise model's medians turn once a signal has been on for half of their history.
  const int group = design_.grid.group_frames;
  const std::int64_t unlearnt =
      std::min<std::int64_t>(age_, noise::kHistoryGroups / 2 * group) - 2L * group;
  track.learnt_at = track.born + std::max<std::int64_t>(unlearnt, 2L * group) * design_.hop;
  track.first_floor = sighting.floor;
  track.born_with_parent =
      parent >= 0 && gate_.frames_between(tracks_[parent].born, track.born) < 2;
  note_flicker(track, sighting);
  measure(track, sighting);
  tracks_.push_back(track);
  const int opened = static_cast<int>(tracks_.size()) - 1;
  enter(opened);
  return opened;
}

bool Tracker::report_if_due(Track& track) {
  if (!stages_.is_due(track.end - track.begin, design_.bins) || !report(track, false)) return false;
  track.begin = track.end;
  return true;
}

/// What is left when a signal has ended: its splatter, its echoes, or a weaker signal under it.
bool Tracker::is_tail(const Track& track, const Sighting& sighting) const {
  if (sighting.power * sighting.core.width < square(kWeakShare) * track.energy) return true;
  const bool unlike =
      sighting.width > 2 * track.width ||
      (track.is_firm_line() && (!sighting.alone || gate_.near_threshold(sighting.snr)));
  return unlike && !track.is_patch() && sighting.power * track.width < kWeakShare * track.energy;
}

void Tracker::extend(Track& track, const Sighting& sighting, const Gate::Match& match) {
  track.seen = sighting.frame_start;
  const bool weak = sighting.power < kWeakShare * track.power;
  if (is_tail(track, sighting)) return;

  const std::int64_t begin = share_begin(sighting.frame_start);
  const bool young = is_young(track);
  // So far only the edge of the window has touched the signal.
  const bool afresh = young && track.span.power < kWeakShare * sighting.power;
  if (young && 3 * track.span.power < sighting.power) {
    gate_.begin(track, sighting);
  } else {
    gate_.follow(track, sighting, match);
  }
  note_flicker(track, sighting);
  track.heard = sighting.frame_start;
  track.power = sighting.power;
  track.snr = sighting.snr;
  track.on_line = sighting.on_line;
  if (weak) return;  // It counts from the next frame on, if the signal has only faded.

  if (afresh) {
    track.born = track.begin = begin;
    track.span = {};
    track.votes = {};
  } else if (report_if_due(track)) {
    track.span = {};
  }
  track.end = begin + design_.hop;
  measure(track, sighting);
}

bool Tracker::overlaps(const Track& track, const Patch& patch) const {
  return std::abs(wrapped(track.line.position - patch.centre, design_.bins)) <
         (track.width + patch.width) / 2;
}

/// Blurred tracks that share a sighting are fragments of one signal.
void Tracker::absorb_fragments(Track& best, const Sighting& sighting) {
  for (const auto& [other, match] : matches_) {
    if (other == &best || other->id != 0 || other->is_firm_line() ||
        (best.is_firm_line() && (!is_young(*other) || other->votes.covered > 0)) ||
        !overlaps(*other, sighting.core) ||
        kWeakShare * other->span.power > std::max(best.span.power, sighting.power)) {
      continue;
    }
    other->absorbed = true;
    best.span.snr = std::max(best.span.snr, other->span.snr);
    best.span.power = std::max(best.span.power, other->span.power);
    if (best.id == 0 && other->span.power > kWeakShare * sighting.power) {
      best.begin = std::min(best.begin, other->begin);
    }
  }
}

/// A line keeps its peak when another signal comes on around it. Returns its track, or -1.
int Tracker::place_carrier(const Sighting& sighting) {
  if (!sighting.noise_like && sighting.core.width <= kWideBins) return -1;
  Sighting peak = sighting.as_peak();
  for (const int i : index_.near(peak.bin, peak.width)) {
    Track& track = tracks_[i];
    if (track.absorbed || !track.is_firm_line() || track.seen == frame_start_) continue;
    if (const auto match = gate_.match(track, peak)) {
      peak.alone = !is_tail(track, peak);  // So that it stays a line, however long this lasts.
      extend(track, peak, *match);
      return i;
    }
  }
  return -1;
}

/// Returns the sighting's track. `parent` is that of its parent, or -1.
int Tracker::place(const Sighting& sighting, int parent) {
  matches_.clear();
  const Patch reach = Gate::reach_of(sighting);
  for (const int i : index_.near(reach.centre, reach.width / 2)) {
    Track& track = tracks_[i];
    // Lines that start together are one region in the frame that they start in.
    track.absorbed |= sighting.sharp() && track.width > kWideBins && track.is_patch() &&
                      is_young(track) && track.votes.covered == 0 && track.seen < frame_start_ &&
                      track.span.power < sighting.power && overlaps(track, sighting.core);
    // A signal does not go on from the first debris of another.
    const bool debris = track.votes.debris == track.votes.all && track.votes.all < 4;
    if (track.absorbed || (debris && parent < 0)) continue;
    if (const auto match = gate_.match(track, sighting)) matches_.emplace_back(&track, *match);
  }
  if (matches_.empty()) return open(sighting, parent);

  auto best = std::ranges::min_element(matches_, {}, [](const auto& m) { return m.second.cost; });
  for (auto other = matches_.begin(); other != matches_.end(); ++other) {
    // Of fragments, the oldest goes on.
    const Track& chosen = *best->first;
    const Track& older = *other->first;
    if (older.born < chosen.born && !chosen.is_firm_line() && !older.is_firm_line() &&
        overlaps(older, sighting.core) && older.power > kWeakShare * chosen.power &&
        !is_sideband(older)) {
      best = other;
    }
  }
  Track& track = *best->first;
  if (parent < 0) absorb_fragments(track, sighting);
  // Unless a stronger part of the same signal came first.
  if (track.seen != frame_start_) extend(track, sighting, best->second);
  return static_cast<int>(&track - tracks_.data());
}

/// A line that is missed in another signal's region may be there all the same.
void Tracker::hide_under(const Sighting& sighting, int own_track) {
  const Patch& extent = sighting.extent;
  if (extent.width == 0) return;
  for (const int i : index_.near(extent.centre, extent.width / 2)) {
    Track& track = tracks_[i];
    if (i == own_track || !track.is_firm_line()) continue;
    const double time = gate_.frames_between(track.first_frame, frame_start_);
    const double bin = track.line.at(time, 0, 0).position;
    if (std::abs(wrapped(bin - extent.centre, design_.bins)) < extent.width / 2)
      track.hidden = frame_start_;
  }
}

/// False if the report is held back or dropped.
bool Tracker::report(Track& track, bool final) {
  const Track::Span& span = track.span;
  const double length = gate_.frames_between(track.begin, track.end);
  const double middle = gate_.frames_between(track.first_frame, track.begin) + length / 2 - 0.5;
  double bin = span.line.bin_at(middle);
  double rate = span.line.rate();
  if (track.is_patch()) {
    // The centre of a patch jitters. It has a rate only if it has moved by its own width.
    const bool moves = std::abs(span.centres.rate()) * length > track.width;
    bin = moves ? span.centres.bin_at(middle) : span.centres.mean_bin();
    rate = moves ? span.centres.rate() : 0;
  }
  const double offset_hz = offset_hz_of(design_, bin);
  if (track.id == 0 &&
      (is_sideband(track) || is_artefact(track, final) || is_ignored(search_, offset_hz, 0))) {
    return false;
  }
  // A real sine of full scale puts a quarter of 1 into its positive bin.
  const double power = span.power * (design_.input.format.complex ? 1 : 4);
  return stages_.report(
      track.id, track.begin,
      {.final = final,
       .sample = track.begin,
       .samples = track.end - track.begin,
       .snr_db = 10 * std::log10(span.snr),
       .sigma = sigma_for_log_tail(log_tail(span.snr / span.sharing, design_.input.channels)),
       .power_dbfs = 10 * std::log10(std::max(power, 1e-40)),
       .estimate = ChirpEstimate{offset_hz, offset_hz + search_.input.center_freq_hz,
                                 rate * square(design_.bin_hz())}});
}

void Tracker::add_frame(std::int64_t frame_start, std::int64_t age,
                        std::span<const Sighting> sightings) {
  frame_start_ = frame_start;
  age_ = age;
  if (!sightings.empty()) {
    index_.clear(tracks_.size() + sightings.size() / 2);
    for (int i = 0; i < std::ssize(tracks_); ++i) enter(i);
    placed_.clear();
  }
  for (const Sighting& sighting : sightings) {
    const int parent = sighting.parent < 0 ? -1 : placed_[sighting.parent];
    if (const int carrier = place_carrier(sighting); carrier >= 0) {
      Sighting around = sighting.as_patch();
      around.parent = static_cast<int>(placed_.size());
      placed_.push_back(around.wide_patch() ? place(around, carrier) : carrier);
    } else {
      placed_.push_back(place(sighting, parent));
    }
  }
  for (std::size_t i = 0; i < sightings.size(); ++i) hide_under(sightings[i], placed_[i]);
  std::erase_if(lapses_, [&](const Lapse& lapse) {
    return gate_.frames_between(lapse.seen, frame_start) > kFlickerPatienceFrames;
  });
  std::erase_if(tracks_, [&](Track& track) {
    if (track.absorbed) return true;
    if (!has_ended(track)) return false;
    if (track.on_line) lapses_.push_back({track.line.position, frame_start});
    report(track, true);
    return true;
  });
}

void Tracker::add_outline(std::span<const float> outline) {
  const noise::Grid& grid = design_.grid;
  const int cell_bins = 1 << (grid.band_shift + grid.outline_shift);
  for (Track& track : tracks_) {
    if (!track.is_patch()) continue;
    const int count = static_cast<int>(track.width / cell_bins) + 1;
    double level = 0;
    for (int i = 0; i < count; ++i) {
      const double bin =
          wrapped(track.line.position + (i - (count - 1) / 2.0) * cell_bins, design_.bins);
      level += outline[wrap_once(static_cast<int>(std::lround(bin)), design_.bins) / cell_bins];
    }
    level /= count;
    if (may_have_joined_floor(track)) {
      if (square(level) < track.outline * track.first_floor) {
        track.outline = 0;
        continue;
      }
      if (track.seen != frame_start_) report_if_due(track);
      track.end = share_begin(frame_start_) + design_.hop;
      track.hidden = frame_start_;
    }
    track.outline = track.outline > 0 ? std::lerp(track.outline, level, 0.25) : level;
  }
}

void Tracker::close_all() {
  for (Track& track : tracks_) report(track, true);
  tracks_.clear();
  lapses_.clear();
}

}  // namespace chirpd::dsp::chirp
