#include "dsp/detectors/pulse/floor_tracker.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dsp/detectors/pulse/keyed_floor.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr double kLongSlices = 256;
constexpr double kShortSlices = 24;
constexpr float kAgreement = 4;  ///< Standard deviations.
/// Up to so many slices are high together if their deviations add up to this many of the sum's.
constexpr int kSuspectSlices = 4;
constexpr float kSuspectDeviations = 3.3F;
constexpr float kNoiseFreeFloor = 1e-9F;

}  // namespace

void FloorTracker::Average::add(float value, double weight, double most) {
  samples = std::min(samples + weight, most);
  power += static_cast<float>(weight / samples) * (value - power);
}

FloorTracker::FloorTracker(const PulseDesign& design)
    : design_(design), step_power_(step_power(design.input.format)), kept_(design.warm_slices + 1) {
  tiles_.reserve(design.slice_tiles);
  slices_.reserve(8 * kept_.size());
}

void FloorTracker::add_tile(const TileNoise& tile) {
  flushing_ = false;
  if (design_.slice_tiles == 1) return add_slice(tile);
  tiles_.push_back(tile);
  if (std::ssize(tiles_) == design_.slice_tiles) close_slice();
}

void FloorTracker::add_gaussian(float power, float samples) {
  const TileNoise tile = gaussian_noise(power, samples);
  add_tile(tile);
  if (design_.slice_tiles == 1) keep(slices_.size() - 1);
}

void FloorTracker::add(const TileNoise& tile, const TileSurvey& survey, float passed, bool last) {
  // Under half a step, a converter's steps come one at a time, each like a pulse. Rounding is no
  // noise either.
  const float least = passed * std::max({step_power_ / 4, survey.power * 1e-12F, 1e-35F});
  const bool heard = tile.samples > 0 && tile.power >= least;
  const bool steady = heard && tile.steady() && tile.power > 4 * least;
  if (heard) noisy_tiles_ += steady ? -1 : 1;
  // Silence amid noise is a loss of samples. Amid steady signals it is the floor, and so are the
  // silent parts of a tile. The zeros past a stream's end say nothing.
  const bool silent = tile.samples == 0 || (steady && survey.live < kTileSegments);
  silent_floor_ = std::max(least, kNoiseFreeFloor);
  if (silent && silence_is_floor() && survey.nonfinite == 0 && !last) {
    add_gaussian(silent_floor_, kTile);
  } else if (tile.samples > 0 && !heard) {
    add_gaussian(least, tile.samples);
  } else {
    add_tile(tile);
  }
}

void FloorTracker::flush() {
  close_slice();
  flushing_ = true;
}

void FloorTracker::close_slice() {
  if (tiles_.empty()) return;
  const TileNoise slice = quiet_noise(tiles_, scratch_).noise;
  add_slice(slice);
  keep(slices_.size() - 1);
  tiles_.clear();
}

void FloorTracker::add_slice(const TileNoise& slice) {
  if (slices_.size() == slices_.capacity()) {
    slices_.erase(slices_.begin(), slices_.begin() + static_cast<std::ptrdiff_t>(next_));
    erased_ += std::exchange(next_, 0);
  }
  slices_.push_back(&slice);
  drift_.add(slice);
}

void FloorTracker::keep(std::size_t index) {
  TileNoise& place = kept_[(erased_ + index) % kept_.size()];
  if (slices_[index] != &place) slices_[index] = &(place = *slices_[index]);
}

void FloorTracker::keep() {
  for (std::size_t index = next_; index < slices_.size(); ++index) keep(index);
}

FloorTracker::Slices FloorTracker::waiting(std::size_t most) const {
  return Slices(slices_).subspan(next_, std::min(most, slices_.size() - next_));
}

std::span<const TileNoise> FloorTracker::copies_of(Slices slices) {
  copies_.clear();
  for (const TileNoise* slice : slices) copies_.push_back(*slice);
  return copies_;
}

float FloorTracker::deviations(const TileNoise& slice) const {
  return std::log(slice.power / long_run_.power) /
         std::sqrt(std::max(cluster_.power, 1.0F) / slice.samples);
}

/// It takes x - 1 for log(x): never less, and from 0.9 to 1 at most 6% nearer to 0.
void FloorTracker::read_signs() {
  using Four = float __attribute__((vector_size(kSuspectSlices * sizeof(float))));
  const auto ahead = waiting(kSuspectSlices);
  signs_ = {};
  if (ahead.size() < kSuspectSlices || long_run_.samples == 0) return;
  const Four powers{ahead[0]->power, ahead[1]->power, ahead[2]->power, ahead[3]->power};
  const Four samples{ahead[0]->samples, ahead[1]->samples, ahead[2]->samples, ahead[3]->samples};
  const Four excess = powers / long_run_.power - 1;
  // The squares of the deviations, and the same for the slices above the floor alone.
  const Four squares = excess * excess * (samples / std::max(cluster_.power, 1.0F));
  const Four above = excess > 0 ? squares : Four{};
  const auto near_floor = (samples > 0) & (above < 0.9F);
  // A sum over the root of its count is no more than the root of the sum of the squares.
  signs_ = {.rise = (near_floor[1] | near_floor[2] | near_floor[3]) == 0,
            .fall = !(excess[0] > -0.1F && squares[0] < 0.7F * kAgreement * kAgreement),
            .weak_pulse = !(above[0] + above[1] + above[2] + above[3] <
                            0.95F * kSuspectDeviations * kSuspectDeviations)};
}

