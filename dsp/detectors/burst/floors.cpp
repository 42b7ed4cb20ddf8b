#include "dsp/detectors/burst/floors.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "dsp/detectors/burst/gain.hpp"
#include "dsp/detectors/burst/spectrogram.hpp"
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
/// A change of the level by less than this factor leaves the shape as it is.
constexpr float kLeastGain = 1.1F;
constexpr int kFallEpochs = 3;
constexpr int kStrangeEpochs = 32;
constexpr int kSectorBlocks = 4;
/// Beside lost samples, an epoch may have fewer live frames. Those say too little of the floor.
constexpr int kLeastFrames = kTileFrames;

/// Of a block's ratio to a floor that was measured over `floor_frames`.
float deviation_of(int frames, int block_columns, double floor_frames) {
  return static_cast<float>(
      std::sqrt(1 / independent_cells(frames, block_columns) + 0.25 / floor_frames));
}

/// One channel's, of what Engine::average gives.
std::vector<std::span<const float>> rows_of(std::span<const float> means, const BurstDesign& design,
                                            std::size_t channel) {
  const std::size_t columns = design.columns;
  std::vector<std::span<const float>> rows;
  for (std::size_t at = channel * columns; at < means.size(); at += design.input.channels * columns)
    rows.push_back(means.subspan(at, columns));
  return rows;
}

/// In a quarter of the band. Picking quiet frames out of mere noise lowers a few columns.
bool is_clearly_lower(const std::vector<float>& shape, const std::vector<float>& other) {
  std::size_t lower = 0;
  for (std::size_t i = 0; i < shape.size(); ++i) lower += 1.3F * shape[i] < other[i] ? 1 : 0;
  return 4 * lower > other.size();
}

struct Cluster {
  float sum;
  float count;
};

/// Of the values from `least` to `most`. They come in eights.
Cluster cluster_of(std::span<const float> values, float least, float most) {
  Four sums[2] = {};
  Four counts[2] = {};
  for (std::size_t i = 0; i < values.size(); i += 8) {
    for (const std::size_t half : {0, 1}) {
      const Four some = four_at(&values[i + 4 * half]);
      const auto agree = (some >= least) & (some <= most);
      sums[half] += agree ? some : Four{};
      counts[half] += agree ? Four{} + 1 : Four{};
    }
  }
  return {sum_of(sums[0] + sums[1]), sum_of(counts[0] + counts[1])};
}

}  // namespace

void Floors::start(Channel& channel, const FirstFloor& first) const {
  const int blocks = design_.columns / kBlock;
  channel = {.shape = first.shape,
             .at_gain = {},
             .frames = first.frames,
             .ratios = std::vector<float>(blocks, 1),
             .earlier_ratios = std::vector<float>(blocks, 1),
             .calm_ratios = std::vector<float>(blocks, 1),
             .low_epochs = std::vector<int>(blocks),
             .leaks = leaks_in(first.shape),
             .spurs = first.spurs,
             .is_filtered = has_wide_stop_band(first.shape)};
}

FirstFloor Floors::between_clicks(Engine& engine, std::size_t channel,
                                  const Stretches& stretches) const {
  std::vector<std::vector<float>> frames;
  for (std::int64_t first = 0; first < stretches.end; first += stretches.count) {
    const auto count = std::min<std::int64_t>(stretches.count, stretches.end - first);
    const auto means = engine.average({first, 1, static_cast<int>(count), stretches.end});
    for (const auto row : rows_of(means, design_, channel))
      frames.emplace_back(row.begin(), row.end());
  }
  const auto rows = quiet_means({frames.begin(), frames.end()}, stretches.frames_each);
  return first_floor({rows.begin(), rows.end()}, stretches.frames_each, design_.first_bin);
}

