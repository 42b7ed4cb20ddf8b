#pragma once

#include "dsp/detectors/burst/copies.hpp"
#include "dsp/detectors/burst/fitter.hpp"
#include "dsp/detectors/burst/harmonics.hpp"

namespace chirpd::dsp::burst {

/// The click of a hop has the skirts of two tones, which add in amplitude between them.
inline constexpr double kHopSkirt = 4;

/// Tells which tracks are parts of one transmission, and which are only the doing of another, or of
/// the receiver.
class Kinship {
 public:
  /// Keeps the references.
  Kinship(const BurstDesign& design, const Spectrogram& map, const Fitter& fitter)
      : design_(design),
        map_(map),
        fitter_(fitter),
        harmonics_(design, map),
        copies_(design, map) {}

  /// From what shows while both are on.
  [[nodiscard]] bool are_one(const Track& a, const Track& b) const;
  /// Sidebands or tones that lie apart are known only by starting and ending together.
  [[nodiscard]] bool are_one_at_end(const Track& a, const Track& b) const;
  /// However far apart they lie, and also if the sideband lasts only as long as a preamble. One
  /// that is too weak to widen the transmission is a ghost instead.
  [[nodiscard]] bool are_carrier_and_sideband(const Track& a, const Track& b) const;
  /// Whether it is a line of the periodic modulation of a carrier in `strong`.
  [[nodiscard]] bool is_harmonic(const Track& weak, const Track& strong) const;
  /// One that is too weak or too unsure to be measured with the carrier.
  [[nodiscard]] bool is_ghost_harmonic(const Track& weak, const Track& strong) const;

  /// Whether a box that fired lies on a track's skirt, which rises from there to its core.
  [[nodiscard]] bool is_on_skirt(Frames span, Columns band, const Track& strong) const;
  [[nodiscard]] bool is_ghost_of(const Track& weak, const Track& strong) const;
  /// Whether it has the waveform of a stronger one of the `tracks`.
  [[nodiscard]] bool is_copy(const Track& weak, const Tracks& tracks) const;
  [[nodiscard]] bool is_artefact(const Track& track) const;
  /// Whether a track of so many samples is a peak in the spectrum of an impulse.
  [[nodiscard]] bool is_spark(const Track& track, std::int64_t samples) const;
  /// Whether it is what the front end has left of an offset that moves.
  [[nodiscard]] bool is_offset(const Track& track, const BurstEstimate& estimate) const;
  /// Whether a track that outlasts a strong one may have been only its skirt until then.
  [[nodiscard]] bool began_as_skirt(const Track& weak, const Track& strong) const;
  /// Of the spectrum on both sides, and by more than a speckle of that would.
  [[nodiscard]] bool stands_out(const Track& track, Frames frames) const;
  [[nodiscard]] bool stands_out(const Track& track) const { return stands_out(track, track.span); }
  [[nodiscard]] bool is_under_skirt(const Track& weak, const Track& strong,
                                    double margin = 1) const;

 private:
  [[nodiscard]] std::int64_t slack(const Track& a, const Track& b) const;
  [[nodiscard]] bool start_together(const Track& a, const Track& b) const;
  [[nodiscard]] bool are_first_seen_together(const Track& a, const Track& b) const;
  [[nodiscard]] bool end_together(const Track& a, const Track& b) const;
  [[nodiscard]] bool are_lopsided(const Track& a, const Track& b) const;
  [[nodiscard]] bool has_twin(const Track& weak, const Track& strong) const;
  [[nodiscard]] bool follows(const Track& weak, const Track& strong) const;
  [[nodiscard]] bool is_keyed_at(const Track& track, std::int64_t frame) const;
  [[nodiscard]] bool is_noise_outside(const Track& weak, const Track& strong) const;
  [[nodiscard]] bool is_skirt_and_noise(const Track& weak, const Track& strong) const;
  [[nodiscard]] float noise_among(Frames frames, Columns band, double share) const;
  [[nodiscard]] bool is_spark_train(const Track& track) const;
  [[nodiscard]] bool adds_no_power(const Track& track) const;
  [[nodiscard]] bool is_lobe(const Track& weak, const Track& strong) const;

  const BurstDesign& design_;
  const Spectrogram& map_;
  const Fitter& fitter_;
  // They keep nothing between calls.
  mutable Harmonics harmonics_;
  mutable Copies copies_;
};

}  // namespace chirpd::dsp::burst
