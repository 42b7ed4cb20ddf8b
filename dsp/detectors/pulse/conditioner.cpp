#include "dsp/detectors/pulse/conditioner.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "dsp/detectors/pulse/series.hpp"

#include "dsp/detectors/pulse/blanker.hpp"

namespace chirpd::dsp::pulse {
namespace {

/// What a GPU has written is in none of the host's caches.
constexpr int kTilesAhead = 3;

void prefetch(const TileNoise& noise) {
  constexpr std::size_t kCacheLine = 64;
  for (std::size_t at = 0; at < sizeof noise; at += kCacheLine)
    __builtin_prefetch(reinterpret_cast<const std::byte*>(&noise) + at);
}

}  // namespace

Conditioner::Conditioner(const PulseDesign& design, const Search& search,
                         const ResponseTraits& response, Engine& engine, Series& samples,
                         ThresholdModel& model)
    : design_(design),
      engine_(engine),
      samples_(samples),
      model_(model),
      tiles_(design),
      record_(design),
      shared_noise_(design),
      floors_(design.input.channels) {
  if (design.shaped) shaping_.emplace(design, search, response, engine, tiles_, record_);
  for (int channel = 0; channel < design.input.channels; ++channel) {
    offset_trackers_.emplace_back(design);
    floor_trackers_.emplace_back(design);
  }
}

Range Conditioner::next_range(std::int64_t from, std::int64_t to) const {
  return {from, static_cast<int>(std::min<std::int64_t>(to - from, design_.batch_tiles))};
}

void Conditioner::advance(std::int64_t received, bool last, const Onlooker& onlooker,
                          const Lull& lull) {
  const std::int64_t tiles = last ? divide_up<std::int64_t>(received, kTile) : received / kTile;
  if (tiles == 0 || (tiles == surveyed_ && !last)) return;
  survey(tiles, received);
  const std::int64_t warm_tiles = std::int64_t{design_.warm_slices} * design_.slice_tiles;
  if (!warm_ && !last && tiles <= warm_tiles) return;
  if (!warm_) warm_up();
  centre(last);
  if (onlooker && shown_ < centred_)
    onlooker({shown_, static_cast<int>(centred_ - shown_)}, tiles_);
  shown_ = centred_;
  // The filters start from the whole warm-up.
  if (measured_ == 0 && centred_ < tiles && centred_ <= warm_tiles) return;
  measure(shaping_ ? shaping_->advance(centred_, received, last) : centred_, last, lull);
}

void Conditioner::mark_break() {
  // Too short a start has not seen the carriers. Once more, then; after that, segments add up.
  const bool cold = shaping_ && std::exchange(first_segment_, false) &&
                    surveyed_ < std::int64_t{kSpectrumSlices} * design_.slice_tiles;
  warm_ = warm_ && !cold;
  surveyed_ = followed_ = centred_ = shown_ = measured_ = scaled_ = slice_ = 0;
  record_.restart();
  if (shaping_) shaping_->mark_break(cold);
}

std::uint64_t Conditioner::take_nonfinite() { return std::exchange(nonfinite_, 0); }

std::uint64_t Conditioner::waiting_nonfinite(std::int64_t received) {
  if (received <= surveyed() || design_.input.format.kind != SampleFormat::Kind::floating) return 0;
  return engine_.survey({surveyed_, 1}, received).front().nonfinite;
}

void Conditioner::survey(std::int64_t tiles, std::int64_t end) {
  while (surveyed_ < tiles) {
    const Range range = next_range(surveyed_, tiles);
    const TileSurvey* found = engine_.survey(range, end).data();
    for (; surveyed_ < range.end(); ++surveyed_) {
      nonfinite_ += found->nonfinite;
      for (int channel = 0; channel < design_.input.channels; ++channel)
        tiles_.at(surveyed_, channel).survey = *found++;
    }
  }
}

void Conditioner::warm_up() {
  const auto slices = std::min<std::int64_t>(design_.warm_slices, OffsetTracker::kSlices);
  std::vector<TileSurvey> first(std::min(surveyed_, slices * design_.slice_tiles));
  for (int channel = 0; channel < design_.input.channels; ++channel) {
    for (std::int64_t tile = 0; tile < std::ssize(first); ++tile)
      first[tile] = tiles_.at(tile, channel).survey;
    offset_trackers_[channel].start(first);
  }
  warm_ = true;
}

void Conditioner::centre(bool last) {
  if (!design_.input.remove_dc) centred_ = surveyed_;
  if (centred_ == surveyed_) return;
  std::int64_t ready = surveyed_;
  for (int channel = 0; channel < design_.input.channels; ++channel) {
    OffsetTracker& tracker = offset_trackers_[channel];
    for (std::int64_t tile = followed_; tile < surveyed_; ++tile)
      tracker.add(tiles_.at(tile, channel).survey);
    if (last) tracker.flush();
    ready = std::min(ready, centred_ + tracker.ready());
  }
  followed_ = surveyed_;
  while (centred_ < ready) {
    const Range range = next_range(centred_, ready);
    offsets_.clear();
    for (; centred_ < range.end(); ++centred_) {
      for (int channel = 0; channel < design_.input.channels; ++channel) {
        tiles_.at(centred_, channel).offset =
            offsets_.emplace_back(offset_trackers_[channel].take());
      }
    }
    engine_.centre(range, offsets_);
  }
}

void Conditioner::measure(std::int64_t tiles, bool last, const Lull& lull) {
  const float passed = shaping_ ? shaping_->passed_share() : 1;
  while (measured_ < tiles) {
    const Range range = next_range(measured_, tiles);
    const TileNoise* noise = engine_.measure(range).data();
    if (lull && range.end() == tiles) lull();
    while (measured_ < range.end()) {
      if (design_.dispersed && Blanker::is_loud({noise, floors_.size()}))
        record_.loud_tiles.push_back(measured_);
      record_.set_input(measured_, input_of(measured_, noise));
      for (int channel = 0; channel < design_.input.channels; ++channel, ++noise) {
        if (measured_ + kTilesAhead < range.end()) prefetch(noise[kTilesAhead]);
        floor_trackers_[channel].add(*noise, tiles_.at(measured_, channel).survey, passed,
                                     last && measured_ + 1 == tiles);
      }
      ++measured_;
      settle_slices(false);
    }
  }
  if (last) {
    for (FloorTracker& tracker : floor_trackers_) tracker.flush();
    settle_slices(true);
  }
  apply_gains();
}

TileNoise Conditioner::latest_noise() const {
  TileNoise noise;
  float power = 0;
  for (const FloorTracker& tracker : floor_trackers_) {
    pool(noise, tracker.character());
    power += tracker.power() / static_cast<float>(design_.input.channels);
  }
  noise.power = power;
  return noise;
}

std::optional<double> Conditioner::noise_dbfs() const {
  const double power = latest_noise().power;
  const double passed = shaping_ ? shaping_->passed_share() : 1;
  if (!(power > 0 && passed > 0)) return std::nullopt;
  return 10 * std::log10(power / passed * (design_.input.format.complex ? 1 : 2));
}

/// Where the offset moves from tile to tile, as much of it may be left within one. This is the
/// power.
float Conditioner::offset_error(std::int64_t tile, int channel) {
  float power = 0;
  const std::int64_t first = std::max<std::int64_t>(tile - 1, 0);
  const TileOffset* before = &tiles_.at(first, channel).offset;
  for (std::int64_t near = first + 1; near < std::min(tile + 3, centred_); ++near) {
    const TileOffset& own = tiles_.at(near, channel).offset;
    power = std::max(power, std::norm(std::complex(own.re - before->re, own.im - before->im)));
    before = &own;
  }
  return power;
}

NoiseRecord::Input Conditioner::input_of(std::int64_t tile, const TileNoise* noise) {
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

void Conditioner::settle_slices(bool last) {
  while (floor_trackers_.front().ready()) {
    bool steps = false;
    for (FloorTracker& tracker : floor_trackers_) steps = tracker.prepare() || steps;
    const bool silent = std::ranges::all_of(floor_trackers_, &FloorTracker::next_is_silent);
    const std::int64_t position = slice_ * design_.slice_samples();
    if (!std::exchange(silent_, silent) && silent)
      record_.steps.push_back({position, latest_noise(), {}});
    const bool drifts = std::ranges::any_of(floor_trackers_, &FloorTracker::drifts);
    if (steps) record_.steps.push_back({position, latest_noise(), {}, false, drifts});
    int live = 0;
    float mean = 0;
    float level = 0;  // The same without its margins at a step.
    for (std::size_t channel = 0; channel < floors_.size(); ++channel) {
      floors_[channel] = floor_trackers_[channel].next();
      live += floors_[channel] > 0 ? 1 : 0;
      mean += floors_[channel] / static_cast<float>(floors_.size());
      level += floor_trackers_[channel].power() / static_cast<float>(floors_.size());
    }
    record_.set_floor(slice_, mean);
    if (steps) {
      record_.mark(slice_, NoiseRecord::Flaw::raised_floor);
      record_.steps.back().after = latest_noise();
    }
    const bool moved =
        level > FloorStep::kSmooth * noted_floor_ || FloorStep::kSmooth * level < noted_floor_;
    if (moved && !steps && !silent) {
      record_.steps.push_back({position, latest_noise(), latest_noise(), true, true});
      record_.steps.back().before.power = noted_floor_;
    }
    if ((moved && !silent) || steps) noted_floor_ = record_.steps.back().after.power;
    if (std::exchange(drifts_, drifts) != drifts || (moved && !silent)) thresholds_due_ = 0;
    // A step may have brought another noise, which is sure to have begun two slices on.
    const std::int64_t first = (slice_ + (steps ? 2 : 0)) * design_.slice_tiles;
    shared_noise_.advance(samples_, {first, static_cast<int>(measured_ - first)}, floors_, steps);
    if (std::exchange(live_channels_, live) != live || steps || --thresholds_due_ <= 0)
      update_thresholds();
    add_gains(live, last);
    ++slice_;
  }
}

void Conditioner::update_thresholds() {
  NoiseState state{
      .character = latest_noise(), .channels = std::max(live_channels_, 1), .slice_cluster = 0};
  state.sharing = shared_noise_.sharing();
  state.drifts = drifts_;
  if (state.character.power > 0)
    state.step_power = step_power(design_.input.format) / state.character.power;
  for (const FloorTracker& tracker : floor_trackers_) {
    if (tracker.power() == 0) continue;
    state.floor_samples = std::min(state.floor_samples, tracker.samples());
    state.slice_cluster += tracker.slice_cluster() / state.channels;
    state.cluster_slices += tracker.cluster_slices();
  }
  record_.add(slice_ * design_.slice_samples(), model_(state));
  // Sooner while the estimate is young and still improving.
  const double slices = state.floor_samples / static_cast<double>(design_.slice_samples());
  thresholds_due_ =
      static_cast<std::int64_t>(live_channels_ > 0 ? std::clamp(slices / 2, 8.0, 128.0) : 1e9);
}

/// Whether the whitening filter reaches from this tile to samples that are not there.
bool Conditioner::near_missing(std::int64_t tile, int channel, bool last) {
  if (tile == 0 || (last && tile + 1 == surveyed_)) return true;
  for (std::int64_t near = tile - 1; near <= tile + 1; ++near) {
    const TileSurvey& survey = tiles_.at(near, channel).survey;
    if (survey.zeros > survey.flips + 2 && !survey.zeros_are_values()) return true;
    if (tiles_.at(near, 0).survey.nonfinite > 0) return true;
  }
  return false;
}

void Conditioner::add_gains(int live, bool last) {
  const std::int64_t first = slice_ * design_.slice_tiles;
  for (std::int64_t tile = first; tile < std::min(first + design_.slice_tiles, measured_); ++tile) {
    for (int channel = 0; channel < design_.input.channels; ++channel) {
      float power = floors_[channel];
      if (const float error = offset_error(tile, channel); power > 0 && error > power / 64) {
        power += 2 * error;  // Doubled, since one that settles began higher.
        record_.mark(slice_, NoiseRecord::Flaw::raised_floor);
      }
      power *= static_cast<float>(live);
      if (tiles_.at(tile, channel).survey.live < kTileSegments)
        record_.mark(slice_, NoiseRecord::Flaw::missing_samples);
      if (const float stopped = tiles_.at(tile, channel).stopped_power;
          stopped > 0.05F && near_missing(tile, channel, last)) {
        power *= 1 + 2 * stopped;
        record_.mark(slice_, NoiseRecord::Flaw::raised_floor);
      }
      gains_.push_back(power > 0 ? 1 / std::sqrt(power) : 0);
    }
    if (gains_.size() == floors_.size() * design_.batch_tiles) apply_gains();
  }
}

void Conditioner::apply_gains() {
  if (gains_.empty()) return;
  const Range range{scaled_, static_cast<int>(gains_.size() / floors_.size())};
  engine_.scale(range, gains_);
  scaled_ = range.end();
  gains_.clear();
}

}  // namespace chirpd::dsp::pulse
