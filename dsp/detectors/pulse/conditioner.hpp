#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "dsp/detectors/pulse/floor_tracker.hpp"
#include "dsp/detectors/pulse/offset_tracker.hpp"
#include "dsp/detectors/pulse/shaping.hpp"
#include "dsp/detectors/pulse/shared_noise.hpp"

namespace chirpd::dsp::pulse {

/// Steers a back end from raw samples to centred, whitened ones whose noise has a power of 1 over
/// all channels, and keeps the noise estimate that this takes. Every decision falls on a grid of
/// positions, so it does not matter when it is called.
class Conditioner {
 public:
  /// Keeps the references, but for `search` and `response`.
  Conditioner(const PulseDesign& design, const Search& search, const ResponseTraits& response,
              Engine& engine, Series& samples, ThresholdModel& model);

  /// Is told of each tile once, between centring and whitening.
  using Onlooker = std::function<void(Range, TileRecords&)>;

  /// Is called, at most once, when the back end has surveyed every whole tile and is left idle
  /// while the floor is followed. Samples that it uploads then cost no wait.
  using Lull = std::function<void()>;

  /// Goes as far as `received` samples allow, or with `last` to their end.
  void advance(std::int64_t received, bool last, const Onlooker& onlooker = {},
               const Lull& lull = {});
  /// Says that constant samples came before the first.
  void note_silence() {
    for (FloorTracker& tracker : floor_trackers_) tracker.note_silence();
  }
  /// Positions start again at 0. The noise estimate is kept.
  void mark_break();

  /// Samples that the staging buffer no longer has to hold.
  [[nodiscard]] std::int64_t surveyed() const { return surveyed_ * kTile; }
  /// Samples that are ready to search.
  [[nodiscard]] std::int64_t scaled() const { return scaled_ * kTile; }
  /// In the samples surveyed since the last call.
  [[nodiscard]] std::uint64_t take_nonfinite();
  /// In those after them.
  [[nodiscard]] std::uint64_t waiting_nonfinite(std::int64_t received);

  [[nodiscard]] NoiseRecord& record() { return record_; }
  /// Over all channels, with the absolute power of the latest floor.
  [[nodiscard]] TileNoise latest_noise() const;
  /// As Detector::noise_dbfs. Where coloured noise is flattened, it is that of the typical bin.
  [[nodiscard]] std::optional<double> noise_dbfs() const;

 private:
  [[nodiscard]] Range next_range(std::int64_t from, std::int64_t to) const;
  void survey(std::int64_t tiles, std::int64_t end);
  void warm_up();
  void centre(bool last);
  void measure(std::int64_t tiles, bool last, const Lull& lull);
  [[nodiscard]] float offset_error(std::int64_t tile, int channel);
  [[nodiscard]] NoiseRecord::Input input_of(std::int64_t tile, const TileNoise* noise);
  void settle_slices(bool last);
  void update_thresholds();
  [[nodiscard]] bool near_missing(std::int64_t tile, int channel, bool last);
  void add_gains(int live, bool last);
  void apply_gains();

  const PulseDesign& design_;
  Engine& engine_;
  Series& samples_;
  ThresholdModel& model_;
  TileRecords tiles_;
  NoiseRecord record_;
  SharedNoise shared_noise_;
  std::optional<Shaping> shaping_;
  std::vector<OffsetTracker> offset_trackers_;
  std::vector<FloorTracker> floor_trackers_;
  std::vector<TileOffset> offsets_;
  std::vector<float> floors_;  ///< Of the latest slice.
  std::vector<float> gains_;
  bool warm_ = false;
  bool first_segment_ = true;
  bool silent_ = false;  ///< The latest slice was dead in every channel.
  int live_channels_ = -1;
  bool drifts_ = false;
  float noted_floor_ = 0;            ///< As of the latest step.
  std::int64_t thresholds_due_ = 0;  ///< In slices.
  std::uint64_t nonfinite_ = 0;

  // Tiles that have passed each stage.
  std::int64_t surveyed_ = 0;
  std::int64_t followed_ = 0;  ///< By the offset trackers.
  std::int64_t centred_ = 0;
  std::int64_t shown_ = 0;
  std::int64_t measured_ = 0;
  std::int64_t scaled_ = 0;
  std::int64_t slice_ = 0;
};

}  // namespace chirpd::dsp::pulse