/// Whether the next slice may hold a weak pulse, or part of one that spans several.
bool FloorTracker::suspect(const TileNoise& slice) {
  if (hot_test_age_++ % 32 == 0) hot_ = HotTest(character_);
  float sum = 0;
  int count = 0;
  for (const TileNoise* ahead : waiting(signs_.weak_pulse ? kSuspectSlices : 0)) {
    if (ahead->samples == 0 || ahead->power <= long_run_.power) break;
    const float distance = deviations(*ahead);
    if (distance <= 0) break;
    sum += std::min(distance, kAgreement);
    ++count;
    if (count > 1 && sum > kSuspectDeviations * std::sqrt(static_cast<float>(count)))
      suspects_ = std::max(suspects_, count);
  }
  const bool among_high = suspects_ > 0;
  suspects_ -= among_high ? 1 : 0;
  return among_high || (slice.samples > 0 && hot_(slice, long_run_.power));
}

bool FloorTracker::rises() const {
  const auto ahead = waiting(design_.ahead_slices + 1).subspan(1);
  int high = 0;
  for (const TileNoise* slice : ahead) {
    if (slice->samples == 0) continue;
    if (slice->power <= long_run_.power || deviations(*slice) < 1) return false;
    ++high;
  }
  // A slice that is a little high by chance does not bring a steep rise forward.
  if (high > 2 && ahead[0]->samples > 0 && ahead[2]->samples > 0 &&
      deviations(*ahead[0]) < kAgreement && deviations(*ahead[2]) > 2 * kAgreement)
    return false;
  // Where zeros or a break cut the view short, the slices before make up for it.
  return high > 0 && high + high_run_ >= design_.ahead_slices;
}

bool FloorTracker::is_train_on_floor() {
  const auto ahead = waiting(design_.ahead_slices + 1);
  // Before a break there is too little left to show the train that was just seen.
  if (flushing_ && std::ssize(ahead) <= train_slices_) return true;
  const auto keyed = keyed_floor(copies_of(ahead), scratch_);
  if (!keyed || deviations({.power = keyed->power, .samples = keyed->samples / 2}) >= kAgreement)
    return false;
  train_slices_ = static_cast<int>(ahead.size());
  return true;
}

bool FloorTracker::falls() const {
  const auto ahead = waiting(design_.ahead_slices + 1);
  // Interference that has become the floor scatters so much that its end is no sure fall.
  if (std::ssize(ahead) > design_.ahead_slices &&
      std::ranges::all_of(ahead, [&](const TileNoise* slice) {
        return slice->samples > 0 && slice->power < 0.9F * long_run_.power;
      })) {
    TileNoise after;
    for (const TileNoise* slice : ahead) pool(after, *slice);
    if (!alike(character_, after)) return true;
  }
  const auto low = [&](const TileNoise* slice) {
    return slice->samples > 0 && deviations(*slice) < -kAgreement;
  };
  if (!low(ahead.front()) || 4 * std::ranges::count_if(ahead, low) <= std::ssize(ahead))
    return false;
  // One fade of a noise-like signal does not bring its end forward.
  const auto next_low = std::ranges::find_if(ahead.subspan(1), low);
  return next_low - ahead.begin() <= 2 || !std::all_of(next_low, ahead.end(), low);
}

void FloorTracker::start_again(Slices slices) {
  QuietNoise quiet = quiet_noise(copies_of(slices), scratch_);
  if (quiet.noise.samples == 0) return;
  signs_ = {};
  long_run_ = short_run_ = {quiet.noise.power, quiet.noise.samples};
  counted_ = static_cast<std::size_t>(slices.data() - waiting(0).data()) + slices.size();
  high_run_ = suspects_ = hot_test_age_ = 0;
  take_character(quiet, step_ != Step::fall || slices.size() > kSuspectSlices);
}

/// Unless it is `sure`, it may be that of a weak pulse, and brings no new line.
void FloorTracker::take_character(QuietNoise quiet, bool sure) {
  if (character_.samples > 0 && alike(character_, quiet.noise)) return;
  if (!sure && std::ranges::max(quiet.noise.spectrum) > std::ranges::max(character_.spectrum))
    return;
  quiet.noise.power = 1;
  character_ = quiet.noise;
  cluster_ = {quiet.cluster, 4};
}

