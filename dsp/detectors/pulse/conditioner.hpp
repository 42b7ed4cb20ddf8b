#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/pulse/channel_floors.hpp"
#include "dsp/detectors/pulse/offset_tracker.hpp"
#include "dsp/detectors/pulse/shaping.hpp"

namespace chirpd::dsp::pulse {

/// Steers a back end from raw samples to centred, whitened ones whose noise has a power of 1 over
/// all channels, and keeps the noise estimate that this takes. Every decision falls on a grid of
/// positions, so it does not matter when it is called.
///
/// Tiles pass in three rounds of follow_beside(): they are prepared in one, their floor is followed
/// in the next, and they are scaled in the third.
class Conditioner {
 public:
  /// Keeps the references, but for `search` and `response`. `look` is for SharedNoise.
  Conditioner(const PulseDesign& design, const Search& search, const ResponseTraits& response,
              Engine& engine, const SampleMemory& look, ThresholdModel& model);

  /// Is told of each tile once, between centring and whitening.
  using Onlooker = std::function<void(Range, TileRecords&)>;

  /// Is called, at most once, when the back end has surveyed every whole tile and so has room for
  /// more samples.
  using Lull = std::function<void()>;

  /// Follows the floor of the tiles that were prepared before. Meanwhile it scales those whose
  /// floor is known, and then calls `other`, which may use all of this class but noise_dbfs().
  void follow_beside(cpu::ThreadPool& pool, const std::function<void()>& other);
  /// Has the back end start on the whole tiles among `received` samples, or with `last` on all. At
  /// most a batch of them is new.
  void survey(std::int64_t received, bool last);
  /// After that, and with the same arguments: centres and whitens as far as they allow.
  void prepare(std::int64_t received, bool last, const Onlooker& onlooker, const Lull& lull);
  /// Whether more is prepared than the next round takes.
  [[nodiscard]] bool lags() const { return measured_ < whitened_ || ends_; }
  /// Between two rounds: whether another has anything to do.
  [[nodiscard]] bool busy() const { return measuring_ || !unscaled_.empty(); }

  /// Says that constant samples came before the first.
  void note_silence() { floors_.note_silence(); }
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
  /// As Detector::noise_dbfs. Where coloured noise is flattened, it is that of the typical bin.
  [[nodiscard]] std::optional<double> noise_dbfs() const;

 private:
  struct Measurement {
    Range tiles;
    int slot;
    float passed;  ///< See ChannelFloors::follow().
    bool last;
  };

  [[nodiscard]] Range next_range(std::int64_t from, std::int64_t to) const;
  void take_surveys();
  void warm_up();
  void centre(bool last);
  void measure();
  [[nodiscard]] float offset_error(std::int64_t tile, int channel) const;
  [[nodiscard]] bool near_missing(std::int64_t tile, int channel) const;
  [[nodiscard]] float gain_of(std::int64_t tile, int channel, float floor, int live);
  void scale();

  const PulseDesign& design_;
  Engine& engine_;
  TileRecords tiles_;
  NoiseRecord record_;
  ChannelFloors floors_;
  std::optional<Shaping> shaping_;
  std::vector<OffsetTracker> offset_trackers_;
  std::vector<TileOffset> offsets_;
  std::optional<Measurement> measuring_;
  int slot_ = 0;
  std::vector<float> unscaled_;  ///< Floors, as [slice][channel].
  std::vector<float> gains_;
  bool warm_ = false;
  bool first_segment_ = true;
  bool ends_ = false;  ///< A break follows the whitened tiles, and no measurement has said so yet.
  std::uint64_t nonfinite_ = 0;

  // Tiles that have passed each stage.
  std::int64_t surveying_ = 0;
  std::int64_t surveyed_ = 0;
  std::int64_t followed_ = 0;  ///< By the offset trackers.
  std::int64_t centred_ = 0;
  std::int64_t shown_ = 0;
  std::int64_t whitened_ = 0;
  std::int64_t measured_ = 0;
  std::int64_t published_ = 0;
  std::int64_t scaled_ = 0;
};

}  // namespace chirpd::dsp::pulse
