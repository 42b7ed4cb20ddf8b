#include "dsp/detectors/chirp/drift/tracker.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dsp/core/band_mask.hpp"

namespace chirpd::dsp::drift {
namespace {

/// What the two ends of a line near the threshold may err by, together.
constexpr double kEndErrorCells = 3;

}  // namespace

Tracker::Tracker(const DriftDesign& design, const Search& search, Stages& stages)
    : design_(design), search_(search), stages_(stages), index_(design.layout.cells) {}

/// Two lines are compared at both ends of the frames that they share, or where one follows on the
/// other. Over a gap the longer one is carried on along all of the other, and grows less sure.
double Tracker::distance(const Sighting& a, const Sighting& b) const {
  const bool a_longer = a.end - a.first >= b.end - b.first;
  const Sighting& longer = a_longer ? a : b;
  const Sighting& shorter = a_longer ? b : a;
  const std::int64_t gap = std::max(a.first, b.first) - std::min(a.end, b.end);
  const Sighting& compared = gap > design_.step_frames ? shorter : longer;
  // A frame that a signal fills only in part has it off the line by up to half of its sweep.
  const double reach = std::max(a.reach, b.reach) + std::min(a.reach, b.reach) / 2 +
                       design_.sweep_cells(std::abs(a.rate - b.rate)) / 2;
  double furthest = 0;
  for (const std::int64_t end : {compared.first, compared.end - 1}) {
    const std::int64_t frame = std::clamp(end, shorter.first, shorter.end - 1);
    const auto beyond =
        static_cast<double>(std::abs(frame - std::clamp(frame, longer.first, longer.end)));
    const auto at = static_cast<double>(frame);
    furthest = std::max(furthest, std::abs(design_.apart(a.cell_at(at) - b.cell_at(at))) /
                                      (reach + kEndErrorCells * beyond /
                                                   static_cast<double>(longer.end - longer.first)));
  }
  return furthest;
}

/// A chord of a curve may also have each of its ends on another of the track's lines.
double Tracker::distance(const Track& track, const Sighting& sighting) const {
  double whole = distance(course_of(track), sighting);
  double early = INFINITY;
  double late = INFINITY;
  for (const Sighting& known : track.recent) {
    const auto at = [&](std::int64_t frame) {
      if (frame < known.first - design_.step_frames || frame >= known.end + design_.step_frames)
        return double{INFINITY};
      return distance(known, {frame, frame + 1, sighting.cell_at(static_cast<double>(frame)),
                              sighting.rate, sighting.reach});
    };
    whole = std::min(whole, distance(known, sighting));
    early = std::min(early, at(sighting.first));
    late = std::min(late, at(sighting.end - 1));
  }
  return std::min(whole, std::max(early, late));
}

int Tracker::nearest_track(const Sighting& sighting, double frame, int own) {
  std::pair nearest{1.0, own};
  for (const int track :
       index_.near(sighting.cell_at(frame),
                   std::abs(sighting.rate) * design_.sum_frames + 4 * sighting.reach)) {
    if (track != own && !tracks_[track].recent.empty())
      nearest = std::min(nearest, {distance(tracks_[track], sighting), track});
  }
  return nearest.second;
}

Tracker::Sighting Tracker::course_of(const Track& track) {
  return {track.born, track.end, track.whole.bin_at(static_cast<double>(track.born)),
          track.whole.rate(), track.recent.back().reach};
}

void Tracker::file(int track, const Sighting& sighting, double frame) {
  index_.add(track, sighting.cell_at(frame),
             std::abs(sighting.rate) * design_.sum_frames + 4 * sighting.reach);
}

void Tracker::extend(Track& track, Sighting sighting, const Line& line) const {
  const auto frames = static_cast<double>(sighting.end - sighting.first);
  const double middle = static_cast<double>(sighting.first) + (frames - 1) / 2;
  if (track.recent.empty()) {
    track.born = sighting.first;
  } else {
    const double known = track.recent.back().cell_at(middle);
    sighting.start +=
        known + design_.apart(sighting.cell_at(middle) - known) - sighting.cell_at(middle);
  }
  if (track.id == 0) track.born = track.begin = std::min(track.born, sighting.first);
  if (sighting.end > track.end) {
    track.end = sighting.end;
    if (std::exchange(track.spent, false)) {
      track.fit = {};
      track.best = {};
    }
  }
  if (line.snr > track.best.snr) track.best = line;
  track.faint = 10 * std::log10(track.best.snr / 2) < design_.plan.threshold_db;
  // Two points, which weigh as all of its frames do.
  for (const double side : {-1, 1}) {
    const double frame = middle + side * std::sqrt((frames * frames - 1) / 12);
    for (chirp::LineFit* fit : {&track.fit, &track.whole})
      fit->add(frame, sighting.cell_at(frame), sighting.rate, frames * std::log1p(line.snr));
  }
  track.recent.push_back(sighting);
}

/// A frame stands for the hop in its middle.
std::int64_t Tracker::sample_of(std::int64_t frame) const {
  return origin_ + (frame > 0 ? frame * design_.hop + (design_.bins - design_.hop) / 2 : 0);
}

bool Tracker::report(Track& track, std::int64_t end, bool final) {
  const std::int64_t sample = sample_of(track.begin);
  const std::int64_t samples = sample_of(end) - sample;
  const double middle = static_cast<double>(2 * (sample - origin_) + samples - design_.bins) / 2;
  const double offset_hz = design_.offset_hz(track.fit.bin_at(middle / design_.hop));
  if (track.id == 0 && is_ignored(search_, offset_hz, 0)) return false;
  return stages_.report(
      track.id, sample_of(track.born),
      {.final = final,
       .sample = sample,
       .samples = samples,
       .snr_db = 10 * std::log10(track.best.snr),
       .sigma = track.best.sigma,
       .power_dbfs = 10 * std::log10(std::max(track.best.power, 1e-40)),
       .estimate = ChirpEstimate{offset_hz, offset_hz + search_.input.center_freq_hz,
                                 design_.rate_hz_s(track.fit.rate())}});
}

void Tracker::add_block(std::span<const Line> lines, std::int64_t first_frame,
                        std::int64_t origin) {
  origin_ = origin;
  const double middle = static_cast<double>(first_frame) + design_.sum_frames / 2.0;
  index_.clear(tracks_.size() + lines.size());
  for (std::size_t track = 0; track < tracks_.size(); ++track) {
    for (const Sighting& sighting : tracks_[track].recent)
      file(static_cast<int>(track), sighting, middle);
    file(static_cast<int>(track), course_of(tracks_[track]), middle);
  }
  // In order of time, so that the chords of a curve join one after another.
  std::vector<Line> ordered(lines.begin(), lines.end());
  std::ranges::stable_sort(ordered, {}, [](const Line& line) { return line.footprint.first; });
  const int known = static_cast<int>(tracks_.size());
  for (const Line& line : ordered) {
    const Footprint& print = line.footprint;
    const Sighting sighting{first_frame + print.first, first_frame + print.end,
                            print.start + print.rate * print.first, print.rate, 1.0 * print.reach};
    const int chosen = nearest_track(sighting, middle, static_cast<int>(tracks_.size()));
    if (chosen == std::ssize(tracks_)) tracks_.emplace_back();
    extend(tracks_[chosen], sighting, line);
    file(chosen, sighting, middle);
  }
  // A chord may have come before those that it lies between.
  for (int own = known; own < std::ssize(tracks_); ++own) {
    Track& lone = tracks_[own];
    const int chosen = lone.recent.size() == 1 ? nearest_track(lone.recent[0], middle, own) : own;
    if (chosen == own) continue;
    extend(tracks_[chosen], lone.recent[0], lone.best);
    lone.recent.clear();
  }

  const std::int64_t next_block = first_frame + design_.step_frames;
  for (Track& track : tracks_) {
    if (track.recent.empty()) continue;
    if (next_block >=
        track.end + (track.faint ? design_.patience_frames : design_.sum_frames / 2)) {
      report(track, track.end, true);
      track.recent.clear();
      continue;
    }
    std::erase_if(track.recent, [&](const Sighting& old) {
      return old.end <= std::min(next_block, track.end - design_.step_frames);
    });
    // The tip of a signal says little about its rate. The last frame is left for the last report.
    if (2 * (track.end - track.born) >= design_.sum_frames && !track.spent &&
        stages_.is_due(sample_of(track.end - 1) - sample_of(track.begin), design_.hop) &&
        report(track, track.end - 1, false)) {
      track.begin = track.end - 1;
      track.spent = true;
    }
  }
  std::erase_if(tracks_, [](const Track& track) { return track.recent.empty(); });
}

void Tracker::close_all() {
  for (Track& track : tracks_) report(track, track.end, true);
  tracks_.clear();
}

}  // namespace chirpd::dsp::drift
