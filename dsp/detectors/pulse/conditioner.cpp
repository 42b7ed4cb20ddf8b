#include "dsp/detectors/pulse/conditioner.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

namespace chirpd::dsp::pulse {
namespace {

/// Fewer tiles, over all channels, take less time than waking a thread.
constexpr int kSharedRows = 128;

}  // namespace

Conditioner::Conditioner(const PulseDesign& design, const Search& search,
                         const ResponseTraits& response, Engine& engine, const SampleMemory& look,
                         ThresholdModel& model)
    : design_(design),
      engine_(engine),
      tiles_(design),
      record_(design),
      floors_(design, engine, look, model, tiles_, record_) {
  if (design.shaped) shaping_.emplace(design, search, response, engine, tiles_, record_);
  for (int channel = 0; channel < design.input.channels; ++channel)
    offset_trackers_.emplace_back(design);
}

Range Conditioner::next_range(std::int64_t from, std::int64_t to) const {
  return {from, static_cast<int>(std::min<std::int64_t>(to - from, design_.batch_tiles))};
}

void Conditioner::survey(std::int64_t received, bool last) {
  const std::int64_t tiles = last ? divide_up<std::int64_t>(received, kTile) : received / kTile;
  surveying_ = tiles;
  if (tiles > surveyed_) engine_.survey(next_range(surveyed_, tiles), received);
}

void Conditioner::prepare(std::int64_t received, bool last, const Onlooker& onlooker,
                          const Lull& lull) {
  const std::int64_t tiles = surveying_;
  if (tiles == 0 || (tiles == surveyed_ && !last)) return;
  take_surveys();
  if (lull) lull();
  const std::int64_t warm_tiles = std::int64_t{design_.warm_slices} * design_.slice_tiles;
  if (!warm_ && !last && tiles <= warm_tiles) return;
  if (!warm_) warm_up();
  centre(last);
  if (onlooker && shown_ < centred_)
    onlooker({shown_, static_cast<int>(centred_ - shown_)}, tiles_);
  shown_ = centred_;
  // The filters start from the whole warm-up.
  if (measured_ == 0 && centred_ < tiles && centred_ <= warm_tiles) return;
  whitened_ = shaping_ ? shaping_->advance(centred_, received, last) : centred_;
  ends_ = last;
  measure();
}

/// Starts on the next tiles, unless some are waiting to be followed.
void Conditioner::measure() {
  if (measuring_ || !lags()) return;
  const Range tiles = next_range(measured_, whitened_);
  measured_ = tiles.end();
  slot_ = (slot_ + 1) % kNoiseSlots;
  measuring_ = {tiles, slot_, shaping_ ? shaping_->passed_share() : 1,
                measured_ == whitened_ && std::exchange(ends_, false)};
  if (tiles.count > 0) engine_.measure(tiles, slot_);
}

void Conditioner::follow_beside(cpu::ThreadPool& pool, const std::function<void()>& other) {
  const std::optional<Measurement> own = std::exchange(measuring_, std::nullopt);
  const int rows = own ? own->tiles.count * design_.input.channels : 0;
  const auto work = [&](std::int64_t task, int /*worker*/) {
    if (task == 1) {
      floors_.follow({engine_.noise(own->slot), static_cast<std::size_t>(rows)}, own->passed,
                     own->last);
      return;
    }
    scale();
    other();
    measure();
  };
  pool.run(own ? 2 : 1, work, rows >= kSharedRows);
  if (!own) return;
  floors_.publish(unscaled_);
  published_ = own->tiles.end();
}

void Conditioner::mark_break() {
  // Too short a start has not seen the carriers. Once more, then; after that, segments add up.
  const bool cold = shaping_ && std::exchange(first_segment_, false) &&
                    surveyed_ < std::int64_t{kSpectrumSlices} * design_.slice_tiles;
  warm_ = warm_ && !cold;
  surveyed_ = followed_ = centred_ = shown_ = whitened_ = measured_ = published_ = scaled_ = 0;
  floors_.mark_break();
  record_.restart();
  if (shaping_) shaping_->mark_break(cold);
}

std::uint64_t Conditioner::take_nonfinite() { return std::exchange(nonfinite_, 0); }

std::uint64_t Conditioner::waiting_nonfinite(std::int64_t received) {
  if (received <= surveyed() || design_.input.format.kind != SampleFormat::Kind::floating) return 0;
  engine_.survey({surveyed_, 1}, received);
  return engine_.surveys()->nonfinite;
}

void Conditioner::take_surveys() {
  for (const TileSurvey* found = engine_.surveys(); surveyed_ < surveying_; ++surveyed_) {
    nonfinite_ += found->nonfinite;
    for (int channel = 0; channel < design_.input.channels; ++channel)
      tiles_.at(surveyed_, channel).survey = *found++;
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

std::optional<double> Conditioner::noise_dbfs() const {
  const double power = floors_.latest_noise().power;
  const double passed = shaping_ ? shaping_->passed_share() : 1;
  if (!(power > 0 && passed > 0)) return std::nullopt;
  return 10 * std::log10(power / passed * (design_.input.format.complex ? 1 : 2));
}

/// Where the offset moves from tile to tile, as much of it may be left within one. This is the
/// power.
float Conditioner::offset_error(std::int64_t tile, int channel) const {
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

/// Whether the whitening filter reaches from this tile to samples that are not there.
bool Conditioner::near_missing(std::int64_t tile, int channel) const {
  if (tile == 0 || tile + 1 == surveyed_) return true;
  for (std::int64_t near = tile - 1; near <= tile + 1; ++near) {
    const TileSurvey& survey = tiles_.at(near, channel).survey;
    if (survey.zeros > survey.flips + 2 && !survey.zeros_are_values()) return true;
    if (tiles_.at(near, 0).survey.nonfinite > 0) return true;
  }
  return false;
}

/// `live` channels have a floor.
float Conditioner::gain_of(std::int64_t tile, int channel, float floor, int live) {
  const auto mark = [&](NoiseRecord::Flaw flaw) { record_.mark(tile / design_.slice_tiles, flaw); };
  float power = floor;
  if (const float error = offset_error(tile, channel); power > 0 && error > power / 64) {
    power += 2 * error;  // Doubled, since one that settles began higher.
    mark(NoiseRecord::Flaw::raised_floor);
  }
  power *= static_cast<float>(live);
  const TileRecords::Record& own = tiles_.at(tile, channel);
  if (own.survey.live < kTileSegments) mark(NoiseRecord::Flaw::missing_samples);
  if (own.stopped_power > 0.05F && near_missing(tile, channel)) {
    power *= 1 + 2 * own.stopped_power;
    mark(NoiseRecord::Flaw::raised_floor);
  }
  return power > 0 ? 1 / std::sqrt(power) : 0;
}

void Conditioner::scale() {
  const int channels = design_.input.channels;
  std::int64_t tile = scaled_;
  const auto apply_gains = [&] {
    if (tile > scaled_) engine_.scale(next_range(scaled_, tile), gains_);
    scaled_ = tile;
    gains_.clear();
  };
  for (std::span floors(unscaled_); !floors.empty(); floors = floors.subspan(channels)) {
    const auto live = static_cast<int>(
        std::ranges::count_if(floors.first(channels), [](float floor) { return floor > 0; }));
    for (const std::int64_t end = std::min(tile + design_.slice_tiles, published_); tile < end;
         ++tile) {
      if (tile - scaled_ == design_.batch_tiles) apply_gains();
      for (int channel = 0; channel < channels; ++channel)
        gains_.push_back(gain_of(tile, channel, floors[channel], live));
    }
  }
  apply_gains();
  unscaled_.clear();
}

}  // namespace chirpd::dsp::pulse
