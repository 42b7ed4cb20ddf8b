#include "dsp/detectors/chirp/tracker.hpp"

#include <algorithm>
#include <cmath>

#include "dsp/core/statistics.hpp"

namespace chirpd::dsp::chirp {
namespace {

/// A sighting this far under its track's is a tail or debris. If it moved the track, debris would
/// chain separate signals together.
constexpr double kWeakShare = 0.1;

/// A lasting carrier that is modulated, or near the threshold, hops about and comes and goes. Once
/// it has lost a track that way, the next one takes all that is seen on its line, and while it is
/// weak waits this many frame lengths for it.
constexpr int kFlickerPatienceFrames = 256;

constexpr int kMostSharpness = 8;

double square(double x) { return x * x; }

}  // namespace

Tracker::Tracker(const ChirpDesign& design, const Search& search, Stages& stages)
    : design_(design), search_(search), stages_(stages) {}

double Tracker::frames_between(std::int64_t from, std::int64_t to) const {
  return static_cast<double>(to - from) / design_.bins;
}

/// Bins by which a sighting lies above the anchor's line.
double Tracker::departure(const Sighting& anchor, const Sighting& sighting) const {
  const double elapsed = frames_between(anchor.frame_start, sighting.frame_start);
  const double bins = sighting.bin - anchor.bin - anchor.rate * elapsed;
  return bins - std::rint(bins / design_.bins) * design_.bins;
}

Tracker::Expected Tracker::expected_at(const Track& track, std::int64_t frame_start) const {
  const Sighting& anchor = track.anchor;
  const double bin = anchor.bin + anchor.rate * frames_between(anchor.frame_start, frame_start);
  return {std::remainder(bin, design_.bins), anchor.rate,
          track.flickers ? design_.bins : anchor.width};
}

/// Looser than every tolerance in distance(), and far cheaper.
bool Tracker::Expected::rules_out(const Sighting& sighting, int bins) const {
  const double apart = std::abs(sighting.bin - bin);
  const double mismatch = std::abs(sighting.rate - rate);
  const double widest = std::max(width, sighting.width);
  return mismatch > 8 + 20 * square(widest) ||
         std::min(apart, bins - apart) > 3.5 * widest + (kPatienceFrames + 1) * mismatch;
}

/// How badly a sighting fits a track; empty if it is another signal.
std::optional<double> Tracker::distance(const Track& track, const Sighting& sighting) const {
  const Sighting& anchor = track.anchor;
  if (track.flickers && same_line(track.home, sighting.bin)) {
    // Not a fast chirp that crosses the line, nor a burst far stronger than the carrier.
    const bool slow = std::abs(sighting.rate) <= 1.2 * design_.rules.slow_rate;
    if (slow && (near_threshold(sighting) || kWeakShare * sighting.power < anchor.power)) return 0;
  }
  const double elapsed = frames_between(anchor.frame_start, sighting.frame_start);
  if (elapsed > kPatienceFrames + 1) return std::nullopt;
  // Where a rising sweep meets a falling one, a blurred sighting fits both, but must not join them.
  const bool both_fast =
      std::min(std::abs(track.sharp_rate), std::abs(sighting.rate)) > design_.rules.slow_rate;
  if (both_fast && !sighting.blurred() && track.sharp_rate * sighting.rate < 0) return std::nullopt;

  // A signal that fills part of a frame has a poor rate, but its line is right where the signal is.
  // So compare the lines wherever the two frames overlap, or between their inner parts.
  const double mismatch = sighting.rate - anchor.rate;
  const double above = departure(anchor, sighting);
  const double first = above + mismatch * std::min(-0.5, 0.2 - elapsed);
  const double second = above + mismatch * std::max(0.5 - elapsed, -0.2);
  const double miss = first * second <= 0 ? 0 : std::min(std::abs(first), std::abs(second));
  const double width = (anchor.width + sighting.width) / 2;
  if (miss > width * (0.5 + 1.5 * std::min(elapsed, 2.0))) return std::nullopt;

  const bool anchor_wider = anchor.width > sighting.width;
  const Sighting& wide = anchor_wider ? anchor : sighting;
  const Sighting& narrow = anchor_wider ? sighting : anchor;
  // Near the threshold, noise makes a fragment look narrower than it is.
  const bool fragment =
      (track.end - track.born == design_.hop && 4 * anchor.snr < sighting.snr &&
       anchor.snr < 2 * design_.rules.threshold) ||
      (4 * sighting.snr < anchor.snr && sighting.snr < 2 * design_.rules.threshold);
  if (std::abs(mismatch) > 8 + 2.5 * square(wide.width) * (fragment ? 8 : 1)) return std::nullopt;
  // The start or tail of a signal is wider than the rest, but never far stronger too.
  if (!narrow.blurred() && wide.width > 4 * narrow.width &&
      kWeakShare * wide.power > narrow.power) {
    return std::nullopt;
  }
  return std::abs(above) + std::abs(mismatch) / 4;
}

/// A frame answers for the hop of samples around its centre.
std::int64_t Tracker::share_begin(const Sighting& sighting) const {
  return sighting.frame_start + (design_.bins - design_.hop) / 2;
}

bool Tracker::near_threshold(const Sighting& sighting) const {
  return sighting.snr < 4 * design_.rules.threshold;
}

bool Tracker::same_line(double bin, double other) const {
  return std::abs(std::remainder(bin - other, design_.bins)) <= design_.grid.reach;
}

void Tracker::note_flicker(Track& track, const Sighting& sighting) const {
  if (track.flickers) {
    // A strong, sharp signal has taken over the line.
    track.flickers = near_threshold(sighting) || track.sharpness < kMostSharpness;
  } else if (sighting.on_line && (near_threshold(sighting) || sighting.blurred())) {
    track.home = sighting.bin;
    track.flickers = std::any_of(lapses_.begin(), lapses_.end(), [&](const Lapse& lapse) {
      return same_line(lapse.bin, sighting.bin);
    });
  }
}

void Tracker::measure(Track& track, const Sighting& sighting) const {
  const double time = frames_between(track.born, sighting.frame_start + design_.bins / 2);
  track.line.add(time, sighting.bin, sighting.rate, sighting.snr / square(sighting.width));
  track.sharpness = std::clamp(track.sharpness + (sighting.blurred() ? -1 : 1), -4, kMostSharpness);
  if (!sighting.blurred()) track.sharp_rate = sighting.rate;
  track.snr = std::max(track.snr, sighting.snr);
  track.power = std::max(track.power, sighting.power);
}

void Tracker::open(const Sighting& sighting) {
  Track& track = tracks_.emplace_back();
  track.anchor = sighting;
  track.born = track.begin = share_begin(sighting);
  track.end = track.begin + design_.hop;
  track.seen = sighting.frame_start;
  note_flicker(track, sighting);
  measure(track, sighting);
}

void Tracker::extend(Track& track, Sighting sighting) {
  const Sighting anchor = track.anchor;
  track.seen = sighting.frame_start;
  const bool weak = sighting.power < kWeakShare * anchor.power;
  if (weak && sighting.width > 2 * anchor.width) return;

  note_flicker(track, sighting);
  if (track.flickers) {
    sighting.bin = anchor.bin + std::remainder(sighting.bin - anchor.bin, design_.bins);
  } else {
    sighting.bin = anchor.bin + departure(anchor, sighting) +
                   anchor.rate * frames_between(anchor.frame_start, sighting.frame_start);
  }
  track.anchor = sighting;
  if (weak) return;  // It counts from the next frame on, if the signal has only faded.

  const std::int64_t begin = share_begin(sighting);

  if (track.id == 0 && begin - track.born <= design_.bins &&
      track.power < kWeakShare * sighting.power) {
    // So far only the edge of the window has touched the signal.
    track.born = track.begin = begin;
    track.line = {};
  } else if (stages_.is_due(track.end - track.begin, design_.bins) && report(track, false)) {
    track.begin = track.end;
    track.line = {};
    track.snr = track.power = 0;
  }
  track.end = begin + design_.hop;
  measure(track, sighting);
}

void Tracker::place(const Sighting& sighting) {
  matches_.clear();
  Track* best = nullptr;
  double least = 0;
  for (std::size_t i = 0; i < tracks_.size(); ++i) {
    if (i < expected_.size() && expected_[i].rules_out(sighting, design_.bins)) continue;
    Track& track = tracks_[i];
    const auto apart = track.absorbed ? std::nullopt : distance(track, sighting);
    if (!apart) continue;
    matches_.push_back(&track);
    // A sharp track keeps its signal even if debris has landed nearer.
    const double score = *apart + track.anchor.width / 4;
    if (best == nullptr || score < least) {
      best = &track;
      least = score;
    }
  }
  if (best == nullptr) return open(sighting);
  // Blurred tracks that share a sighting are fragments of one signal, and the oldest goes on.
  for (Track* other : matches_) {
    if (best->sharpness <= 0 && other->sharpness <= 0 && other->born < best->born &&
        other->anchor.power > kWeakShare * best->anchor.power) {
      best = other;
    }
  }
  for (Track* other : matches_) {
    if (other == best || other->id != 0 || other->sharpness > 0) continue;
    if (kWeakShare * other->power > std::max(best->power, sighting.power)) continue;
    other->absorbed = true;
    best->snr = std::max(best->snr, other->snr);
    best->power = std::max(best->power, other->power);
    if (best->id == 0 && other->power > kWeakShare * sighting.power) {
      best->begin = std::min(best->begin, other->begin);
    }
  }
  // Unless a stronger part of the same signal came first.
  if (best->seen == sighting.frame_start) return;
  extend(*best, sighting);
  if (const std::size_t index = best - tracks_.data(); index < expected_.size()) {
    expected_[index] = expected_at(*best, sighting.frame_start);
  }
}

/// False if the report is held back or dropped.
bool Tracker::report(Track& track, bool final) {
  const double middle =
      frames_between(track.born, track.begin) + frames_between(track.begin, track.end) / 2;
  const double offset_hz = offset_hz_of(design_, track.line.bin_at(middle));
  const double rate_hz_s = track.line.rate() * square(design_.bin_hz());
  if (track.id == 0 && is_ignored(search_, offset_hz, 0)) return false;
  // A real sine of full scale puts a quarter of 1 into its positive bin.
  const double power = track.power * (design_.input.format.complex ? 1 : 4);
  return stages_.report(
      track.id, track.begin,
      {.final = final,
       .sample = track.begin,
       .samples = track.end - track.begin,
       .snr_db = 10 * std::log10(track.snr),
       .sigma = sigma_for_log_tail(log_tail(track.snr, design_.input.channels)),
       .power_dbfs = 10 * std::log10(std::max(power, 1e-40)),
       .estimate = ChirpEstimate{offset_hz, offset_hz + search_.input.center_freq_hz, rate_hz_s}});
}

void Tracker::add_frame(std::int64_t frame_start, std::span<const Sighting> sightings) {
  expected_.clear();
  if (sightings.size() > 8) {
    for (const Track& track : tracks_) expected_.push_back(expected_at(track, frame_start));
  }
  for (const Sighting& sighting : sightings) place(sighting);
  std::erase_if(lapses_, [&](const Lapse& lapse) {
    return frames_between(lapse.seen, frame_start) > kFlickerPatienceFrames;
  });
  std::erase_if(tracks_, [&](Track& track) {
    if (track.absorbed) return true;
    const int patience =
        track.flickers && near_threshold(track.anchor) ? kFlickerPatienceFrames : kPatienceFrames;
    if (frames_between(track.anchor.frame_start, frame_start) < patience) return false;
    if (track.anchor.on_line) lapses_.push_back({track.anchor.bin, frame_start});
    report(track, true);
    return true;
  });
}

void Tracker::close_all() {
  for (Track& track : tracks_) report(track, true);
  tracks_.clear();
  lapses_.clear();
}

}  // namespace chirpd::dsp::chirp
