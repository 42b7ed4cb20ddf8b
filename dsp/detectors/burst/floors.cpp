#include "dsp/detectors/burst/floors.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "dsp/detectors/burst/first_floor.hpp"
#include "dsp/detectors/burst/thresholds.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp::burst {
namespace {

constexpr double kMemoryFrames = 64 * kEpochFrames;
/// A block agrees with its floor within this many deviations.
constexpr float kAgreement = 3.2F;
/// A wide rise of less than this may be the receiver's, and joins the floor over so many epochs.
constexpr float kMostRipple = 2.5F;
constexpr float kRippleEpochs = 4096;
constexpr int kFallEpochs = 3;
constexpr int kStrangeEpochs = 32;

/// Of a block's ratio to a floor that was measured over `floor_frames`.
float deviation_of(int frames, int block_columns, double floor_frames) {
  return static_cast<float>(
      std::sqrt(1 / independent_cells(frames, block_columns) + 0.25 / floor_frames));
}

}  // namespace

void Floors::start(Channel& channel, std::vector<std::span<const float>> rows,
                   int frames_each) const {
  FirstFloor first = first_floor(std::move(rows), frames_each, design_.first_bin);
  const int blocks = design_.columns / kBlock;
  channel = {std::move(first.shape),  first.frames, 0, 0, std::vector<float>(blocks),
             std::vector<int>(blocks)};
}

void Floors::start(const Stretches& stretches, std::span<const float> means) {
  for (std::size_t channel = 0; channel < channels_.size(); ++channel) {
    std::vector<std::span<const float>> rows(stretches.count);
    for (std::size_t i = 0; i < rows.size(); ++i)
      rows[i] = means.subspan((i * channels_.size() + channel) * design_.columns, design_.columns);
    start(channels_[channel], std::move(rows), stretches.frames_each);
  }
  warm_ = stretches.start_of(stretches.count) >= kWarmFrames;
  products_ = squares_ = compared_ = rough_variance_ = gauged_ = 0;
}

/// The mean of the lowest cluster of the blocks' ratios to the shape. It leaves them over that.
float Floors::level_of(Channel& channel, std::span<const float> means, float deviation) {
  for (std::size_t block = 0; block < channel.ratios.size(); ++block) {
    float ratios[kBlock];
    for (std::size_t i = 0; i < kBlock; ++i)
      ratios[i] = means[block * kBlock + i] / channel.shape[block * kBlock + i];
    float sum = 0;
    for (const float ratio : ratios) sum += ratio;
    channel.ratios[block] = sum / kBlock;
  }
  scratch_ = channel.ratios;
  float level = noise::ranked(scratch_, scratch_.size() / 4);
  for (int round = 0; round < 3; ++round) {
    const float most = level * (1 + kAgreement * deviation);
    const float least = level / (1 + 2 * kAgreement * deviation);
    float sum = 0;
    float count = 0;
    for (const float ratio : channel.ratios) {
      const bool agrees = ratio >= least && ratio <= most;
      sum += agrees ? ratio : 0;
      count += agrees ? 1 : 0;
    }
    if (count > 0) level = sum / count;
  }
  for (float& ratio : channel.ratios) ratio /= level;
  return level;
}

void Floors::learn(Channel& channel, int frames, float deviation) {
  const auto blocks = static_cast<int>(channel.ratios.size());
  const auto high = [&](int block) {
    return channel.ratios[std::clamp(block, 0, blocks - 1)] > 1 + kAgreement * deviation;
  };
  channel.frames = std::min(channel.frames + frames, kMemoryFrames);
  const auto share = static_cast<float>(frames / channel.frames);
  // With one more at each end, for the columns beyond the outer blocks' middles.
  scratch_.resize(blocks + 2);
  for (int block = 0; block < blocks; ++block) {
    const float ratio = channel.ratios[block];
    int& low_epochs = channel.low_epochs[block];
    low_epochs = ratio * (1 + 1.5F * kAgreement * deviation) < 1 ? low_epochs + 1 : 0;
    float weight = low_epochs >= kFallEpochs ? 0.8F : share;
    if (high(block - 1) || high(block) || high(block + 1)) {
      const bool wide =
          channel.ratios[std::max(block - 2, 0)] + channel.ratios[std::min(block + 2, blocks - 1)] >
          1 + ratio;
      weight = wide && ratio < kMostRipple ? 1 / kRippleEpochs : 0;
    }
    scratch_[block + 1] = 1 + weight * (ratio - 1);
  }
  scratch_.front() = scratch_[1];
  scratch_.back() = scratch_[blocks];
  for (int block = 0; block < blocks; ++block) {
    const float* gains = &scratch_[block];
    float* shape = &channel.shape[std::int64_t{block} * kBlock];
    for (int i = 0; i < kBlock; ++i) {
      const float along = (static_cast<float>(i) + 0.5F) / kBlock - 0.5F;
      shape[i] *= gains[1] + std::abs(along) * (gains[i < kBlock / 2 ? 0 : 2] - gains[1]);
    }
  }
}

