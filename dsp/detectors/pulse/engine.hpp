#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <span>

#include "dsp/core/picture_hold.hpp"
#include "dsp/detectors/pulse/cells.hpp"
#include "dsp/detectors/pulse/tile.hpp"
#include "dsp/front/intake.hpp"
#include "dsp/front/median.hpp"

namespace chirpd::dsp::pulse {

/// Whitening is a filter of kTile taps, applied to kWhiteningHop samples at a time.
inline constexpr int kWhiteningSize = 4 * kTile;
inline constexpr int kWhiteningHop = 2 * kTile;
/// The most tiles that one estimate of the spectrum takes.
inline constexpr int kSpectrumTiles = noise::kSortSize;
/// The periodograms that every back end takes at once.
inline constexpr int kLeastProbes = 16;
/// The host reads one batch's noise while the back end measures the next.
inline constexpr int kNoiseSlots = 2;
inline constexpr std::size_t kCacheLine = 64;

/// Consecutive tiles or blocks.
struct Range {
  std::int64_t first = 0;
  int count = 0;

  [[nodiscard]] CHIRPD_HOST_DEVICE std::int64_t end() const { return first + count; }
};

/// Positions from `start` up to `end`.
struct Span {
  std::int64_t start = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t width() const { return end - start; }
  [[nodiscard]] bool overlaps(Span other) const { return start < other.end && other.start < end; }
  [[nodiscard]] Span within(Span bounds) const {
    const std::int64_t first = std::clamp(start, bounds.start, bounds.end);
    return {first, std::clamp(end, first, bounds.end)};
  }
  [[nodiscard]] Span padded(std::int64_t by) const { return {start - by, end + by}; }
  [[nodiscard]] Span joined(Span other) const {
    return {std::min(start, other.start), std::max(end, other.end)};
  }

  friend bool operator==(const Span&, const Span&) = default;
};

/// A copy of some samples, or of one trial's outputs within a block, in a SampleMemory.
struct Chunk {
  static constexpr int kSize = 4096;    ///< At most. The span is whole segments.
  static constexpr int kNoFilter = -1;  ///< In place of a trial, for the samples.

  Span span;
  int trial = 0;
  float* power = nullptr;  ///< Over all channels. The other arrays follow it.

  [[nodiscard]] CHIRPD_HOST_DEVICE float* segment_sums() const { return power + kSize; }
  [[nodiscard]] CHIRPD_HOST_DEVICE float* re(std::int64_t channel) const {
    return power + floats(channel);
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE float* im(std::int64_t channel) const {
    return re(channel) + kSize;
  }
  [[nodiscard]] CHIRPD_HOST_DEVICE static std::int64_t floats(std::int64_t channels) {
    return kSize + kSize / kSegment + 2 * channels * kSize;
  }
};

struct TileChoice {
  int channel = 0;
  int count = 0;
  std::int64_t tiles[kSpectrumTiles] = {};
};

/// The means of one bin's powers over some tiles.
template <class V>
struct BinPower {
  V lasting;  ///< Without those far above the lower quartile: what is off now and then stays out.
  V all;
};
using TileSpectrum = BinPower<float[kTile]>;

template <class V, class Power>
CHIRPD_HOST_DEVICE BinPower<V> bin_power(int count, Power power) {
  const V limit = noise::lower_quartile_of<V>(count, power) * 30.0F;
  V all{};
  V sum{};
  V kept{};
  for (int i = 0; i < count; ++i) {
    const V value = power(i);
    all += value;
    sum += value <= limit ? value : V{};
    kept += value <= limit ? V{} + 1.0F : V{};
  }
  return {sum / kept, all / static_cast<float>(count)};
}

/// All of the pulse detector's work on samples and cells, which each back end does its own way.
///
/// Positions count samples from the latest break, and `end` is the first one that does not exist
/// (yet); samples outside read as zeros. Arrays by tile are [tile][channel]. A result is valid
/// until the next call of its function.
class Engine : public front::Intake {
 public:
  // The stages, in the order in which a sample meets them. Each takes up to
  // PulseDesign::batch_tiles.

  /// Starts to convert the tiles into the ring of samples.
  virtual void survey(Range tiles, std::int64_t end) = 0;
  /// Waits for that. The tiles' uploads may be overwritten only then.
  virtual const TileSurvey* surveys() = 0;
  virtual void centre(Range tiles, std::span<const TileOffset> offsets) = 0;
  /// The ring as centre() has left it, for pictures. The stages that follow may change it.
  [[nodiscard]] virtual picture::Tiles centred_tiles() = 0;
  /// For up to PulseDesign::batch_choices, through a Blackman-Harris window.
  virtual std::span<const TileSpectrum> spectra(std::span<const TileChoice> choices) = 0;
  /// Through the same window, kTile powers summed over the channels for each of `count` starts that
  /// are `step` apart. Up to PulseDesign::batch_probes, and only with PulseDesign::carrier_slices.
  virtual const float* periodograms(std::int64_t start, std::int64_t step, int count,
                                    std::int64_t end) = 0;
  /// kWhiteningSize gains, for the calls of whiten() that follow.
  virtual void set_whitening(int channel, std::span<const float> gains) = 0;
  virtual void whiten(Range hops, std::int64_t end) = 0;
  /// Starts to fill one of kNoiseSlots.
  virtual void measure(Range tiles, int slot) = 0;
  /// Waits for that. Another thread may call it, beside any call for the other slot.
  virtual const TileNoise* noise(int slot) = 0;
  virtual void scale(Range tiles, std::span<const float> gains) = 0;
  /// Turns scaled samples into zeros.
  virtual void blank(std::span<const Span> spans) = 0;

  /// Up to PulseDesign::batch_blocks. At most PulseDesign::depth batches may be started and not
  /// collected.
  virtual void start(Range blocks, std::span<const Gate> gates, std::int64_t end) = 0;
  /// Waits for the oldest batch. Its clusters' leaders come in any order.
  virtual std::span<Trigger> collect(Range blocks) = 0;

  /// Fills up to PulseDesign::batch_chunks, in one wait. Outputs are those of blocks that were
  /// collected no more than PulseDesign::history_blocks ago. Several threads may call it at once,
  /// and for samples, beside any stage that leaves those alone.
  virtual void read(std::span<const Chunk> chunks) = 0;
};

}  // namespace chirpd::dsp::pulse
