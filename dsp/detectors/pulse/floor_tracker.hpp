#pragma once

#include <cstdint>
#include <vector>

#include "dsp/detectors/pulse/design.hpp"
#include "dsp/detectors/pulse/gain_drift.hpp"
#include "dsp/detectors/pulse/noise_summary.hpp"

namespace chirpd::dsp::pulse {

/// One channel's noise power, slice by slice. It looks ahead: what is higher for
/// PulseDesign::ahead_slices on end is a new floor from its first sample on, and anything shorter
/// is a pulse and leaves the floor alone. A gain that moves smoothly is followed as it goes.
class FloorTracker {
 public:
  /// Keeps the reference.
  explicit FloorTracker(const PulseDesign& design);

  /// The next tile as it was measured, which may hold less noise than can be searched against. It
  /// must stay in place until keep(). `passed` is the share of the band that whitening keeps, and
  /// `last` marks a stream's last tile. A slice's last tile may make a floor ready.
  void add(const TileNoise& tile, const TileSurvey& survey, float passed, bool last);
  /// Copies the tiles that it still needs.
  void keep();
  /// Says that silent tiles came before the first.
  void note_silence() { after_silence_ = true; }
  /// Before a break: makes every slice so far ready, a partial one too.
  void flush();

  [[nodiscard]] bool ready() const {
    const int needed = flushing_ ? 1 : warm_ ? design_.ahead_slices + 1 : design_.warm_slices;
    return slices_.size() >= next_ + needed;
  }
  /// Returns whether the floor will step at the next slice. A rise lies in that slice or the one
  /// after, and a fall in it or the one before.
  bool prepare();
  [[nodiscard]] bool next_is_silent() const { return slices_[next_]->samples == 0; }
  /// Whether the floor is on or near a slope, so that the noise may not be as it was measured.
  [[nodiscard]] bool drifts() const { return drift_.moves(); }

  /// The next slice's floor: at a step the higher one, and 0 while nothing is known.
  float next();

  // These describe the noise as of the latest floor.
  [[nodiscard]] float power() const { return long_run_.power; }
  [[nodiscard]] double samples() const { return long_run_.samples; }  ///< Behind the floor.
  /// In units of the floor, so that the floor's own errors count as scatter.
  [[nodiscard]] const TileNoise& character() const { return character_; }
  /// A slice's relative variance about the floor times its samples, and the slices that show it.
  [[nodiscard]] double slice_cluster() const { return cluster_.power; }
  [[nodiscard]] double cluster_slices() const { return cluster_.samples; }

 private:
  using Slices = std::span<const TileNoise* const>;

  /// A mean that forgets once it has enough.
  struct Average {
    float power = 0;
    double samples = 0;
    void add(float value, double weight, double most);
  };

  /// What the next few slices leave possible. In steady noise that is seldom anything, which spares
  /// the exact tests and their logarithms.
  struct Signs {
    bool rise = true;
    bool fall = true;
    bool weak_pulse = true;
  };

  [[nodiscard]] bool silence_is_floor() const { return noisy_tiles_ <= 0 && !design_.filtered(); }
  [[nodiscard]] Slices waiting(std::size_t most) const;
  /// They last until the next call.
  [[nodiscard]] std::span<const TileNoise> copies_of(Slices slices);
  [[nodiscard]] float deviations(const TileNoise& slice) const;
  void read_signs();
  [[nodiscard]] bool suspect(const TileNoise& slice);
  [[nodiscard]] bool rises() const;
  [[nodiscard]] bool is_train_on_floor();
  [[nodiscard]] bool falls() const;
  void start_again(Slices slices);
  void take_character(QuietNoise quiet, bool sure);
  bool follow_drift(GainDrift::Floor floor);
  void follow(const TileNoise& slice);
  void add_tile(const TileNoise& tile);
  void add_gaussian(float power, float samples);
  void close_slice();
  void add_slice(const TileNoise& slice);
  void keep(std::size_t index);

  const PulseDesign& design_;
  float step_power_;
  std::int64_t noisy_tiles_ = 0;  ///< Less those with a steady envelope.
  float silent_floor_ = 0;
  bool after_silence_ = false;
  std::vector<TileNoise> tiles_;
  std::vector<const TileNoise*> slices_;  ///< Those from `next_` on are waiting.
  std::size_t next_ = 0;
  std::size_t erased_ = 0;       ///< From the front of those, so far.
  std::vector<TileNoise> kept_;  ///< Circular, with a place for each that waits.
  std::vector<TileNoise> copies_;
  std::vector<float> scratch_;
  bool flushing_ = false;
  bool warm_ = false;
  bool swelling_ = false;  ///< A signal has stepped it up, and it has not been at rest since.
  /// The lowest power since a step, which covers a signal that decays. It holds for
  /// so many slices first.
  float onset_ = 0;
  int onset_slices_ = 0;
  enum class Step : std::uint8_t { none, rise, fall, drift } step_ = Step::none;
  Signs signs_;
  std::size_t counted_ = 0;  ///< Waiting slices that the averages hold already.
  int high_run_ = 0;         ///< The latest slices that were all above the floor.
  int suspects_ = 0;         ///< Waiting slices that are high together.
  int train_slices_ = 0;     ///< Waiting slices that were seen to hold a train.
  int hot_test_age_ = 0;
  HotTest hot_;
  GainDrift drift_;
  Average long_run_;
  Average short_run_;
  Average cluster_;
  TileNoise character_;
};

}  // namespace chirpd::dsp::pulse
