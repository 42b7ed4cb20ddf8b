#pragma once

#include <array>
#include <cstdint>
#include <random>
#include <string_view>
#include <vector>

#include "tools/synth/signals.hpp"

namespace chirpd::synth {

/// Samples from `begin` up to `end`.
struct Interval {
  std::int64_t begin = 0;
  std::int64_t end = 0;

  [[nodiscard]] std::int64_t size() const { return end - begin; }
  [[nodiscard]] bool meets(Interval other, std::int64_t slack = 0) const {
    return begin < other.end + slack && other.begin < end + slack;
  }
};

/// One thing that a real receiver does wrong, of a random size and at random times.
class Fault {
 public:
  enum class Kind : std::uint8_t {
    none,
    offset_step,
    offset_slide,
    offset_wander,
    offset_settle,
    gain_step,
    gain_slide,
    gain_wander,
    gain_settle,
    loud,   ///< A stretch of more noise, in which signals do not grow.
    lost,   ///< Short runs of zeros, where packets were dropped.
    muted,  ///< A long one.
    filter,
    quantised,
    mirror,
    shared,  ///< Two channels, with much of their noise in common.
  };
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"clean", "offset-step", "offset-slide", "offset-wander", "offset-settle", "gain-step",
       "gain-slide", "gain-wander", "gain-settle", "loud", "lost", "muted", "filter", "quantised",
       "mirror", "shared"});

  Fault(Kind kind, std::int64_t samples, std::mt19937_64& random);

  [[nodiscard]] Kind kind() const { return kind_; }
  [[nodiscard]] int channels() const { return kind_ == Kind::shared ? 2 : 1; }

  /// Where it is loud, lost or muted. A step is an interval of no length.
  [[nodiscard]] const std::vector<Interval>& intervals() const { return intervals_; }

  /// Signals pass unharmed up to this frequency of either sign, in cycles a sample.
  [[nodiscard]] double band_edge() const { return kind_ == Kind::filter ? size_ : 0.5; }

  /// The most noise that a signal meets there, over that of a clean receiver.
  [[nodiscard]] double noise_rise(Interval where) const;

  /// The receiver's noise, of power 1 where it is not loud. Channels are interleaved.
  [[nodiscard]] Signal make_noise(std::mt19937_64& random) const;

  /// Does the rest to the sum of that noise and the signals.
  void apply(Signal& samples) const;

 private:
  /// How much of a changing offset or gain there is at a sample, from -1 to 1.
  [[nodiscard]] double course(std::int64_t sample) const;

  Kind kind_;
  std::int64_t samples_;
  double size_ = 0;  ///< In the unit that the constructor names for each kind.
  double phase_;     ///< In radians.
  double cycles_;    ///< Of wandering, in the whole recording.
  std::vector<Interval> intervals_;
};

}  // namespace chirpd::synth
