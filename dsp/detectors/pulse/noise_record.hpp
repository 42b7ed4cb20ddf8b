#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <optional>
#include <utility>
#include <vector>

#include "dsp/detectors/pulse/design.hpp"
#include "dsp/detectors/pulse/stop_bands.hpp"
#include "dsp/detectors/pulse/thresholds.hpp"

namespace chirpd::dsp::pulse {

/// The share of a pulse's energy that a filter moves to given distances from it.
class Ringing {
 public:
  Ringing() = default;
  /// From the share at each distance.
  explicit Ringing(const std::vector<float>& spread);

  /// On one side, at distances from `near` up to `far`.
  [[nodiscard]] double between(std::int64_t near, std::int64_t far) const;

 private:
  std::vector<double> beyond_{0.0};
};

/// What the whitening filters do to a pulse.
struct Whitening {
  Ringing ringing;
  StopBands stops;
  float click = 0;                   ///< Whitener::click_energy().
  float stopped = 0;                 ///< Whitener::stopped_power().
  std::optional<double> new_line{};  ///< Whitener::new_line(), of any channel.
  float modulated = 0;  ///< That part of `stopped` which is modulated carriers in notches.
};

/// A step of the floor, with absolute powers. It lies within a slice of this one.
struct FloorStep {
  std::int64_t position = 0;
  TileNoise before;
  TileNoise after;
  bool smooth = false;  ///< It has slid by kSmooth since the step before.
  bool swells = false;  ///< The power was on the move before it.

  static constexpr float kSmooth = 1.2F;
};

/// The share of a long signal's power that may stay behind it.
inline constexpr float kCarrierTail = 0.01F;

/// A notched carrier has begun, grown or ended.
struct CarrierReading {
  std::int64_t position = 0;
  int lane = 0;
  float power = 0;       ///< As a floor is measured. 0 at its end.
  double frequency = 0;  ///< In cycles a sample.
};

/// What was known of the noise at each position. Blocks are searched and merged well after their
/// noise is measured, and how long after must make no difference.
class NoiseRecord {
 public:
  /// Keeps the reference.
  explicit NoiseRecord(const PulseDesign& design);

  /// Each holds from `position` on.
  void add(std::int64_t position, const Thresholds& thresholds);
  void add(std::int64_t position, Whitening whitening);
  void add(const CarrierReading& reading);
  /// A tile's powers, as means over the channels.
  struct Input {
    float level = 0;    ///< Without short pulses or ignored bands, but with blanked carriers.
    float quiet = 0;    ///< Before whitening, without short pulses,
    float overall = 0;  ///< and with them.
  };
  // Past those that extend_to() has named, another thread may set and mark tiles and slices.
  void set_input(std::int64_t tile, Input input) { inputs_[tile & (inputs_.size() - 1)] = input; }
  void set_floor(std::int64_t slice, float power) { floors_[place_of(slice)] = {power}; }
  /// Why part of a slice may lie under its floor. Each implies the one before.
  enum class Flaw : std::uint8_t { none, raised_floor, missing_samples };
  void mark(std::int64_t slice, Flaw flaw) {
    Flaw& own = floors_[place_of(slice)].flaw;
    own = std::max(own, flaw);
  }
  /// So many have been set.
  void extend_to(std::int64_t tiles, std::int64_t slices);

  /// Fixes the next block's thresholds: at each level, the highest among its inputs.
  const Gate& settle(std::int64_t block);

  /// Of a block that is settled. They stay in place until they are forgotten.
  [[nodiscard]] const Thresholds& thresholds_of(std::int64_t block) const;
  [[nodiscard]] const Thresholds& thresholds_at(std::int64_t position) const;
  [[nodiscard]] const Whitening& whitening_at(std::int64_t position) const;
  /// The mean over channels, as a share of full scale.
  [[nodiscard]] float floor_at(std::int64_t position) const { return slice_at(position).power; }
  /// Input::level in a slice. It is known for the floor's look-ahead too.
  [[nodiscard]] float level_at(std::int64_t position) const;
  /// The lowest Input::quiet and the highest Input::overall.
  [[nodiscard]] std::pair<float, float> input_range(Span span) const;
  /// The worst from `start` up to `end`. Samples outside the stream are missing.
  [[nodiscard]] Flaw flaw_in(std::int64_t start, std::int64_t end) const;

  void forget_before(std::int64_t position);
  /// After a break: the latest entries hold from the start.
  void restart();

  std::deque<FloorStep> steps;          ///< Those that no one has taken yet.
  std::deque<CarrierReading> readings;  ///< Likewise, by position.
  std::deque<std::int64_t> loud_tiles;  ///< Likewise: see Blanker::is_loud().

 private:
  template <class Value>
  struct From {
    std::int64_t position;
    Value value;
  };

  const PulseDesign& design_;
  std::deque<From<Thresholds>> thresholds_;
  std::int64_t settled_ = 0;  ///< The place among those at which the latest block starts.
  std::deque<From<Thresholds>> blocks_;  ///< From the start of a block on.
  std::pair<std::int64_t, std::int64_t>
      merged_;  ///< The first and last entry in the latest of those.
  std::deque<From<Whitening>> whitening_{{0, {}}};
  [[nodiscard]] const Input& input_of(std::int64_t tile) const {
    return inputs_[std::clamp<std::int64_t>(tile, 0, last_tile_) & (inputs_.size() - 1)];
  }
  struct Floor {
    float power = 0;
    Flaw flaw = Flaw::none;
  };
  [[nodiscard]] std::size_t place_of(std::int64_t slice) const {
    return slice & (floors_.size() - 1);
  }
  [[nodiscard]] const Floor& slice_at(std::int64_t position) const;

  std::vector<Floor> floors_;  ///< Circular, and a power of two long.
  std::vector<Input> inputs_;  ///< Likewise.
  std::int64_t last_slice_ = 0;
  std::int64_t last_tile_ = 0;
};

}  // namespace chirpd::dsp::pulse
