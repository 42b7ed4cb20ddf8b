#include "dsp/stages/groups/objects.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

namespace chirpd::dsp {
namespace {

/// Tracks coast through a gap of this long, or of this many frames.
constexpr double kLongestGapS = 1;
constexpr double kLongestGapFrames = 8;
/// Even where noise gives none, sidelobes and reflections do.
constexpr double kFewestStraysPerFrame = 0.1;

double width_of(const std::optional<TargetGate>& gate) {
  return gate ? gate->max - gate->min : INFINITY;
}

}  // namespace

std::string describe_objects(const Search& search, const Plan& plan) {
  const ObjectModel model(plan.radar.value(), search.reporting.object_gap_m);
  return fmt::format("{}, parted by {:.3g} m or {:.3g} m/s; up to {}, from {} points a frame",
                     model.axes == 1   ? "in range alone"
                     : model.axes == 2 ? "on the ground"
                                       : "in space",
                     model.gap_m, model.gap_m_s, kMaxObjects, kMaxObjectPoints);
}

ObjectGrouper::ObjectGrouper(const Search& search, const Plan& plan)
    : plan_(plan),
      least_gap_m_(search.reporting.object_gap_m),
      ranges_m_(width_of(std::get<RangeDopplerSearch>(search.detector).ranges_m)),
      velocities_m_s_(width_of(std::get<RangeDopplerSearch>(search.detector).velocities_m_s)),
      model_(plan.radar.value(), least_gap_m_) {}

void ObjectGrouper::pass(Findings& findings, const Progress& progress) {
  if (progress.frame) {
    const RadarFrame& frame = *progress.frame;
    const auto lost = static_cast<double>(frame.number - last_frame_.value_or(frame.number) - 1);
    if (lost < 0 || lost > std::max(kLongestGapFrames, kLongestGapS / model_.radar.frame_period_s))
      end_all(findings);
    last_frame_ = frame.number;
    model_ = ObjectModel(plan_.radar.value(), least_gap_m_);
    gather(findings);
    follow_tracks(frame);
    start_tracks(frame);
    merge_and_split();
    report(findings);
  }
  if (progress.at_break && !progress.goes_on) end_all(findings);
}

void ObjectGrouper::gather(const Findings& findings) {
  points_.clear();
  for (const Finding& finding : findings) {
    if (const auto* found = std::get_if<Detection>(&finding))
      points_.push_back(model_.point_of(*found));
  }
  if (points_.size() <= kMaxObjectPoints) return;
  std::ranges::sort(points_, std::greater(), &RadarPoint::snr_db);
  points_.resize(kMaxObjectPoints);
  std::ranges::sort(points_, {}, &RadarPoint::track);
}

/// They are taken to be even in range, in velocity, and over two radians of each angle.
double ObjectGrouper::false_density(const RadarPoint& point) const {
  const double per_frame = std::max(strays_per_frame_, kFewestStraysPerFrame);
  double volume = std::min(ranges_m_ + 2 * model_.gap_m, model_.far_m) *
                  std::min(velocities_m_s_ + 2 * model_.gap_m_s, model_.span_m_s);
  for (int i = 1; i < model_.axes; ++i) volume *= 2 * std::max(point.range_m, model_.gap_m);
  return per_frame / volume;
}

std::span<const RadarPoint> ObjectGrouper::points_of(std::span<const Claim> claims) {
  own_.clear();
  for (const Claim& claim : claims) own_.push_back(points_[claim.point]);
  return own_;
}

void ObjectGrouper::follow_tracks(const RadarFrame& frame) {
  const double per_m = 1 / model_.far_m;
  index_.clear(tracks_.size());
  for (int t = 0; t < std::ssize(tracks_); ++t) {
    tracks_[t].predict(frame, model_);
    index_.add(t, per_m * tracks_[t].range_m(), per_m * tracks_[t].gate_reach_m());
  }
  claims_.clear();
  unclaimed_.clear();
  for (int p = 0; p < std::ssize(points_); ++p) {
    const RadarPoint& point = points_[p];
    const double reach_m = std::sqrt(kObjectGate * point.variance[0]);
    Claim claim{.owner = -1, .point = p};
    const double chance = false_density(point);
    double best = chance;
    for (const int t : index_.near(per_m * point.range_m, per_m * reach_m)) {
      const double density = tracks_[t].density_at(point, model_);
      if (density * tracks_[t].points_per_frame() <= best) continue;
      best = density * tracks_[t].points_per_frame();
      claim = {t, p, density / chance};
    }
    (claim.owner < 0 ? unclaimed_ : claims_).push_back(claim);
  }
  std::ranges::sort(claims_, {}, [](const Claim& c) { return std::pair(c.owner, c.point); });
  for (int t = 0; t < std::ssize(tracks_); ++t) {
    const std::span<const Claim> own = std::ranges::equal_range(claims_, t, {}, &Claim::owner);
    double odds = 0;
    for (const Claim& claim : own) odds += claim.odds;
    tracks_[t].update(points_of(own), odds, model_);
  }
}

bool ObjectGrouper::are_neighbours(const RadarPoint& a, const RadarPoint& b) const {
  // What crosses has another velocity along each line of sight.
  const Vector3 turn = a.sight - b.sight;
  if (square(model_.folded(a.velocity_m_s - b.velocity_m_s)) >
      square(model_.gap_m_s) + dot(turn, turn) * model_.cross_variance) {
    return false;
  }
  const Vector3 offset = axes_of(a.sight) * (b.place - a.place);
  double distance = 0;
  for (int i = 0; i < model_.axes; ++i)
    distance += square(offset[i]) / (square(model_.gap_m) + a.variance[i] + b.variance[i]);
  return distance < 1;
}

/// Single linkage, by union and find. A cluster's root is its first point.
void ObjectGrouper::start_tracks(const RadarFrame& frame) {
  const auto root_of = [&](int i) {
    while (unclaimed_[i].owner != i)
      i = unclaimed_[i].owner = unclaimed_[unclaimed_[i].owner].owner;
    return i;
  };
  const double per_m = 1 / model_.far_m;
  index_.clear(unclaimed_.size());
  for (int i = 0; i < std::ssize(unclaimed_); ++i) {
    const RadarPoint& point = points_[unclaimed_[i].point];
    unclaimed_[i].owner = i;
    for (const int j : index_.near(per_m * point.range_m, per_m * model_.gap_m)) {
      const auto [first, second] = std::minmax({root_of(i), root_of(j)});
      if (first != second && are_neighbours(point, points_[unclaimed_[j].point]))
        unclaimed_[second].owner = first;
    }
    index_.add(i, per_m * point.range_m, per_m * std::sqrt(2 * point.variance[0]));
  }
  for (int i = 0; i < std::ssize(unclaimed_); ++i) unclaimed_[i].owner = root_of(i);
  std::ranges::sort(unclaimed_, {}, [](const Claim& c) { return std::pair(c.owner, c.point); });
  for (std::span<const Claim> rest = unclaimed_; !rest.empty();) {
    const std::size_t size =
        std::ranges::equal_range(rest, rest[0].owner, {}, &Claim::owner).size();
    tracks_.emplace_back(points_of(rest.first(size)), frame, model_);
    rest = rest.subspan(size);
  }
}

void ObjectGrouper::merge_and_split() {
  std::ranges::sort(tracks_,
                    [](const ObjectTrack& a, const ObjectTrack& b) { return a.outranks(b); });
  double strays = 0;
  for (const ObjectTrack& track : tracks_) strays += track.chance_of_stray();
  strays_per_frame_ = std::max(strays, (strays_per_frame_ + strays) / 2);
  if (tracks_.size() > kMaxObjects) tracks_.erase(tracks_.begin() + kMaxObjects, tracks_.end());
  const double per_m = 1 / model_.far_m;
  index_.clear(tracks_.size());
  for (int t = 0; t < std::ssize(tracks_); ++t) {
    ObjectTrack& track = tracks_[t];
    if (!track.is_likely()) continue;
    int whole = t;
    for (const int greater :
         index_.near(per_m * track.range_m(), per_m * track.body_reach_m(model_))) {
      const auto contact = tracks_[greater].contact_with(track, model_);
      if (contact == ObjectTrack::Contact::doubtful && !track.lingers(model_)) track.hold();
      if (contact == ObjectTrack::Contact::touching &&
          (!track.is_confirmed() || track.lingers(model_))) {
        tracks_[greater].absorb(track, model_);
        whole = greater;
        break;
      }
    }
    index_.add(whole, per_m * tracks_[whole].range_m(),
               per_m * tracks_[whole].body_reach_m(model_));
  }
  const std::size_t before = tracks_.size();
  for (std::size_t t = 0; t < before && tracks_.size() < kMaxObjects; ++t) {
    if (auto part = tracks_[t].split(model_)) tracks_.push_back(std::move(*part));
  }
}

void ObjectGrouper::report(Findings& out) {
  for (ObjectTrack& track : tracks_) {
    track.judge();
    if (track.is_confirmed()) out.emplace_back(track.report(model_));
  }
  std::erase_if(tracks_, std::mem_fn(&ObjectTrack::has_ended));
}

void ObjectGrouper::end_all(Findings& out) {
  for (ObjectTrack& track : tracks_) {
    if (track.is_confirmed()) out.emplace_back(track.last_report(model_));
  }
  tracks_.clear();
}

}  // namespace chirpd::dsp
