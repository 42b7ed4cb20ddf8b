#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <random>
#include <string_view>
#include <vector>

#include "dsp/detector.hpp"
#include "tools/bench/scoreboard/verdict.hpp"
#include "tools/synth/faults.hpp"

namespace chirpd::bench::scoreboard {

/// A signal before it has a time, a frequency and a level. Frequencies are in cycles a sample.
struct Transmission {
  std::string_view kind;
  synth::Signal samples{};
  double threshold_power = 0;     ///< That brings its best cell to the planned threshold.
  double bandwidth = 1;           ///< At one instant. From 1 up it stays in the middle of the band.
  double sweep = 0;               ///< Over each part.
  std::vector<Interval> parts{};  ///< Each is a signal of the truth. None stands for the whole.
  double trial = 0;
  double trial_reach = Sent{}.trial_reach;
  bool intruder = false;
};

/// What keeps a scene fair to one search.
struct Spacing {
  std::int64_t samples = 0;  ///< Signals are at least this far apart in time,
  double frequency = 1;      ///< or else in frequency, and as far from 0 Hz if it is under 1.
  double reach = 0;          ///< How far outside a signal's band a detection may lie.
  std::int64_t slack = 0;    ///< As in Truth.
  std::int64_t click_slack = 0;
  bool bridges_losses = false;  ///< Long signals may lie across lost samples.
};

/// A scene being made: a receiver's noise, the signals put into it so far, and their truth.
class Stage {
 public:
  Stage(const dsp::Input& its_input, const dsp::Plan& its_plan, const Spacing& spacing,
        const synth::Fault& its_fault, std::mt19937_64& its_random);

  /// Puts it where it is clear of the others, or leaves it out if it finds no such place.
  void place(const Transmission& sent);

  /// Whether the receiver hears all of this span.
  [[nodiscard]] bool hears(Interval span) const;

  /// From 6 to 30 dB.
  [[nodiscard]] double draw_margin_db();

  const dsp::Input& input;
  const dsp::Plan& plan;
  const synth::Fault& fault;
  std::mt19937_64& random;
  synth::Signal samples;
  Truth truth;

 private:
  struct Box {
    Interval span;
    double middle = 0;
    double half = 0;
  };
  [[nodiscard]] bool is_free(const Box& box) const;

  Spacing spacing_;
  std::vector<Box> taken_;
};

/// A search, and the scenes that suit it.
struct Case {
  std::string_view name;
  dsp::Search search;  ///< Of cf32 samples. The fault sets its channels.
  std::int64_t samples = 0;
  Spacing spacing;
  std::function<void(Stage&)> fill;
  std::string_view position_key = "offset_hz";  ///< The fields that place a detection.
  std::string_view trial_key{};
};

}  // namespace chirpd::bench::scoreboard
