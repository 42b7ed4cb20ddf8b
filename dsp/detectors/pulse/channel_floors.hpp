#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "dsp/detectors/pulse/floor_tracker.hpp"
#include "dsp/detectors/pulse/noise_record.hpp"
#include "dsp/detectors/pulse/shared_noise.hpp"
#include "dsp/detectors/pulse/tile_records.hpp"

namespace chirpd::dsp::pulse {

/// Follows the floors of all channels, and the thresholds that go with them. follow() may have a
/// thread of its own, since nothing that it finds can be seen in the record before publish().
class alignas(kCacheLine) ChannelFloors {
 public:
  /// Keeps the references. `look` is for SharedNoise.
  ChannelFloors(const PulseDesign& design, Engine& engine, const SampleMemory& look,
                ThresholdModel& model, const TileRecords& tiles, NoiseRecord& record);

  /// Takes the next tiles. `passed` is the share of the band that whitening keeps, and `last` says
  /// that a break follows.
  void follow(std::span<const TileNoise> noise, float passed, bool last);
  /// Also appends each channel's floor in the slices that were settled.
  void publish(std::vector<float>& floors);

  /// Says that constant samples came before the first.
  void note_silence() {
    for (FloorTracker& tracker : trackers_) tracker.note_silence();
  }
  /// Positions start again at 0.
  void mark_break() { followed_ = slice_ = 0; }

  /// Over all channels, with the absolute power of the latest floor.
  [[nodiscard]] TileNoise latest_noise() const;

 private:
  [[nodiscard]] NoiseRecord::Input input_of(std::int64_t tile, const TileNoise* noise) const;
  void prefetch(std::size_t most_bytes);
  void settle_slices();
  void update_thresholds();

  const PulseDesign& design_;
  ThresholdModel& model_;
  const TileRecords& tiles_;
  NoiseRecord& record_;
  SharedNoise shared_noise_;
  std::vector<FloorTracker> trackers_;
  std::span<const std::byte> unfetched_;  ///< Of a tile that comes soon.
  bool silent_ = false;                   ///< The latest slice was dead in every channel.
  int live_channels_ = -1;
  bool drifts_ = false;
  float noted_floor_ = 0;            ///< As of the latest step.
  std::int64_t thresholds_due_ = 0;  ///< In slices.
  std::int64_t followed_ = 0;        ///< In tiles.
  std::int64_t slice_ = 0;

  // Not published yet.
  std::vector<float> floors_;  ///< [slice][channel]
  std::vector<FloorStep> steps_;
  std::vector<std::int64_t> loud_tiles_;
  std::vector<std::pair<std::int64_t, Thresholds>> thresholds_;
};

}  // namespace chirpd::dsp::pulse
