#pragma once

#include <cstdint>
#include <optional>

#include "dsp/detectors/chirp/sighting.hpp"
#include "dsp/detectors/chirp/track.hpp"

namespace chirpd::dsp::chirp {

/// Lines that are further apart have a valley between them, and lie outside each other's gates.
inline constexpr double kTwinBins = 8;

/// Weighs whether a sighting belongs to a track, and moves the track to it. A sighting's mean is
/// its line, and its covariance follows from its width and SNR.
class Gate {
 public:
  struct Match {
    double cost = 0;  ///< In nats. Under 0, this track is likelier than a new signal.
    LineFilter expected;
    LineFilter::Innovation innovation;
  };

  /// Keeps the reference.
  explicit Gate(const ChirpDesign& design);

  /// Empty if the sighting is another signal.
  [[nodiscard]] std::optional<Match> match(const Track& track, const Sighting& sighting) const;
  /// Whether it is a second sharp line, close to the track's, which is in the same frame too.
  [[nodiscard]] bool runs_beside(const Track& track, const Sighting& sighting) const;
  /// No track of at least this width matches it for less, but by its score.
  [[nodiscard]] double least_cost(double track_width, const Sighting& sighting) const;
  void begin(Track& track, const Sighting& sighting) const;
  void follow(Track& track, const Sighting& sighting, const Match& match) const;

  /// A sighting can match a track only if these two meet.
  [[nodiscard]] Patch reach_of(const Track& track, std::int64_t frame_start) const;
  [[nodiscard]] static Patch reach_of(const Sighting& sighting);

  [[nodiscard]] double frames_between(std::int64_t from, std::int64_t to) const {
    return static_cast<double>(to - from) * frames_per_sample_;
  }

 private:
  [[nodiscard]] LineFilter expected(const Track& track, std::int64_t frame_start) const;
  [[nodiscard]] double rate_deviation(double width, double snr) const;
  [[nodiscard]] double hidden_width(const Sighting& sighting) const;
  [[nodiscard]] Match weigh(const Track& track, const LineFilter& line, double cost,
                            const Sighting& sighting) const;
  [[nodiscard]] std::optional<Match> on_course(const Track& track, const Sighting& sighting) const;
  [[nodiscard]] Match across_gap(const Track& track, const Sighting& sighting, double gap) const;

  const ChirpDesign& design_;
  double frames_per_sample_;
  double rate_span_;
  double memory_;  ///< What a track's running means keep from one hop to the next.
};

}  // namespace chirpd::dsp::chirp
