#include "dsp/detectors/chirp/drift/tracker.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dsp/core/band_mask.hpp"

namespace chirpd::dsp::drift {
namespace {

/// A line's frequency errs by this share of its width.
constexpr double kWidthError = 0.4;
/// Of the variance that follows for its rate, what is left if the signal is straight.
constexpr double kStraightShare = 0.15;
/// Of a signal that no track foresees, as LineFilter::cost.
constexpr double kNewCost = 10;
/// Those of four blocks that do not overlap.
constexpr int kUsualLines = 16;
/// The longest wait for a lasting carrier, over that for any faint line.
constexpr int kLastingPatience = 8;

}  // namespace

Tracker::Tracker(const DriftDesign& design, const Search& search, Stages& stages)
    : design_(design), search_(search), stages_(stages), index_(design.layout.cells) {}

std::pair<double, double> Tracker::arc_of(const Sighting& sighting) const {
  const LineFilter there =
      sighting.middle.at(static_cast<double>(first_frame_) + design_.sum_frames / 2.0, 0, 0);
  return {there.position, std::abs(there.rate) * design_.sum_frames +
                              std::sqrt(2 * kNewCost * there.position_variance)};
}

void Tracker::file(int track, const Sighting& sighting) {
  const auto [middle, reach] = arc_of(sighting);
  index_.add(track, middle, reach);
}

/// Blocks overlap, so two lines of one signal are not independent, but run through the same cells.
/// They are compared in the frames that they share, and their rates need only agree as well as
/// those can tell, which lets the chords of a curve meet. Across a gap only a straight line is
/// followed: the longer one is carried on to the other, and the gap counts against it.
double Tracker::cost(const Sighting& known, const Sighting& seen) const {
  const auto [shorter, longer] = std::minmax(
      known, seen, [](const auto& a, const auto& b) { return a.end - a.first < b.end - b.first; });
  const double first = std::max(known.first, seen.first);
  const double shared = std::min(known.end, seen.end) - first;
  const bool gap = -shared > design_.step_frames;
  const auto at_meeting = [&](LineFilter line) {
    line.rate_variance *= gap ? kStraightShare : 1;
    return line.at(std::clamp(first + (shared - 1) / 2, shorter.first, shorter.end - 1), 0, 0);
  };
  LineFilter there = at_meeting(longer.middle);
  if (gap && longer.fleeting) {  // Its rate is so vague that it could reach any other blip.
    there.position_variance = longer.middle.position_variance;
    there.covariance = 0;
  }
  const LineFilter here = at_meeting(shorter.middle);
  const double variance = shorter.middle.position_variance;
  const double rate_variance =
      gap ? here.rate_variance : 12 * variance / square(std::max(shared, 1.0));
  return there.cost({design_.apart(here.position - there.position), here.rate - there.rate,
                     here.position_variance, rate_variance},
                    std::sqrt(variance * rate_variance)) +
         (gap ? -shared / (longer.end - longer.first) : 0);
}

/// Two tones side by side in one block are two signals. A modulated signal looks wide in some
/// blocks, and nothing else goes on as a wide line.
bool Tracker::may_join(const Track& track, const Line& line, const Sighting& seen) const {
  const auto is_beside = [&](const Sighting& known) {
    const double shared = std::min(known.end, seen.end) - std::max(known.first, seen.first);
    const double whole = std::max(known.end, seen.end) - std::min(known.first, seen.first);
    return known.tone_in == seen.tone_in && 4 * shared > 3 * whole;
  };
  if (seen.tone_in) return std::ranges::none_of(track.recent, is_beside);
  const Line& best = track.best;
  return line.shape != Shape::wide ||
         (best.width > design_.lobe_cells && !best.fleeting && !line.fleeting &&
          std::abs(std::log10(line.power / best.power)) < 1);
}

int Tracker::join(const Line& line, Sighting& sighting) {
  double least = kNewCost;
  auto chosen = static_cast<int>(tracks_.size());
  double foreseen = sighting.middle.position;
  const auto [middle, reach] = arc_of(sighting);
  for (const int track : index_.near(middle, reach)) {
    if (!may_join(tracks_[track], line, sighting)) continue;
    const auto weigh = [&](const Sighting& known) {
      const double own = cost(known, sighting);
      if (!(own < least)) return;
      least = own;
      chosen = track;
      foreseen = known.middle.at(sighting.middle.time, 0, 0).position;
    };
    std::ranges::for_each(tracks_[track].recent, weigh);
    const std::optional<Sighting>& course = tracks_[track].course;
    if (course && sighting.first > course->end) weigh(*course);
  }
  sighting.middle.position = foreseen + design_.apart(sighting.middle.position - foreseen);
  return chosen;
}

/// Within 3 dB of the threshold.
bool Tracker::is_faint(double snr) const {
  return 10 * std::log10(snr / 2) < design_.plan.threshold_db;
}

/// One block's rate is too vague to bridge a long gap, but that of the whole track is not.
void Tracker::set_course(Track& track) const {
  const auto frames = static_cast<double>(track.end - track.born);
  track.course.reset();
  if (frames < 2 * design_.sum_frames || !is_faint(track.usual_snr)) return;
  const double middle = static_cast<double>(track.born + track.end - 1) / 2;
  const double variance = track.recent.back().middle.position_variance;
  track.course = Sighting{{.time = middle,
                           .position = track.whole.bin_at(middle),
                           .rate = track.whole.rate(),
                           .position_variance = variance,
                           .rate_variance = 12 * variance / square(frames)},
                          static_cast<double>(track.born),
                          static_cast<double>(track.end),
                          false,
                          std::nullopt};
}

/// The frames that it waits once its end has left the blocks. A course holds for a few times its
/// own length.
std::int64_t Tracker::patience_of(const Track& track) const {
  const std::int64_t faint = design_.patience_frames;
  if (track.course)
    return std::clamp(4 * (track.end - track.born), faint, kLastingPatience * faint);
  const Line& best = track.best;
  const double hidden = track.noise > best.noise ? best.noise / track.noise : 1;
  return is_faint(best.snr * hidden) ? faint : design_.sum_frames / 2;
}

void Tracker::add_line(const Line& line, bool may_begin) {
  const Footprint& print = line.footprint;
  const std::int64_t first = first_frame_ + print.first;
  const std::int64_t end = first_frame_ + print.end;
  const double frames = print.end - print.first;
  // A frame that a signal fills only in part has it off the line by up to half of its sweep.
  const double variance =
      square(kWidthError * line.width) + square(design_.sweep_cells(print.rate) / (2 * frames));
  Sighting sighting{{.time = static_cast<double>(first + end - 1) / 2,
                     .position = print.start + print.rate * (print.first + print.end - 1) / 2,
                     .rate = print.rate,
                     .position_variance = variance,
                     .rate_variance = 12 * variance / square(frames)},
                    static_cast<double>(first),
                    static_cast<double>(end),
                    line.fleeting,
                    line.shape == Shape::tone ? std::optional(first_frame_) : std::nullopt};
  const int chosen = join(line, sighting);
  if (chosen == std::ssize(tracks_)) {
    if (line.shape == Shape::wide || !may_begin) return;
    tracks_.emplace_back().born = first;
  }
  file(chosen, sighting);

  Track& track = tracks_[chosen];
  if (track.id == 0) track.born = track.begin = std::min(track.born, first);
  // Only a track that goes on needs more than one report. Its tip says little about its rate.
  if (end > track.end && 2 * (track.end - track.born) >= design_.sum_frames &&
      stages_.is_due(sample_of(track.end) - sample_of(track.begin), design_.hop) &&
      report(track, false)) {
    track.begin = track.end;
    track.fit = {};
    track.best = {};
  }
  track.end = std::max(track.end, end);
  if (line.snr > track.best.snr) track.best = line;
  track.noise = 0;
  track.recent.push_back(sighting);
  // Two points, which weigh as all of its frames do.
  for (const double side : {-1, 1}) {
    const double frame = sighting.middle.time + side * std::sqrt((frames * frames - 1) / 12);
    for (chirp::LineFit* fit : {&track.fit, &track.whole}) {
      fit->add(frame, sighting.middle.at(frame, 0, 0).position, print.rate,
               frames * std::log1p(line.snr));
    }
  }
  track.usual_lines = std::min(track.usual_lines + 1, kUsualLines);
  track.usual_snr += (line.snr - track.usual_snr) / track.usual_lines;
  set_course(track);
}

/// A track is sought along its own course, where a far lower threshold will do. Not in the frames
/// that it was found in, whose noise has helped it.
void Tracker::seek_missed(BlockSearch& search) {
  std::vector<Line> foreseen;
  std::vector<std::size_t> missed;
  for (std::size_t i = 0; i < tracks_.size(); ++i) {
    const Track& track = tracks_[i];
    if (track.end > first_frame_ || track.best.fleeting) continue;
    // A strong track may have curved, and only a long one can have.
    const bool straight = track.course || track.end - track.born < 2 * design_.sum_frames;
    const auto first = static_cast<double>(first_frame_);
    const LineFilter& last = track.recent.back().middle;
    Footprint& next = foreseen.emplace_back(track.best).footprint;
    next.start = straight ? track.whole.bin_at(first) : last.at(first, 0, 0).position;
    next.rate = straight ? track.whole.rate() : last.rate;
    missed.push_back(i);
  }
  const std::vector<Line> found = search.seek(foreseen);
  for (std::size_t i = 0; i < found.size(); ++i) {
    tracks_[missed[i]].noise = std::max(tracks_[missed[i]].noise, found[i].noise);
    if (found[i].snr > 0 && !found[i].fleeting) add_line(found[i], false);
  }
}

/// A frame stands for the hop in its middle.
std::int64_t Tracker::sample_of(std::int64_t frame) const {
  return origin_ + (frame > 0 ? frame * design_.hop + (design_.bins - design_.hop) / 2 : 0);
}

bool Tracker::report(Track& track, bool final) {
  const std::int64_t sample = sample_of(track.begin);
  const std::int64_t samples = sample_of(track.end) - sample;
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

void Tracker::add_block(std::span<const Line> lines, BlockSearch* search, std::int64_t first_frame,
                        std::int64_t origin) {
  origin_ = origin;
  first_frame_ = first_frame;
  index_.clear(tracks_.size() + lines.size());
  for (std::size_t track = 0; track < tracks_.size(); ++track) {
    for (const Sighting& known : tracks_[track].recent) file(static_cast<int>(track), known);
    if (const auto& course = tracks_[track].course) file(static_cast<int>(track), *course);
  }
  // In order of time, so that the chords of a curve join one after another.
  std::vector<Line> ordered(lines.begin(), lines.end());
  std::ranges::stable_sort(ordered, {}, [](const Line& line) { return line.footprint.first; });
  for (const Line& line : ordered) add_line(line, true);
  if (search != nullptr) seek_missed(*search);

  const std::int64_t next_block = first_frame + design_.step_frames;
  for (Track& track : tracks_) {
    if (next_block >= track.end + patience_of(track)) {
      report(track, true);
      track.recent.clear();
    }
    const auto oldest = static_cast<double>(std::min(next_block, track.end - design_.step_frames));
    std::erase_if(track.recent, [&](const Sighting& old) { return old.end <= oldest; });
  }
  std::erase_if(tracks_, [](const Track& track) { return track.recent.empty(); });
}

void Tracker::close_all() {
  for (Track& track : tracks_) report(track, true);
  tracks_.clear();
}

}  // namespace chirpd::dsp::drift