/// The correlation of two channels' powers is the square of that of their noise.
void Floors::compare_channels(float deviation) {
  constexpr double kKept = 1 - kEpochFrames / kMemoryFrames;
  products_ *= kKept;
  squares_ *= kKept;
  compared_ *= kKept;
  const auto others = static_cast<double>(channels_.size() - 1);
  for (int block = 0; block < design_.columns / kBlock; ++block) {
    double sum = 0;
    double squares = 0;
    bool is_noise = true;
    for (const Channel& channel : channels_) {
      const double error = channel.ratios[block] - 1;
      is_noise = is_noise && std::abs(error) < kAgreement * deviation;
      sum += error;
      squares += error * error;
    }
    if (!is_noise) continue;
    products_ += (sum * sum - squares) / others;
    squares_ += squares;
    compared_ += 1;
  }
}

/// From the median deviation of the sectors that hold no signal.
void Floors::gauge(const Channel& channel, float deviation) {
  constexpr int kSectorBlocks = 4;
  constexpr double kMemory = 32;
  scratch_.clear();
  for (auto block = channel.ratios.begin(); block != channel.ratios.end(); block += kSectorBlocks) {
    if (*std::max_element(block, block + kSectorBlocks) < 1.4F + kAgreement * deviation)
      scratch_.push_back(std::accumulate(block, block + kSectorBlocks, 0.0F) / kSectorBlocks);
  }
  if (scratch_.size() < 4) return;
  const float middle = noise::ranked(scratch_, scratch_.size() / 2);
  for (float& ratio : scratch_) ratio = std::abs(ratio - middle);
  const double variance = std::pow(noise::ranked(scratch_, scratch_.size() / 2) / 0.6745, 2);
  gauged_ = std::min(gauged_ + 1, kMemory);
  rough_variance_ +=
      (variance - 1.5 * deviation * deviation / kSectorBlocks - rough_variance_) / gauged_;
}

void Floors::rehearse(std::span<const float> means, int frames) {
  float deviation = 0;
  for (Channel& channel : channels_) {
    const auto own = std::exchange(means, means.subspan(design_.columns)).first(design_.columns);
    if (own[0] == 0 || channel.shape.empty()) return;
    deviation = deviation_of(frames, kBlock, channel.frames);
    static_cast<void>(level_of(channel, own, deviation));
    gauge(channel, deviation);
  }
  if (channels_.size() > 1) compare_channels(deviation);
}

double Floors::roughness() const { return std::sqrt(std::max(rough_variance_, 0.0)); }

void Floors::follow(std::span<const float> means, int frames, std::span<float> floors) {
  float deviation = 0;
  for (Channel& channel : channels_) {
    const auto own = std::exchange(means, means.subspan(design_.columns)).first(design_.columns);
    const auto out = std::exchange(floors, floors.subspan(design_.bins)).first(design_.bins);
    if (own[0] == 0) {
      std::ranges::fill(out, 0);
      std::ranges::fill(channel.ratios, 1);
      continue;
    }
    // The receiver has changed, or had not been heard yet.
    if (channel.shape.empty() || channel.strange_epochs >= kStrangeEpochs)
      start(channel, {own}, frames);
    deviation = deviation_of(frames, kBlock, channel.frames);
    const float level = level_of(channel, own, deviation);
    gauge(channel, deviation);
    for (const int half : {0, design_.columns / 2}) {
      std::ranges::transform(std::span(channel.shape).subspan(half, design_.columns / 2),
                             &out[design_.bin_of(half)],
                             [level](float shape) { return shape * level; });
    }

    const auto high = std::ranges::count_if(
        channel.ratios, [&](float ratio) { return ratio > 1 + kAgreement * deviation; });
    const bool strange = 10 * high > 7 * std::ssize(channel.ratios);
    channel.strange_epochs = strange ? channel.strange_epochs + 1 : 0;
    channel.quiet_level =
        channel.quiet_level > 0 ? std::min(level, 1.05F * channel.quiet_level) : level;
    // A strong signal's skirts lift the level, and have another shape.
    if (!strange && level < 1.3F * channel.quiet_level) learn(channel, frames, deviation);
  }
  if (channels_.size() > 1) compare_channels(deviation);
}

double Floors::frames() const {
  double least = kMemoryFrames;
  for (const Channel& channel : channels_) {
    if (channel.frames > 0) least = std::min(least, channel.frames);
  }
  return least;
}

double Floors::correlation() const {
  if (!(squares_ > 0)) return 0;
  // Less one deviation of the estimate, whose root would else cost independent channels.
  const double chance = 1 / std::sqrt(compared_ * static_cast<double>(channels_.size() - 1));
  return std::sqrt(
      std::clamp((products_ / squares_ - chance) / std::max(1 - chance, 0.5), 0.0, 1.0));
}

}  // namespace chirpd::dsp::burst
