#pragma once

#include <optional>

#include "dsp/cpu/host_transform.hpp"
#include "dsp/detectors/burst/track.hpp"

namespace chirpd::dsp::burst {

/// Knows the lines of a periodic modulation by their phases. Its fundamental is a pair of equal
/// lines on both sides of the carrier, and the others lie at whole multiples of that distance. All
/// are locked to the carrier, as the oscillators of separate senders are not.
class Harmonics {
 public:
  /// Keeps the references.
  Harmonics(const BurstDesign& design, const Spectrogram& map)
      : design_(design), map_(map), transform_(4L * kLongestBox) {}

  /// Whether `weak` is such a line of a carrier in `strong`, in the latest frames that they share.
  [[nodiscard]] bool is_line_of(const Track& weak, const Track& strong);

 private:
  /// Frequencies are in columns.
  [[nodiscard]] std::optional<double> find_carrier(const Track& strong);
  [[nodiscard]] std::optional<double> find_offset(const Track& strong);
  [[nodiscard]] bool is_line_of(const Track& weak, const Track& strong, double carrier);
  [[nodiscard]] std::optional<double> find_line(const Track& weak, double carrier);
  [[nodiscard]] bool is_fundamental(double carrier, double apart, std::int64_t start) const;
  [[nodiscard]] int top_of(Columns band, Frames frames) const;
  [[nodiscard]] double energy_at(double frequency, Frames frames) const;
  [[nodiscard]] double floor_at(double frequency) const;
  /// A cell's value, with the carrier's phase taken out.
  [[nodiscard]] std::complex<double> demodulated(std::int64_t frame, int column) const;
  [[nodiscard]] bool is_steady(int column, double squared_sum) const;

  const BurstDesign& design_;
  const Spectrogram& map_;
  cpu::HostTransform transform_;
  // Of the latest call:
  Frames frames_;
  std::optional<int> carrier_column_;  ///< None if the front end takes it for an offset.
};

}  // namespace chirpd::dsp::burst
