#pragma once

#include <cstdint>
#include <vector>

#include "dsp/detectors/chirp/design.hpp"

namespace chirpd::dsp::chirp {

/// One signal in one frame, as a line through time and frequency. Frequencies are in bins, times in
/// frame lengths, and rates in bins a frame.
struct Sighting {
  std::int64_t frame_start = 0;  ///< A sample index.
  double bin = 0;                ///< At the frame's centre, modulo the number of bins.
  double rate = 0;
  double width = 0;  ///< How well `bin` is known; a noise-like signal's whole extent.
  double snr = 0;
  double power = 0;
  bool noise_like = false;  ///< It does not stand clear of the spectrum around it.
  bool on_line = false;     ///< Where the long-term spectrum has a narrow line or a steep flank.

  /// Wider than a signal that fills a good part of the frame at a rate in the bank.
  [[nodiscard]] bool blurred() const { return width > 8; }
};

/// A frame's peaks as sightings, the strongest first. The speckles of one noise-like signal become
/// one sighting, and those in ignored bands none.
void gather_sightings(const ChirpDesign& design, const Search& search, std::int64_t frame_start,
                      std::span<const Peak> peaks, float threshold, std::vector<Sighting>& out);

/// A bin, or any alias of it, as an offset from the centre frequency within the band.
[[nodiscard]] double offset_hz_of(const ChirpDesign& design, double bin);

[[nodiscard]] bool is_ignored(const Search& search, double offset_hz, double margin_hz);

}  // namespace chirpd::dsp::chirp
