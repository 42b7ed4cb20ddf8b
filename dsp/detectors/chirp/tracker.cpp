#include "dsp/detectors/chirp/tracker.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/core/statistics.hpp"

namespace chirpd::dsp::chirp {
namespace {

/// A lasting carrier that is modulated, or near the threshold, hops about and comes and goes. Once
/// it has lost a track that way, the next one takes all that is seen on its line, and while it is
/// weak waits this many frame lengths for it.
constexpr int kFlickerPatienceFrames = 256;

constexpr int kMostSharpness = 8;

}  // namespace

Tracker::Tracker(const ChirpDesign& design, const Search& search, Stages& stages)
    : design_(design), search_(search), stages_(stages), gate_(design), index_(design.bins) {}

/// A frame answers for the hop of samples around its centre.
std::int64_t Tracker::share_begin(std::int64_t frame_start) const {
  return frame_start + (design_.bins - design_.hop) / 2;
}

/// It has lain in a stronger signal's region, with no sign of a life of its own.
bool Tracker::is_sideband(const Track& track) const {
  if (track.id != 0 || 2 * track.covered <= track.sightings) return false;
  if (gate_.near_threshold(track.span.snr)) return true;
  if (track.born_with_parent || gate_.frames_between(track.born, track.end) < 2) return true;
  return !track.is_firm_line() && !track.is_patch();
}

/// It is the receiver's doing, or may yet turn out to be.
bool Tracker::is_artefact(const Track& track, bool final) const {
  // A break in the samples spreads the noise over the band, which shows where that is quietest.
  const bool brief = gate_.frames_between(track.born, track.end) <= 2;
  const double over_usual_noise = track.span.snr * track.first_floor;
  if (brief && track.sharp == 0 && over_usual_noise < design_.rules.threshold / 4) return true;

  // A change of the offset is a tone at 0 Hz that lasts until the noise model has followed it.
  const auto at_zero = [&](std::int64_t sample) {
    const double bin = track.span.line.bin_at(gate_.frames_between(track.born, sample));
    return std::abs(wrapped(bin, design_.bins)) < 0.25;
  };
  return design_.input.remove_dc && (!final || track.end > track.learnt_at) &&
         at_zero(track.begin) && at_zero(track.end);
}

bool Tracker::may_have_joined_floor(const Track& track) const {
  return track.is_patch() && track.end > track.learnt_at && track.outline > 2 * track.first_floor;
}

bool Tracker::has_ended(const Track& track) const {
  if (may_have_joined_floor(track)) return false;  // The outlines will tell.
  const bool waits = track.flickers && gate_.near_threshold(track.anchor.snr);
  return gate_.frames_between(track.anchor.frame_start, frame_start_) >=
         (waits ? kFlickerPatienceFrames : kPatienceFrames);
}

void Tracker::note_flicker(Track& track, const Sighting& sighting) const {
  const bool weak = gate_.near_threshold(sighting.snr);
  if (track.flickers) {
    // A strong, sharp signal has taken over the line.
    track.flickers = weak || track.sharpness < kMostSharpness;
  } else if (sighting.on_line && (weak || sighting.blurred())) {
    track.flickers = std::ranges::any_of(
        lapses_, [&](const Lapse& lapse) { return gate_.same_line(lapse.bin, sighting.bin); });
  }
}

void Tracker::measure(Track& track, const Sighting& sighting) const {
  const bool sharp = sighting.sharp();
  ++track.sightings;
  if (sharp) {
    ++track.sharp;
    track.guide = sighting;
  }
  track.noise_like += sighting.noise_like ? 1 : 0;
  track.covered += sighting.parent >= 0 ? 1 : 0;
  track.sharpness = std::clamp(track.sharpness + (sharp ? 1 : -1), -4, kMostSharpness);
  if (!sighting.blurred() && !sighting.noise_like) track.sharp_rate = sighting.rate;

  // Only a region shows a patch's place and width.
  Patch& patch = track.patch;
  const double centre = patch.centre + wrapped(sighting.core.centre - patch.centre, design_.bins);
  const bool shows_patch = sighting.extent.width > 0 || track.noise_like == 0;
  if (shows_patch) {
    const double gain = sighting.sweeps() ? 1 : 1.0 / std::clamp(track.sightings - 1, 1, 4);
    patch = {std::lerp(patch.centre, centre, gain),
             std::lerp(patch.width, sighting.core.width, gain)};
  }

  Track::Span& span = track.span;
  const double time = gate_.frames_between(track.born, sighting.frame_start + design_.bins / 2);
  span.line.add(time, sighting.bin, sighting.rate, sighting.snr / square(sighting.width));
  span.centres.add(time, centre, 0, sighting.extent.width > 0 ? 1 : 0.1);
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
  track.anchor = sighting;
  track.patch = sighting.core;
  track.born = track.begin = share_begin(sighting.frame_start);
  track.end = track.begin + design_.hop;
  track.seen = sighting.frame_start;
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
  return static_cast<int>(tracks_.size()) - 1;
}

bool Tracker::report_if_due(Track& track) {
  if (!stages_.is_due(track.end - track.begin, design_.bins) || !report(track, false)) return false;
  track.begin = track.end;
  return true;
}

void Tracker::extend(Track& track, Sighting sighting) {
  const Sighting anchor = track.anchor;
  track.seen = sighting.frame_start;
  const bool weak = sighting.power < kWeakShare * anchor.power;
  if (weak && !track.is_patch() && sighting.width > 2 * anchor.width) return;

  note_flicker(track, sighting);
  if (track.flickers || track.is_patch()) {
    sighting.bin = anchor.bin + wrapped(sighting.bin - anchor.bin, design_.bins);
  } else {
    sighting.bin = anchor.bin + gate_.departure(anchor, sighting) +
                   anchor.rate * gate_.frames_between(anchor.frame_start, sighting.frame_start);
  }
  track.anchor = sighting;
  if (weak) return;  // It counts from the next frame on, if the signal has only faded.

  const std::int64_t begin = share_begin(sighting.frame_start);
  if (track.id == 0 && begin - track.born <= design_.bins &&
      track.span.power < kWeakShare * sighting.power) {
    // So far only the edge of the window has touched the signal.
    track.born = track.begin = begin;
    track.span = {};
    track.sightings = track.sharp = track.noise_like = track.covered = 0;
  } else if (report_if_due(track)) {
    track.span = {};
  }
  track.end = begin + design_.hop;
  measure(track, sighting);
}

/// Blurred tracks that share a sighting are fragments of one signal.
void Tracker::absorb_fragments(Track& best, const Sighting& sighting) {
  for (Track* other : matches_) {
    if (other == &best || other->id != 0 || other->sharpness > 0) continue;
    if (kWeakShare * other->span.power > std::max(best.span.power, sighting.power)) continue;
    // Two patches of some standing are two signals that one frame's splatter has joined.
    if (other->noise_like > 4 &&
        std::abs(wrapped(other->patch.centre - best.patch.centre, design_.bins)) >
            (other->patch.width + best.patch.width) / 2) {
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

/// Returns the sighting's track. `parent` is that of its parent, or -1.
int Tracker::place(const Sighting& sighting, int parent) {
  constexpr double kLastClaim = 1000;
  matches_.clear();
  Track* best = nullptr;
  double least = 0;
  const Patch reach = gate_.reach_of(sighting);
  for (const int i : index_.near(reach.centre, reach.width / 2)) {
    Track& track = tracks_[i];
    if (track.absorbed || (i == parent && !sighting.alone)) continue;
    // A sideband keeps up no track but a sideband's, or a line that stands on its own.
    if (parent >= 0 && !sighting.alone && sighting.extent.width == 0 && track.covered == 0 &&
        track.sharp == 0)
      continue;
    const auto apart = gate_.distance(track, sighting);
    if (!apart) continue;
    matches_.push_back(&track);
    const double score = *apart + (parent < 0 && is_sideband(track) ? kLastClaim : 0);
    if (best == nullptr || score < least) {
      best = &track;
      least = score;
    }
  }
  int placed = 0;
  if (best == nullptr) {
    placed = open(sighting, parent);
  } else {
    for (Track* other : matches_) {  // Of fragments, the oldest goes on.
      if (best->sharpness <= 0 && other->sharpness <= 0 && other->born < best->born &&
          other->anchor.power > kWeakShare * best->anchor.power && !is_sideband(*other)) {
        best = other;
      }
    }
    if (parent < 0) absorb_fragments(*best, sighting);
    placed = static_cast<int>(best - tracks_.data());
    // Unless a stronger part of the same signal came first.
    if (best->seen == sighting.frame_start) return placed;
    Sighting own = sighting;
    // A carrier stays a line when a noise-like signal comes on around it.
    own.noise_like &= best->sharp < kMostSharpness || best->is_patch();
    extend(*best, own);
  }
  enter(placed);
  return placed;
}

/// False if the report is held back or dropped.
bool Tracker::report(Track& track, bool final) {
  const Track::Span& span = track.span;
  const double length = gate_.frames_between(track.begin, track.end);
  const double middle = gate_.frames_between(track.born, track.begin) + length / 2;
  double bin = span.line.bin_at(middle);
  double rate = span.line.rate();
  if (track.is_patch()) {
    // The centre of a patch jitters. It has a rate only if it has moved by its own width.
    const bool moves = std::abs(span.centres.rate()) * length > track.patch.width;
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
    index_.clear();
    for (int i = 0; i < std::ssize(tracks_); ++i) enter(i);
    placed_.clear();
  }
  for (const Sighting& sighting : sightings) {
    placed_.push_back(place(sighting, sighting.parent < 0 ? -1 : placed_[sighting.parent]));
  }
  std::erase_if(lapses_, [&](const Lapse& lapse) {
    return gate_.frames_between(lapse.seen, frame_start) > kFlickerPatienceFrames;
  });
  std::erase_if(tracks_, [&](Track& track) {
    if (track.absorbed) return true;
    if (!has_ended(track)) return false;
    if (track.anchor.on_line) lapses_.push_back({track.anchor.bin, frame_start});
    report(track, true);
    return true;
  });
}

void Tracker::add_outline(std::span<const float> outline) {
  const noise::Grid& grid = design_.grid;
  const int cell_bins = 1 << (grid.band_shift + grid.outline_shift);
  for (Track& track : tracks_) {
    if (!track.is_patch()) continue;
    const int count = static_cast<int>(track.patch.width / cell_bins) + 1;
    double level = 0;
    for (int i = 0; i < count; ++i) {
      const double bin =
          wrapped(track.patch.centre + (i - (count - 1) / 2.0) * cell_bins, design_.bins);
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