void FloorTracker::follow(const TileNoise& slice) {
  const bool counted = counted_ > 0;
  counted_ -= counted ? 1 : 0;
  const bool clean = !suspect(slice);
  if (slice.samples == 0) return;
  const float distance = deviations(slice);
  high_run_ = (high_run_ + 1) * static_cast<int>(distance > 1);
  if (std::abs(distance) > kAgreement) return;
  const float error = slice.power / long_run_.power - 1;
  if (clean) cluster_.add(error * error * slice.samples, 1, kLongSlices);
  if (counted) return;

  const auto full = static_cast<double>(design_.slice_samples());
  if (clean) {
    pool(character_, slice, 1 / long_run_.power);
    limit_weight(character_, static_cast<float>(kLongSlices * full));
    long_run_.add(slice.power, slice.samples, kLongSlices * full);
  }
  short_run_.add(slice.power, slice.samples, kShortSlices * full);
  // A drift, or a step too small for one slice to show.
  const double drift = short_run_.power / long_run_.power - 1;
  if (drift * drift * 2 * short_run_.samples >
      kAgreement * kAgreement * std::max(cluster_.power, 1.0F))
    long_run_ = short_run_;
}

/// A signal that swells is not more of the same noise, neither here nor past the widest pulse. It
/// is followed only once it has lasted long enough to make a step.
bool FloorTracker::follow_drift(GainDrift::Floor floor) {
  const auto near = waiting(kSuspectSlices + 2);
  const auto far_above = [&](const TileNoise* slice) { return slice->power > 1.5F * floor.power; };
  const bool here = alike(character_, *near.front());
  const bool same = here || alike(character_, *near.back());
  if (!swelling_) {
    if ((!same && floor.power > long_run_.power) ||
        (std::ranges::all_of(near.subspan(1), far_above) && rises()))
      return false;
    const float noise = here ? 1.1F * near.front()->power : near.back()->power;
    floor.power = std::min(floor.power, std::max(long_run_.power, noise));
  }
  long_run_ = short_run_ = {floor.power, floor.slices * near.front()->samples};
  if (same) return true;
  QuietNoise now;
  for (const TileNoise* slice : near) pool(now.noise, *slice, 1 / slice->power);
  now.cluster = std::max(1.0F, kSegment * (now.noise.segment_square - 1));
  take_character(now, swelling_);
  return true;
}

bool FloorTracker::prepare() {
  if (!warm_ && after_silence_ && silence_is_floor()) {
    character_ = gaussian_noise(1, kTile);
    long_run_ = short_run_ = {silent_floor_, kTile};
  } else if (!warm_) {
    start_again(waiting(design_.warm_slices));
  }
  warm_ = true;
  if (long_run_.samples == 0 && slices_[next_]->samples > 0)
    start_again(waiting(design_.ahead_slices + 1));
  swelling_ = swelling_ && drift_.moves();
  if (const auto floor = drift_.next(); floor && follow_drift(*floor)) {
    step_ = Step::drift;
    return false;
  }
  read_signs();
  step_ = long_run_.samples == 0   ? Step::none
          : signs_.rise && rises() ? Step::rise
          : signs_.fall && falls() ? Step::fall
                                   : Step::none;
  if (step_ == Step::rise && is_train_on_floor()) step_ = Step::none;
  return step_ != Step::none;
}

float FloorTracker::next() {
  const float before = long_run_.power;
  if (step_ == Step::rise || step_ == Step::fall) {
    const TileNoise was = character_;
    const auto ahead =
        waiting(step_ == Step::fall && drift_.moves() ? kSuspectSlices : design_.ahead_slices + 1);
    start_again(ahead.subspan(step_ == Step::rise ? 1 : 0));
    drift_.forget_level();
    swelling_ = step_ == Step::rise && (swelling_ || !alike(was, character_));
    onset_ = std::max(onset_, before);
    // What decays began higher than any whole slice of it. A slice full of pulses is uneven.
    if (const auto near = waiting(4); (swelling_ || long_run_.power > 2 * before) &&
                                      near.size() == 4 && near[2]->samples > 0 &&
                                      near[3]->samples > 0 && near[2]->segment_square < 1.5F) {
      onset_ =
          near[2]->power * std::clamp(std::pow(near[2]->power / near[3]->power, 2.0F), 1.0F, 4.0F);
      onset_slices_ = 2;
    }
  }
  const float floor = std::max({before, long_run_.power, onset_});
  const TileNoise& slice = *slices_[next_];
  if (onset_ > 0 && onset_slices_-- <= 0)
    onset_ = slice.power > long_run_.power ? std::min(onset_, slice.power) : 0;
  if (step_ == Step::drift) {
    counted_ -= counted_ > 0 ? 1 : 0;
  } else if (long_run_.samples > 0) {
    follow(slice);
  }
  train_slices_ = std::max(train_slices_ - 1, 0);
  ++next_;
  return floor;
}

}  // namespace chirpd::dsp::pulse
