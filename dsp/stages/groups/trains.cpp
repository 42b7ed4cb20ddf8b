#include "dsp/stages/groups/trains.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "dsp/detectors/kind.hpp"

namespace chirpd::dsp {
namespace {

constexpr std::size_t kPoolPulses = 1024;
constexpr std::size_t kMostEmitters = 256;
/// A small pool is searched for each pulse, and a larger one for each so many.
constexpr std::size_t kSmallPool = 128;
constexpr std::uint64_t kSearchEvery = 13;
/// So many like pulses without a stagger are tried as a jittered train.
constexpr std::size_t kJitterPulses = 80;
/// Pulses missing in a row that end a train.
constexpr int kMostMissing = 12;

}  // namespace

TrainGrouper::TrainGrouper(const Search& search, const Plan& plan)
    : Grouper(search, plan),
      sample_rate_hz_(search.input.sample_rate_hz),
      bin_hz_(plan.resolution_hz),
      // A chirp starts on the grid of its frames.
      least_error_(std::holds_alternative<ChirpSearch>(search.detector)
                       ? 1.1 * static_cast<double>(plan.hop_samples)
                       : 3) {}

double TrainGrouper::Emitter::period() const {
  return std::accumulate(intervals.begin(), intervals.end(), 0.0) /
         static_cast<double>(intervals.size());
}

double TrainGrouper::Emitter::deadline() const {
  return mean.time + mean.width + (kMostMissing + static_cast<double>(intervals.size())) * period();
}

/// A pulse's frequency is known to about 1 / width, and a sweep's or a faint one's less well.
bool TrainGrouper::are_alike(const Pulse& a, const Pulse& b) const {
  const double narrower = std::min(a.width, b.width);
  return std::abs(a.width - b.width) <= 0.5 * narrower + least_error_ &&
         (std::abs(a.offset_hz - b.offset_hz) - 2 * bin_hz_ - 0.005 * sample_rate_hz_) * narrower <=
             sample_rate_hz_;
}

TrainGrouper::Match TrainGrouper::match(const Emitter& emitter, const Pulse& pulse) const {
  if (!are_alike(emitter.mean, pulse)) return {};
  double expected = emitter.mean.time;
  const auto size = static_cast<int>(emitter.intervals.size());
  for (int steps = 1; steps <= kMostMissing + size; ++steps) {
    const double interval = emitter.intervals[(emitter.next + steps - 1) % size];
    expected += interval;
    const double tolerance = std::min(emitter.tolerance * std::sqrt(steps), 0.45 * interval);
    const double error = pulse.time - expected;
    if (error > tolerance) continue;
    if (error < -tolerance) break;
    return {std::log(tolerance * steps) + 4 * std::pow(error / tolerance, 2), steps, error};
  }
  return {};
}

void TrainGrouper::take(Emitter& emitter, const Pulse& pulse, const Match& match) const {
  if (match.steps == 1) {
    constexpr double kMemory = 1000;
    double& weight = emitter.weights[emitter.next];
    weight = std::min(weight + 1, kMemory);
    emitter.intervals[emitter.next] += match.error / weight;
    emitter.squares += match.error * match.error;
    // The gate closes in on what the emitter really does, or opens for it.
    if (++emitter.errors >= 16) {
      emitter.tolerance = std::max({4.5 * std::sqrt(emitter.squares / emitter.errors), least_error_,
                                    emitter.mean.width / 10});
    }
  }
  emitter.next = (emitter.next + match.steps) % emitter.intervals.size();
  const double share = 1 / static_cast<double>(++emitter.count);
  Pulse& mean = emitter.mean;
  mean = {pulse.time, std::lerp(mean.width, pulse.width, share),
          std::lerp(mean.offset_hz, pulse.offset_hz, share),
          std::lerp(mean.snr_db, pulse.snr_db, share)};
}

/// Makes a train of the pool's pulse at `last` and those before it, if they have a pattern.
bool TrainGrouper::search_from(std::size_t last, bool at_break) {
  if (emitters_.size() == kMostEmitters) return false;
  alike_.clear();
  times_.clear();
  for (std::size_t i = 0; i < pool_.size(); ++i) {
    if (!are_alike(pool_[i], pool_[last])) continue;
    alike_.push_back(i);
    if (i <= last) times_.push_back(pool_[i].time);
  }
  const double error = std::max(least_error_, pool_[last].width / 10);
  const auto pattern = find_pattern(times_, error, at_break || times_.size() >= kJitterPulses);
  if (!pattern) return false;

  Pulse& first = pool_[alike_[pattern->first]];
  Emitter& emitter =
      emitters_.emplace_back(Emitter{.first = first,
                                     .mean = first,
                                     .intervals = pattern->intervals,
                                     .weights = std::vector(pattern->intervals.size(), 4.0),
                                     .tolerance = pattern->tolerance,
                                     .reported_to = first.time});
  first.track = 0;
  for (const std::size_t i : std::span(alike_).subspan(pattern->first + 1)) {
    if (const Match found = match(emitter, pool_[i]); found.steps > 0) {
      take(emitter, pool_[i], found);
      pool_[i].track = 0;
    }
  }
  std::erase_if(pool_, [](const Pulse& pulse) { return pulse.track == 0; });
  return true;
}

void TrainGrouper::add(const Detection& detection) {
  if (!origin_) origin_ = detection.sample;
  const double offset_hz = field_value(detection.estimate, "offset_hz").value_or(0);
  center_freq_hz_ = field_value(detection.estimate, "freq_hz").value_or(0) - offset_hz;
  const Pulse pulse{static_cast<double>(detection.sample - *origin_),
                    static_cast<double>(detection.samples), offset_hz, detection.snr_db,
                    detection.track};
  Emitter* owner = nullptr;
  Match best;
  for (Emitter& emitter : emitters_) {
    const Match found = match(emitter, pulse);
    if (found.steps == 0 || (owner != nullptr && found.cost >= best.cost)) continue;
    owner = &emitter;
    best = found;
  }
  if (owner != nullptr) return take(*owner, pulse, best);

  if (pool_.size() == kPoolPulses) pool_.pop_front();
  const auto place =
      pool_.insert(std::ranges::upper_bound(pool_, pulse.time, {}, &Pulse::time), pulse);
  if (++pooled_ % kSearchEvery == 0 || pool_.size() <= kSmallPool)
    search_from(place - pool_.begin(), false);
}

Group TrainGrouper::group_of(const Emitter& emitter, bool final) const {
  const Pulse& mean = emitter.mean;
  Train train{
      .count = emitter.count,
      .intervals_s = emitter.intervals,
      .period_s = emitter.period() / sample_rate_hz_,
      .jitter_s = std::sqrt(emitter.squares / std::max(emitter.errors, 1.0)) / sample_rate_hz_,
      .width_s = mean.width / sample_rate_hz_,
      .offset_hz = mean.offset_hz,
      .freq_hz = center_freq_hz_ + mean.offset_hz,
      .snr_db = mean.snr_db};
  for (double& interval : train.intervals_s) interval /= sample_rate_hz_;
  return {emitter.first.track, final, origin_.value_or(0) + std::llround(emitter.first.time),
          std::llround(mean.time + mean.width - emitter.first.time), std::move(train)};
}

void TrainGrouper::report(bool at_break, Findings& out) {
  for (std::size_t back = 1; at_break && back <= std::min(pool_.size(), kSmallPool);) {
    if (!search_from(pool_.size() - back, true)) ++back;
  }
  std::erase_if(emitters_, [&](Emitter& emitter) {
    const bool final =
        at_break || is_past(static_cast<double>(origin_.value_or(0)) + emitter.deadline());
    if (final || is_due(emitter.mean.time - emitter.reported_to)) {
      out.emplace_back(group_of(emitter, final));
      emitter.reported_to = emitter.mean.time;
    }
    return final;
  });
  if (!at_break) return;
  pool_.clear();
  origin_.reset();
}

}  // namespace chirpd::dsp
