#include "dsp/detectors/chirp/sector.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsp/core/band_mask.hpp"
#include "dsp/core/statistics.hpp"

namespace chirpd::dsp::chirp {
namespace {

/// The speckles of a modulated carrier are new in each frame length, and seldom keep a place so
/// long.
constexpr double kSpeckleFrames = 3;

}  // namespace

Sector::Sector(const ChirpDesign& design, const Search& search, Stages& stages)
    : design_(design),
      search_(search),
      stages_(stages),
      gate_(design),
      scorer_(design),
      index_(design.bins),
      backdrops_(design.bins) {}

/// A frame answers for the hop of samples around its centre.
std::int64_t Sector::share_begin(std::int64_t frame_start) const {
  return frame_start + (design_.bins - design_.hop) / 2;
}

bool Sector::is_young(const Track& track, std::int64_t frame_start) const {
  return !track.reported && share_begin(frame_start) - track.born <= design_.bins;
}

/// A wide signal that no firm line takes for a fragment of itself. Its gate spans many lines.
bool Sector::is_backdrop(const Track& track, std::int64_t frame_start) const {
  return track.width > kWideBins && !track.is_firm_line() &&
         (!is_young(track, frame_start) || track.votes.covered > 0);
}

/// It has lain in a stronger signal's region or right beside it, with no sign of a life of its own.
bool Sector::is_sideband(const Track& track) const {
  if (track.reported) return false;
  const Track::Votes& votes = track.votes;
  const double length = gate_.frames_between(track.born, track.end);
  if (track.born_as_twin && length < kSpeckleFrames) return true;
  // Speckles are brief, or leave gaps that a signal well over the threshold does not.
  const double sighted = gate_.frames_between(0, votes.all * design_.hop);
  if (votes.most(votes.splatter) &&
      (sighted < kSpeckleFrames || (4 * sighted < 3 * length && !votes.most(votes.faint))))
    return true;
  return votes.most(votes.covered) &&
         (track.born_with_parent || length < 2 || votes.most(votes.faint) ||
          votes.most(votes.images) || votes.most(votes.debris));
}

/// It is the receiver's doing, or may yet turn out to be.
bool Sector::is_artefact(const Track& track, bool final) const {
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

bool Sector::may_have_joined_floor(const Track& track) const {
  return track.is_patch() && track.end > track.learnt_at && track.outline > 2 * track.first_floor;
}

/// Whether it is followed under the threshold.
bool Sector::is_followed(const Track& track) const {
  return track.scored && !is_sideband(track) && !is_artefact(track, false);
}

bool Sector::has_ended(const Track& track) const {
  const double unheard = gate_.frames_between(track.heard, frame_.start);
  if (unheard < kPatienceFrames || may_have_joined_floor(track)) return false;
  return !is_followed(track) ||
         (track.score.nats == 0 && (track.score.groups > 1 || unheard >= kFaintPatienceFrames));
}

void Sector::hear(Track& track, const Sighting& sighting) const {
  track.usual_snr += (sighting.snr - track.usual_snr) / 4;
  if (track.scored || design_.near_threshold(track.usual_snr))
    scorer_.hear(track, sighting, gate_.frames_between(track.first_frame, sighting.frame_start));
  track.heard = sighting.frame_start;
  track.power = sighting.power;
  track.snr = sighting.snr;
  track.sharp_bin = sighting.sharp() ? std::optional(sighting.bin) : std::nullopt;
}

void Sector::measure(Track& track, const Sighting& sighting) const {
  Track::Votes& votes = track.votes;
  ++votes.all;
  votes.sharp += sighting.sharp() ? 1 : 0;
  votes.noise_like += sighting.noise_like ? 1 : 0;
  votes.faint += design_.near_threshold(sighting.snr) ? 1 : 0;
  votes.faded += sighting.power < kWeakShare * track.span.power ? 1 : 0;
  votes.covered += sighting.parent >= 0 ? 1 : 0;
  votes.debris += sighting.debris() ? 1 : 0;
  votes.splatter += sighting.splatter ? 1 : 0;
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

void Sector::enter(std::size_t lead) {
  const auto& [track, reach, backdrop] = leads[lead];
  (backdrop ? backdrops_ : index_).add(static_cast<int>(lead), reach.centre, reach.width / 2);
}

Track* Sector::open(const Sighting& sighting, const Track* carrier) {
  if (spare_.empty()) spare_.push_back(std::make_unique<Track>());
  Track& track = *spare_.back() = {};
  track.first_frame = track.seen = track.hidden = sighting.frame_start;
  gate_.begin(track, sighting);
  track.usual_snr = sighting.snr;
  hear(track, sighting);
  track.born = track.begin = share_begin(sighting.frame_start);
  track.end = track.begin + design_.hop;
  // The noise model's medians turn once a signal has been on for half of their history.
  const int group = design_.grid.group_frames;
  const std::int64_t unlearnt =
      std::min<std::int64_t>(frame_.age, noise::kHistoryGroups / 2 * group) - 2L * group;
  track.learnt_at = track.born + std::max<std::int64_t>(unlearnt, 2L * group) * design_.hop;
  track.first_floor = sighting.floor;
  if (sighting.parent >= 0) births_.push_back({&track, carrier, sighting.parent});
  measure(track, sighting);
  leads.push_back({std::move(spare_.back()), gate_.reach_of(track, frame_.start),
                   is_backdrop(track, frame_.start)});
  spare_.pop_back();
  enter(leads.size() - 1);
  return &track;
}

bool Sector::report_if_due(Track& track) {
  if (!stages_.is_due(track.end - track.begin, design_.bins) || !report(track, false)) return false;
  track.begin = track.end;
  return true;
}

/// What is left when a signal has ended: its splatter, its echoes, or a weaker signal under it.
bool Sector::is_tail(const Track& track, const Sighting& sighting) const {
  if (sighting.power * sighting.core.width < square(kWeakShare) * track.energy) return true;
  const bool unlike =
      sighting.width > 2 * track.width ||
      (track.is_firm_line() && (!sighting.alone || design_.near_threshold(sighting.snr)));
  return unlike && !track.is_patch() && sighting.power * track.width < kWeakShare * track.energy;
}

[[gnu::flatten]] void Sector::extend(Track& track, const Sighting& sighting,
                                     const Gate::Match& match) {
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
  hear(track, sighting);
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

bool Sector::overlaps(const Track& track, const Patch& patch) const {
  return std::abs(wrapped(track.line.position - patch.centre, design_.bins)) <
         (track.width + patch.width) / 2;
}

/// Blurred tracks that share a sighting are fragments of one signal.
void Sector::absorb_fragments(Track& best, const Sighting& sighting) {
  for (const auto& [lead, other, match] : options_) {
    if (other == &best || other->reported || other->is_firm_line() ||
        (other->born_as_twin && sighting.sharp()) ||
        (best.is_firm_line() && (!is_young(*other) || other->votes.covered > 0)) ||
        !overlaps(*other, sighting.core) ||
        kWeakShare * other->span.power > std::max(best.span.power, sighting.power)) {
      continue;
    }
    // A click across two signals that have lasted apart does not make them one.
    if (gate_.frames_between(other->born, other->end) >= kSpeckleFrames &&
        sighting.core.width > 3 * other->width)
      continue;
    other->absorbed = true;
    best.span.snr = std::max(best.span.snr, other->span.snr);
    best.span.power = std::max(best.span.power, other->span.power);
    if (!best.reported && other->span.power > kWeakShare * sighting.power) {
      best.begin = std::min(best.begin, other->begin);
    }
  }
}

/// A line keeps its peak when another signal comes on around it, or its twin does not part from it.
/// Returns its track, if it has one.
Track* Sector::place_carrier(const Sighting& sighting) {
  const bool covered = sighting.noise_like || sighting.core.width > kWideBins;
  if (!covered && sighting.extent.width == 0) return nullptr;
  Sighting peak = sighting.as_peak();
  std::optional<Option> best;
  for (const int i : index_.near(peak.bin, peak.width)) {
    Track& track = *leads[i].track;
    // A speckle that looked like a twin keeps neither its power nor its place.
    const bool twin = track.paired && 2 * track.votes.sharp >= track.votes.all &&
                      peak.snr < 2 * track.snr && track.snr < 2 * peak.snr;
    const bool carrier = covered && track.is_firm_line();
    if (track.absorbed || track.seen == frame_.start || !(twin || carrier)) continue;
    const auto match = gate_.match(track, peak);
    if (match && (carrier || std::abs(match->innovation.position) < 1) &&
        (!best || match->cost < best->match.cost))
      best = {i, &track, *match};
  }
  if (!best) return nullptr;
  Track& track = *best->track;
  if (track.paired) peak.width = peak.core.width = std::min(peak.width, track.width);
  // So that it stays a line, however long this lasts.
  peak.alone = track.is_firm_line() && !is_tail(track, peak);
  extend(track, peak, best->match);
  return &track;
}

/// Until its twin parted from it, a young track has measured a blend of both lines.
void Sector::pair_up(Track& track, Sighting twin) const {
  track.paired = true;
  if (track.is_firm_line() || track.heard != frame_.start) return;
  twin.bin = twin.core.centre = track.sharp_bin.value_or(twin.bin);
  twin.snr = track.usual_snr = track.snr;
  twin.power = track.power;
  gate_.begin(track, twin);
  const double time = gate_.frames_between(track.first_frame, frame_.start);
  track.span.line = {};
  track.span.line.add(time, track.line.at(time, 0, 0).position, twin.rate, 1);
}

/// Adds its options among the backdrops, or among the other leads. True if it runs beside one.
[[gnu::flatten]] bool Sector::weigh_near(const Sighting& sighting, bool backdrops) {
  const Patch reach = Gate::reach_of(sighting);
  bool twin = false;
  for (const int i : (backdrops ? backdrops_ : index_).near(reach.centre, reach.width / 2)) {
    if (leads[i].backdrop != backdrops) continue;
    Track& track = *leads[i].track;
    // Lines that start together are one region in the frame that they start in.
    track.absorbed |= sighting.sharp() && track.width > kWideBins && track.is_patch() &&
                      is_young(track) && track.votes.covered == 0 && track.seen < frame_.start &&
                      track.span.power < sighting.power && overlaps(track, sighting.core);
    // A signal does not go on from the first debris of another.
    const bool debris = track.votes.debris == track.votes.all && track.votes.all < 4;
    if (track.absorbed || (debris && sighting.parent < 0)) continue;
    if (gate_.runs_beside(track, sighting)) {
      twin = true;
      if (!track.paired) pair_up(track, sighting);
    } else if (const auto match = gate_.match(track, sighting)) {
      options_.insert(std::ranges::upper_bound(options_, i, {}, &Option::lead),
                      {i, &track, *match});
    }
  }
  return twin;
}

/// Returns the sighting's track. `carrier` is the line that it lies around, if any.
Track* Sector::place(const Sighting& sighting, const Track* carrier) {
  const auto likeliest = [&] {
    return std::ranges::min_element(options_, {}, [](const auto& m) { return m.match.cost; });
  };
  options_.clear();
  const bool twin = weigh_near(sighting, false);
  // Backdrops change nothing if a firm line is likelier than any of them can be.
  if (options_.empty() || !sighting.sharp() || !likeliest()->track->is_firm_line() ||
      likeliest()->match.cost >= gate_.least_cost(kWideBins, sighting)) {
    weigh_near(sighting, true);
  }
  if (options_.empty()) {
    Track* track = open(sighting, carrier);
    track->born_as_twin = track->paired = twin;
    return track;
  }

  auto best = likeliest();
  for (auto other = options_.begin(); other != options_.end(); ++other) {
    // Of fragments, the oldest goes on.
    const Track& chosen = *best->track;
    const Track& older = *other->track;
    if (older.born < chosen.born && !chosen.is_firm_line() && !older.is_firm_line() &&
        overlaps(older, sighting.core) && older.power > kWeakShare * chosen.power &&
        !is_sideband(older)) {
      best = other;
    }
  }
  Track& track = *best->track;
  track.paired |= twin;
  if (sighting.parent < 0) absorb_fragments(track, sighting);
  if (track.seen != frame_.start) {
    extend(track, sighting, best->match);
  } else if (track.sharp_bin && !track.paired && !sighting.sharp() &&
             4 * sighting.power > track.power) {
    // A signal with a second, rough peak is no sharp line.
    track.width = std::max(track.width, 2 * std::abs(best->match.innovation.position));
    track.votes.sharp -= track.votes.sharp > 0 ? 1 : 0;
    track.sharp_bin.reset();
  }
  if (Lead& lead = leads[best->lead]; lead.backdrop && !is_backdrop(track, frame_.start)) {
    lead.backdrop = false;
    enter(best->lead);
  }
  return &track;
}

/// A line that is missed in another signal's region may be there all the same.
void Sector::hide_under(const Patch& extent, const Track* own_track) {
  for (const int i : index_.near(extent.centre, extent.width / 2)) {
    Track& track = *leads[i].track;
    if (&track == own_track || !track.is_firm_line()) continue;
    const double time = gate_.frames_between(track.first_frame, frame_.start);
    const double bin = track.line.at(time, 0, 0).position;
    if (std::abs(wrapped(bin - extent.centre, design_.bins)) < extent.width / 2)
      track.hidden = frame_.start;
  }
}

/// At the edge of resolution, two lines part in some frames only. In the others the weaker is the
/// shoulder of the stronger.
void Sector::keep_twin(const Sighting& sighting) {
  Track* twin = nullptr;
  const auto now = [&](const Track& track) {
    return gate_.frames_between(track.first_frame, frame_.start);
  };
  for (const int i : index_.near(sighting.bin, kTwinBins)) {
    Track& track = *leads[i].track;
    if (!track.paired || track.absorbed) continue;
    const double apart =
        std::abs(wrapped(track.span.line.bin_at(now(track)) - sighting.bin, design_.bins));
    if (apart < kShoulderBins || apart > kTwinBins) continue;
    if (track.heard == frame_.start) return;
    if (sighting.has_beside(track.usual_snr) &&
        (sighting.sharp() || (track.is_firm_line() && !is_sideband(track))) &&
        (twin == nullptr || track.votes.sharp > twin->votes.sharp))
      twin = &track;
  }
  if (twin == nullptr) return;
  twin->line.time = now(*twin);
  twin->sharp_bin = twin->line.position = twin->span.line.bin_at(twin->line.time);
  twin->line.rate = twin->span.line.rate();
  twin->heard = twin->seen = frame_.start;
  twin->end = share_begin(frame_.start) + design_.hop;
}

/// False if the report is held back or dropped.
bool Sector::report(Track& track, bool final) {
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
  if (!track.reported &&
      (is_sideband(track) || is_artefact(track, final) || is_ignored(search_, offset_hz, 0))) {
    return false;
  }
  // A real sine of full scale puts a quarter of 1 into its positive bin.
  const double power = span.power * (design_.input.format.complex ? 1 : 4);
  const Detection detection{
      .final = final,
      .sample = track.begin,
      .samples = track.end - track.begin,
      .snr_db = 10 * std::log10(span.snr),
      .sigma = sigma_for_log_tail(log_tail(span.snr / span.sharing, design_.input.channels)),
      .power_dbfs = 10 * std::log10(std::max(power, 1e-40)),
      .estimate = ChirpEstimate{offset_hz, offset_hz + search_.input.center_freq_hz,
                                rate * square(design_.bin_hz())}};
  track.reported = track.reported || stages_.admits(track.begin, detection);
  if (track.reported) reports_.emplace_back(&track, detection);
  return track.reported;
}

void Sector::add_frame(const SightedFrame& frame) {
  frame_ = frame;
  if (!own.empty() || !frame.outline.cells.empty()) {
    index_.clear(2 * frame.sightings.size());
    backdrops_.clear(frame.sightings.size() / 8);
    for (std::size_t i = 0; i < leads.size(); ++i) enter(i);
  }
  for (std::size_t turn = 0; turn < own.size(); ++turn) {
    const int i = own[turn];
    const Sighting& sighting = frame.sightings[i];
    // Another core made them.
    const Sighting& coming = frame.sightings[own[std::min(turn + 4, own.size() - 1)]];
    __builtin_prefetch(&coming);
    __builtin_prefetch(&coming.parent);
    Track* track = place_carrier(sighting);
    if (track == nullptr) {
      track = place(sighting, nullptr);
    } else if (Sighting around = sighting.as_patch(); around.wide_patch()) {
      around.parent = i;
      track = place(around, track);
    }
    // Only where it is needed, since all sectors write to these lines of the cache.
    if (sighting.has_child || sighting.extent.width > 0) frame.placed[i] = track;
  }
  for (const int i : own) {
    const Sighting& sighting = frame.sightings[i];
    if (sighting.extent.width > 0) hide_under(sighting.extent, frame.placed[i]);
    if (sighting.beside > kQuietShoulder && sighting.core.width <= kWideBins) keep_twin(sighting);
  }
  if (!frame.outline.cells.empty()) {
    for (const Lead& lead : leads) {
      if (!lead.track->absorbed && is_followed(*lead.track)) keep_score(*lead.track);
    }
  }
  retire();
}

[[gnu::flatten]] void Sector::retire() {
  spare_.resize(std::min(spare_.size(), leads.size() + 16));
  std::erase_if(leads, [&](Lead& lead) {
    Track& track = *lead.track;
    if (!track.absorbed) {
      if (!has_ended(track)) {
        if (!frame_.outline.cells.empty() && track.is_patch()) follow_outline(track);
        lead.reach = gate_.reach_of(track, frame_.start + design_.hop);
        lead.backdrop = is_backdrop(track, frame_.start + design_.hop);
        return false;
      }
      report(track, true);
    }
    spare_.push_back(std::move(lead.track));
    return true;
  });
}

/// Keeps up a carrier that the threshold misses.
void Sector::keep_score(Track& track) {
  const std::int64_t first =
      frame_.start - std::int64_t{design_.hop} * (design_.grid.group_frames - 1);
  const std::int64_t middle = std::midpoint(first, frame_.start);
  const double time = gate_.frames_between(track.first_frame, middle);
  Score& score = track.score;
  if (!scorer_.weigh(score, frame_.outline, time) || track.heard >= first) return;

  const double bin = score.course.position;
  for (const int i : index_.near(bin, 0)) {
    // One hump is one signal, and the oldest track has it.
    const Track& other = *leads[i].track;
    if (other.born < track.born && !other.absorbed && is_followed(other) &&
        other.score.covers(bin, gate_.frames_between(other.first_frame, middle), design_.bins)) {
      track.absorbed = !track.reported;
      track.scored = false;
      return;
    }
  }
  if (report_if_due(track)) track.span = {{}, {}, track.snr, track.span.sharing, track.power};
  track.end = share_begin(middle) + design_.hop;
  track.line.position = bin;
  // A sighting's weight is about 2.
  for (LineFit* fit : {&track.span.line, &track.span.centres})
    fit->add(time, bin, score.course.rate, 0.02);
}

/// Keeps up a patch that has joined the floor.
void Sector::follow_outline(Track& track) {
  const double level = frame_.outline.mean(
      design_.outline_cell(unsigned_bin(track.line.position - track.width / 2, design_.bins)),
      static_cast<int>(track.width / design_.outline_bins()) + 1);
  if (may_have_joined_floor(track)) {
    if (square(level) < track.outline * track.first_floor) {
      track.outline = 0;
      return;
    }
    if (track.seen != frame_.start) report_if_due(track);
    track.end = share_begin(frame_.start) + design_.hop;
    track.hidden = frame_.start;
  }
  track.outline = track.outline > 0 ? std::lerp(track.outline, level, 0.25) : level;
}

void Sector::close_all() {
  for (Lead& lead : leads) {
    report(*lead.track, true);
    spare_.push_back(std::move(lead.track));
  }
  leads.clear();
}

void Sector::publish() {
  for (const auto& [child, carrier, parent] : births_) {
    const std::int64_t born = (carrier != nullptr ? carrier : frame_.placed[parent])->born;
    child->born_with_parent = gate_.frames_between(born, child->born) < 2;
  }
  for (const auto& [track, detection] : reports_)
    stages_.report(track->id, detection.sample, detection);
  births_.clear();
  reports_.clear();
}

}  // namespace chirpd::dsp::chirp