void Floors::start(Engine& engine, int frames) {
  // Finer stretches show a signal's gaps, and longer ones are each more sure.
  const auto each = static_cast<int>(std::bit_floor(1U * std::clamp(frames / 16, 1, kTileFrames)));
  const Stretches stretches{0, each, frames / each, frames};
  std::vector<FirstFloor> firsts(channels_.size());
  std::span<const float> means = engine.average(stretches);
  for (std::size_t i = 0; i < channels_.size(); ++i)
    firsts[i] = first_floor(rows_of(means, design_, i), each, design_.first_bin);
  means = engine.average({(frames - stretches.count) / 2, 1, stretches.count, frames});
  const bool clicks = have_clicks(rows_of(means, design_, 0));
  for (std::size_t i = 0; i < channels_.size(); ++i) {
    const FirstFloor finer = clicks ? between_clicks(engine, i, stretches) : FirstFloor{};
    start(channels_[i], is_clearly_lower(finer.shape, firsts[i].shape) ? finer : firsts[i]);
  }
  warm_ = stretches.start_of(stretches.count) >= kWarmFrames;

  products_ = squares_ = compared_ = rough_variance_ = gauged_ = 0;
  const Stretches epochs{0, kEpochFrames, divide_up(frames, kEpochFrames), frames};
  means = engine.average(epochs);
  const std::size_t size = means.size() / epochs.count;
  for (int i = 0; i < epochs.count; ++i)
    rehearse(means.subspan(i * size, size), engine.live_frames() + i * channels_.size());
}

/// Gives the blocks their ratios to the shape.
void Floors::divide(Channel& channel, std::span<const float> means) {
  const float* mean = means.data();
  const float* shape = channel.present_shape().data();
  for (float& ratio : channel.ratios) {
    ratio =
        sum_of(four_at(mean) / four_at(shape) + four_at(mean + 4) / four_at(shape + 4)) / kBlock;
    mean += kBlock;
    shape += kBlock;
  }
  // Spurs may be a signal's faint lines. When it stops, they must not take the floor down too.
  const auto ratio = [&](int column) { return means[column] / channel.present_shape()[column]; };
  for (const auto [column, beside] : channel.spurs)
    channel.ratios[column / kBlock] += (ratio(beside) - ratio(column)) / kBlock;
}

/// The mean of the ratios' cluster at their lower quartile. It leaves them over that.
void Floors::find_level(Channel& channel, float deviation) {
  const std::span<float> ratios = channel.ratios;
  // It starts from near the lower quartile, which is most often where it was.
  float level = channel.level * (1 - 0.67F * deviation);
  const auto blocks = static_cast<float>(ratios.size());
  if (std::abs(cluster_of(ratios, 0, level).count / blocks - 0.25F) > 0.1F ||
      cluster_of(ratios, level, level * (1 + kAgreement * deviation)).count < blocks / 8) {
    scratch_ = channel.ratios;
    level = noise::ranked(scratch_, scratch_.size() / 4);
  }
  for (int round = 0; round < 3; ++round) {
    const auto [sum, count] = cluster_of(ratios, level / (1 + 2 * kAgreement * deviation),
                                         level * (1 + kAgreement * deviation));
    if (count > 0) level = sum / count;
  }
  set_level(channel, level);
}

/// For ratios that are still those to the shape.
void Floors::set_level(Channel& channel, float level) {
  channel.level = level;
  for (float& ratio : channel.ratios) ratio /= level;
}

/// Finds the level, the ratios and the quiet sectors.
void Floors::measure(Channel& channel, std::span<const float> means, int frames, float deviation) {
  channel.at_gain.clear();
  divide(channel, means);
  const float usual = channel.calm_level;
  const Sectors earlier = std::exchange(channel.quiet, kAllSectors);
  channel.passed = kAllSectors;
  const float risen = cluster_of(channel.ratios, usual * (1 + deviation), INFINITY).count;
  if (earlier != kAllSectors || 2 * risen > static_cast<float>(channel.ratios.size())) {
    const auto doubt = static_cast<float>(std::hypot(deviation, 2 * roughness()));
    auto part = between_lines(channel.shape, means, frames, doubt, usual);
    if (!part) {
      part = quiet_part(channel.shape, channel.ratios, doubt, usual, channel.calm_ratios,
                        earlier != 0 ? earlier : kAllSectors);
    }
    if (part) {
      channel.quiet = part->sectors;
      return set_level(channel, part->level);
    }
  }
  find_level(channel, deviation);
}

