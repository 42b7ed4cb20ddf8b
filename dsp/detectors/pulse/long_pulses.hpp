#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "dsp/detectors/pulse/noise_record.hpp"
#include "dsp/detectors/pulse/sighting.hpp"
#include "dsp/detectors/pulse/tone_finder.hpp"

namespace chirpd::dsp::pulse {

/// A signal that outlasts the floor's look-ahead becomes the floor, so that pulses on top of it are
/// still found. This follows such signals from the floor's steps. A step after which the noise is
/// what it was, only stronger, is taken for one of gain, unless it is undone within
/// kLongestNoiseFrames. A floor that swells is held against the noise that it started from. A
/// carrier that is notched never becomes the floor, and its track follows a CarrierTracker's
/// readings.
class LongPulses {
 public:
  static constexpr int kLongestNoiseFrames = 32;

  /// Keeps the references.
  LongPulses(const PulseDesign& design, Series& series, NoiseRecord& record)
      : design_(design), series_(series), record_(record), tone_finder_(design) {}

  /// Appends the pieces up to about `known`, the end of the outputs that can be read. With `last`
  /// that is the end of the stream.
  void advance(std::int64_t known, bool last, std::vector<Sighting>& out);

 private:
  struct Signal {
    Sighting piece;   ///< The next one, but for its end.
    TileNoise under;  ///< The noise before it.
    TileNoise peak;   ///< With it, at its strongest.
    bool noise_like;
    /// It is blanked or in a fade, so a low floor is not its end. NoiseRecord::level_at() tells.
    bool hidden;
    double rest;  ///< That level before it,
    double top;   ///< and its highest, both at the gain of then.
    double gain = 1;
    double flutter = 0;  ///< The level's mean change from one slice to the next.

    /// A far stronger one that is blanked or ignored makes most of the level.
    [[nodiscard]] bool masked() const { return top < FloorStep::kSmooth * rest; }
  };

  [[nodiscard]] std::int64_t edge_of(const FloorStep& step, std::int64_t known);
  [[nodiscard]] const Thresholds& thresholds_before(std::int64_t position) const;
  void rate(Signal& signal, double power, std::int64_t position) const;
  void begin(Sighting piece, const TileNoise& under, const TileNoise& peak, double rest,
             double top);
  void rise(const FloorStep& step, std::int64_t known);
  void fall(const FloorStep& step, std::int64_t known, std::vector<Sighting>& out);
  [[nodiscard]] double level_ahead(std::int64_t position) const;
  [[nodiscard]] static double least_level(const Signal& signal, double tail);
  [[nodiscard]] bool breaks_off(const Signal& signal, std::int64_t position) const;
  [[nodiscard]] bool has_ended(const Signal& signal) const;
  void follow_carriers(std::int64_t known, bool last, std::vector<Sighting>& out);
  [[nodiscard]] bool stands_out(double snr, std::int64_t position) const;
  void look_under_blanking();
  void follow_levels(std::int64_t position, std::vector<Sighting>& out);
  static void report(Signal& signal, std::int64_t end, bool open, std::vector<Sighting>& out);

  const PulseDesign& design_;
  Series& series_;
  NoiseRecord& record_;
  ToneFinder tone_finder_;
  TileNoise bare_;                                ///< The noise under all signals.
  double bare_level_ = 0;                         ///< That noise's level over its floor.
  std::int64_t followed_ = 0;                     ///< The levels have been looked at up to here.
  std::vector<Signal> signals_;                   ///< Each lies on top of the one before.
  std::map<int, Signal> carriers_;                ///< By lane.
  std::int64_t carrier_edge_ = -kMaxSampleIndex;  ///< The latest start of one.
};

}  // namespace chirpd::dsp::pulse
