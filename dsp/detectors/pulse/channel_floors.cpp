#include "dsp/detectors/pulse/channel_floors.hpp"

#include <algorithm>

#include "dsp/detectors/pulse/blanker.hpp"

namespace chirpd::dsp::pulse {
namespace {

constexpr int kTilesAhead = 6;

}  // namespace

ChannelFloors::ChannelFloors(const PulseDesign& design, Engine& engine, const SampleMemory& look,
                             ThresholdModel& model, const TileRecords& tiles, NoiseRecord& record)
    : design_(design),
      model_(model),
      tiles_(tiles),
      record_(record),
      shared_noise_(design, engine, look) {
  for (int channel = 0; channel < design.input.channels; ++channel) trackers_.emplace_back(design);
}

/// What a GPU has written is in none of the host's caches. A whole tile has more lines than a core
/// can wait for at once, so half of it is fetched at a tile's start, and half amid its work.
void ChannelFloors::prefetch(std::size_t most_bytes) {
  constexpr int kSecondLevel = 2;
  const std::size_t bytes = std::min(most_bytes, unfetched_.size());
  for (std::size_t at = 0; at < bytes; at += kCacheLine)
    __builtin_prefetch(&unfetched_[at], 0, kSecondLevel);
  unfetched_ = unfetched_.subspan(bytes);
}

void ChannelFloors::follow(std::span<const TileNoise> noise, float passed, bool last) {
  const std::size_t channels = trackers_.size();
  for (; !noise.empty(); noise = noise.subspan(channels)) {
    if (design_.dispersed && Blanker::is_loud(noise.first(channels)))
      loud_tiles_.push_back(followed_);
    record_.set_input(followed_, input_of(followed_, noise.data()));
    for (std::size_t channel = 0; channel < channels; ++channel) {
      prefetch(sizeof(TileNoise));
      if (channel + kTilesAhead < noise.size())
        unfetched_ = std::as_bytes(noise.subspan(channel + kTilesAhead, 1));
      prefetch(sizeof(TileNoise) / 2);
      const TileRecords::Record& own = tiles_.at(followed_, static_cast<int>(channel));
      const bool ends = last && noise.size() == channels;
      if (own.notches) {
        // A notch only takes noise away, so the floor and the thresholds need not know of it.
        const TileNoise whole = without_notches(noise[channel], *own.notches, passed);
        trackers_[channel].add(whole, own.survey, passed, ends);
        trackers_[channel].keep();
      } else {
        trackers_[channel].add(noise[channel], own.survey, passed, ends);
      }
    }
    ++followed_;
    settle_slices();
  }
  for (FloorTracker& tracker : trackers_) {
    tracker.keep();
    if (last) tracker.flush();
  }
  settle_slices();
}

void ChannelFloors::publish(std::vector<float>& floors) {
  const auto move = [](auto& from, auto& to) {
    to.insert(to.end(), from.begin(), from.end());
    from.clear();
  };
  move(floors_, floors);
  move(steps_, record_.steps);
  move(loud_tiles_, record_.loud_tiles);
  for (const auto& [position, thresholds] : thresholds_) record_.add(position, thresholds);
  thresholds_.clear();
  record_.extend_to(followed_, slice_);
}

TileNoise ChannelFloors::latest_noise() const {
  TileNoise noise;
  float power = 0;
  for (const FloorTracker& tracker : trackers_) {
    pool(noise, tracker.character());
    power += tracker.power() / static_cast<float>(design_.input.channels);
  }
  noise.power = power;
  return noise;
}

NoiseRecord::Input ChannelFloors::input_of(std::int64_t tile, const TileNoise* noise) const {
  NoiseRecord::Input input;
  const float share = 1 / static_cast<float>(design_.input.channels);
  for (int channel = 0; channel < design_.input.channels; ++channel) {
    const TileSurvey& survey = tiles_.at(tile, channel).survey;
    const TileOffset& offset = tiles_.at(tile, channel).offset;
    input.level += share * (design_.filtered() ? survey.variance : noise[channel].power);
    input.quiet += share * survey.variance;
    input.overall += share * (survey.overall - offset.re * offset.re - offset.im * offset.im);
  }
  return input;
}

void ChannelFloors::settle_slices() {
  while (trackers_.front().ready()) {
    bool steps = false;
    for (FloorTracker& tracker : trackers_) steps = tracker.prepare() || steps;
    const bool silent = std::ranges::all_of(trackers_, &FloorTracker::next_is_silent);
    const std::int64_t position = slice_ * design_.slice_samples();
    if (!std::exchange(silent_, silent) && silent) steps_.push_back({position, latest_noise(), {}});
    prefetch(sizeof(TileNoise));
    const bool drifts = std::ranges::any_of(trackers_, &FloorTracker::drifts);
    if (steps) steps_.push_back({position, latest_noise(), {}, false, drifts});
    int live = 0;
    float mean = 0;
    float level = 0;  // The same without its margins at a step.
    for (FloorTracker& tracker : trackers_) {
      const float floor = floors_.emplace_back(tracker.next());
      live += floor > 0 ? 1 : 0;
      mean += floor / static_cast<float>(trackers_.size());
      level += tracker.power() / static_cast<float>(trackers_.size());
    }
    record_.set_floor(slice_, mean);
    if (steps) {
      record_.mark(slice_, NoiseRecord::Flaw::raised_floor);
      steps_.back().after = latest_noise();
    }
    const bool moved =
        level > FloorStep::kSmooth * noted_floor_ || FloorStep::kSmooth * level < noted_floor_;
    if (moved && !steps && !silent) {
      steps_.push_back({position, latest_noise(), latest_noise(), true, true});
      steps_.back().before.power = noted_floor_;
    }
    if ((moved && !silent) || steps) noted_floor_ = steps_.back().after.power;
    if (std::exchange(drifts_, drifts) != drifts || (moved && !silent)) thresholds_due_ = 0;
    // A step may have brought another noise, which is sure to have begun two slices on.
    const std::int64_t first = (slice_ + (steps ? 2 : 0)) * design_.slice_tiles;
    shared_noise_.advance({first, static_cast<int>(followed_ - first)},
                          std::span(floors_).last(trackers_.size()), steps);
    if (std::exchange(live_channels_, live) != live || steps || --thresholds_due_ <= 0)
      update_thresholds();
    ++slice_;
  }
}

void ChannelFloors::update_thresholds() {
  NoiseState state{
      .character = latest_noise(), .channels = std::max(live_channels_, 1), .slice_cluster = 0};
  state.sharing = shared_noise_.sharing();
  state.drifts = drifts_;
  if (state.character.power > 0)
    state.step_power = step_power(design_.input.format) / state.character.power;
  for (const FloorTracker& tracker : trackers_) {
    if (tracker.power() == 0) continue;
    state.floor_samples = std::min(state.floor_samples, tracker.samples());
    state.slice_cluster += tracker.slice_cluster() / state.channels;
    state.cluster_slices += tracker.cluster_slices();
  }
  thresholds_.emplace_back(slice_ * design_.slice_samples(), model_(state));
  // Sooner while the estimate is young and still improving.
  const double slices = state.floor_samples / static_cast<double>(design_.slice_samples());
  thresholds_due_ =
      static_cast<std::int64_t>(live_channels_ > 0 ? std::clamp(slices / 2, 8.0, 128.0) : 1e9);
}

}  // namespace chirpd::dsp::pulse