/// Takes the level from a narrow filter's pass band. False if that does not have the floor's shape.
bool Floors::follow_pass_band(Channel& channel, float deviation) {
  const auto gain = pass_band_gain(channel.shape, channel.ratios, deviation);
  if (!gain) return false;
  const float level = channel.level * *gain;
  set_level(channel, *gain);
  channel.level = level;
  if (*gain != 1) channel.passed = pass_band(channel.shape, channel.ratios, deviation);
  return true;
}

/// A filter's stop band may hold noise that has not changed with the level.
void Floors::follow_gain(Channel& channel, std::span<const float> means, float deviation) {
  const float gain = channel.level / channel.shaped_level;
  if (gain < kLeastGain && kLeastGain * gain > 1) return;
  channel.at_gain = shape_at_gain(channel.shape, channel.ratios, deviation, gain);
  if (channel.at_gain.empty()) return;
  divide(channel, means);
  // The new shape errs upwards in a stop band, so a wide one would give too low a level.
  if (channel.is_filtered)
    set_level(channel, channel.level);
  else
    find_level(channel, deviation);
  channel.passed = pass_band(channel.at_gain, channel.ratios, deviation);
}

/// Takes the latest epoch's gain for the usual one.
void Floors::calm_down(Channel& channel) {
  channel.calm_level = channel.level;
  channel.calm_ratios = channel.ratios;
  if (channel.at_gain.empty()) return;
  channel.shape = std::exchange(channel.at_gain, {});
  channel.shaped_level = channel.level;
}

/// If much of the band has fallen and much has stayed at the `usual` level, that is no fall of the
/// gain. A wide signal that was floor has stopped. True if the shape has been mended.
bool Floors::take_out_stopped(Channel& channel, float usual, float deviation) {
  const auto sectors = std::ssize(channel.ratios) / kSectorBlocks;
  const float unit = channel.level / usual;
  const auto sector = [&](std::int64_t i) {
    return sum_of(four_at(&channel.ratios[i * kSectorBlocks])) / kSectorBlocks * unit;
  };
  const float low = 1 - 2.3F * deviation;
  int stayed = 0;
  int fallen = 0;
  for (int i = 0; i < sectors; ++i) {
    stayed += std::abs(sector(i) - 1) < deviation ? 1 : 0;
    fallen += sector(i) < low ? 1 : 0;
  }
  if (4 * stayed < sectors || 8 * fallen < sectors) return false;
  // It errs upwards, and leaves no dip at an edge: a floor that is too low is a signal for ever.
  scratch_ = channel.shape;
  for (int column = 0; column < design_.columns; ++column) {
    const int block = column / kBlock;
    if (const float own = sector(block / kSectorBlocks); own < 1 - deviation)
      scratch_[column] *= std::min(std::max(own, channel.ratios[block] * unit), 1.0F);
  }
  for (int column = 0; column < design_.columns; ++column) {
    const float beside = std::min(scratch_[std::max(column - kBlock, 0)],
                                  scratch_[std::min(column + kBlock, design_.columns - 1)]);
    channel.shape[column] = std::clamp(beside, scratch_[column], channel.shape[column]);
  }
  channel.level = usual;
  return true;
}

/// Whether much of what was noise now stands out, though it has fallen too. Then the shape was that
/// of a signal's skirts, which had filled the band from the start.
bool Floors::has_lost_shape(const Channel& channel, float usual, float deviation) {
  const float most = 1 + kAgreement * deviation;
  std::size_t left = 0;
  for (std::size_t i = 0; i < channel.ratios.size(); ++i) {
    const float now = channel.ratios[i];
    const float before = channel.earlier_ratios[i];
    left +=
        now > most * std::max(before, 1.0F) && now * channel.level < most * before * usual ? 1 : 0;
  }
  return 4 * left > channel.ratios.size();
}

void Floors::learn(Channel& channel, std::span<const float> means, int frames, float deviation) {
  const auto blocks = static_cast<int>(channel.ratios.size());
  const float* ratios = channel.ratios.data();
  const float most = 1 + kAgreement * deviation;
  channel.frames = std::min(channel.frames + frames, kMemoryFrames);
  const auto share = static_cast<float>(frames / channel.frames);
  for (const auto [column, beside] : channel.spurs) {
    const float ratio = means[column] / (channel.shape[column] * channel.level);
    if (beside != column && ratios[column / kBlock] <= most && ratio < kMostRipple)
      channel.shape[column] *= 1 + share * (ratio - 1);
  }
  // With one more at each end, for the columns beyond the outer blocks' middles.
  scratch_.resize(blocks + 2);
  float* __restrict gains = scratch_.data() + 1;
  int* __restrict low_epochs = channel.low_epochs.data();
  for (int block = 0; block < blocks; ++block) {
    const bool low = ratios[block] * (1 + 1.5F * kAgreement * deviation) < 1;
    low_epochs[block] = (low_epochs[block] + 1) * static_cast<int>(low);
    gains[block] = 1 + (low_epochs[block] >= kFallEpochs ? 0.8F : share) * (ratios[block] - 1);
  }
  for (int high = 0; high < blocks; ++high) {
    if (ratios[high] <= most) continue;
    for (int block = std::max(high - 1, 0); block < std::min(high + 2, blocks); ++block) {
      const float ratio = ratios[block];
      const bool wide =
          ratios[std::max(block - 2, 0)] + ratios[std::min(block + 2, blocks - 1)] > 1 + ratio;
      gains[block] = wide && ratio < kMostRipple ? 1 + (ratio - 1) / kRippleEpochs : 1;
    }
  }
  gains[-1] = gains[0];
  gains[blocks] = gains[blocks - 1];
  // Each column's gain lies between those of the two nearest blocks.
  constexpr Four kBelow{7.0F / 16, 5.0F / 16, 3.0F / 16, 1.0F / 16};
  constexpr Four kAbove{1.0F / 16, 3.0F / 16, 5.0F / 16, 7.0F / 16};
  float* shape = channel.shape.data();
  for (int block = 0; block < blocks; ++block, shape += kBlock) {
    const float gain = gains[block];
    const Four learnt[] = {four_at(shape) * (gain + kBelow * (gains[block - 1] - gain)),
                           four_at(shape + 4) * (gain + kAbove * (gains[block + 1] - gain))};
    std::memcpy(shape, learnt, sizeof learnt);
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
  constexpr double kMemory = 32;
  // The little that a wide signal leaves free may hold its skirts.
  if (4 * std::popcount(channel.quiet) < kLevelSectors) return;
  scratch_.clear();
  for (std::size_t block = 0; block < channel.ratios.size(); block += kSectorBlocks) {
    const Four x = four_at(&channel.ratios[block]);
    if (larger(larger(x[0], x[2]), larger(x[1], x[3])) < 1.4F + kAgreement * deviation)
      scratch_.push_back(sum_of(x) / kSectorBlocks);
  }
  if (scratch_.size() < 4) return;
  const float middle = noise::ranked(scratch_, scratch_.size() / 2);
  for (float& ratio : scratch_) ratio = std::abs(ratio - middle);
  const double variance = std::pow(noise::ranked(scratch_, scratch_.size() / 2) / 0.6745, 2);
  gauged_ = std::min(gauged_ + 1, kMemory);
  rough_variance_ +=
      (variance - 1.5 * deviation * deviation / kSectorBlocks - rough_variance_) / gauged_;
}

/// Shows them an epoch of the warm-up, so that they know how well they fit.
void Floors::rehearse(std::span<const float> means, const float* live_frames) {
  float deviation = 0;
  for (Channel& channel : channels_) {
    const auto own = std::exchange(means, means.subspan(design_.columns)).first(design_.columns);
    const auto frames = static_cast<int>(*live_frames++);
    if (own[0] == 0 || frames < kLeastFrames || channel.shape.empty()) return;
    deviation = deviation_of(frames, kBlock, channel.frames);
    measure(channel, own, frames, deviation);
    gauge(channel, deviation);
  }
  if (channels_.size() > 1) compare_channels(deviation);
}

double Floors::roughness() const { return std::sqrt(std::max(rough_variance_, 0.0)); }

void Floors::write(const Channel& channel, std::span<float> floor) const {
  const float level = channel.level;
  for (const int half : {0, design_.columns / 2}) {
    std::ranges::transform(channel.present_shape().subspan(half, design_.columns / 2),
                           &floor[design_.bin_of(half)],
                           [level](float shape) { return shape * level; });
  }
  for (const auto [column, source, share] : channel.leaks) {
    float& own = floor[design_.bin_of(column)];
    own = std::max(own, share * channel.present_shape()[source] * level);
  }
}

/// Returns the deviation of its blocks.
float Floors::take_in(Channel& channel, std::span<const float> means, int frames,
                      std::span<float> floor) {
  // The receiver has changed, or had not been heard yet.
  if (channel.shape.empty() || channel.strange_epochs >= kStrangeEpochs)
    start(channel, first_floor({means}, frames, design_.first_bin));
  float deviation = deviation_of(frames, kBlock, channel.frames);
  // The epoch in which something stops may lie between the two levels.
  const float usual = std::max(std::exchange(channel.earlier_level, channel.level), channel.level);
  channel.earlier_ratios.swap(channel.ratios);
  const float last = channel.level;
  measure(channel, means, frames, deviation);
  const bool in_shape =
      channel.is_filtered && channel.quiet == kAllSectors && follow_pass_band(channel, deviation);
  if (!in_shape && channel.quiet == kAllSectors && channel.level < usual * (1 - deviation / 2) &&
      usual < 1.3F * channel.quiet_level && take_out_stopped(channel, usual, deviation))
    measure(channel, means, frames, deviation);
  if (channel.quiet == kAllSectors) follow_gain(channel, means, deviation);
  if (channel.quiet == kAllSectors && 1.5F * channel.level < channel.quiet_level &&
      has_lost_shape(channel, last, deviation)) {
    start(channel, first_floor({means}, frames, design_.first_bin));
    deviation = deviation_of(frames, kBlock, channel.frames);
    measure(channel, means, frames, deviation);
  }
  const float level = channel.level;
  if (epochs_ % 2 == 0) gauge(channel, deviation);
  write(channel, floor);

  const float high = cluster_of(channel.ratios, 1 + kAgreement * deviation, INFINITY).count;
  const bool strange =
      channel.quiet == kAllSectors && high > 0.7F * static_cast<float>(channel.ratios.size());
  channel.strange_epochs = strange ? channel.strange_epochs + 1 : 0;
  // A strong signal's skirts lift the level, and have another shape.
  const float rise = 6 * high > static_cast<float>(channel.ratios.size()) ? 1.002F : 1.05F;
  if (level < (1 + deviation / 2) * channel.quiet_level) calm_down(channel);
  channel.quiet_level = std::min(level, rise * channel.quiet_level);
  if (!strange && level < 1.3F * channel.quiet_level && channel.at_gain.empty())
    learn(channel, means, frames, deviation);
  return deviation;
}

void Floors::follow(std::span<const float> means, const float* live_frames,
                    std::span<float> floors) {
  ++epochs_;
  float deviation = 0;
  for (Channel& channel : channels_) {
    const auto own = std::exchange(means, means.subspan(design_.columns)).first(design_.columns);
    const auto out = std::exchange(floors, floors.subspan(design_.bins)).first(design_.bins);
    const auto frames = static_cast<int>(*live_frames++);
    if (own[0] != 0 && (frames >= kLeastFrames || channel.level == 0)) {
      deviation = take_in(channel, own, frames, out);
      continue;
    }
    std::ranges::fill(channel.ratios, 1);
    channel.quiet = channel.passed = kAllSectors;
    if (own[0] == 0)
      std::ranges::fill(out, 0);
    else
      write(channel, out);
  }
  if (channels_.size() > 1) compare_channels(deviation);
}

Sectors Floors::quiet_sectors() const {
  Sectors quiet = kAllSectors;
  for (const Channel& channel : channels_) {
    if (channel.quiet == 0) return 0;
    if (const Sectors shared = quiet & channel.quiet & channel.passed) quiet = shared;
  }
  return quiet;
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
