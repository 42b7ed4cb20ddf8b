#pragma once

#include <cstddef>

namespace chirpd::io {

/// A band that is cut into equal coarse channels.
struct CoarseBand {
  double middle_hz;
  double width_hz;  ///< Negative if the channels fall.
  std::size_t channels;
  bool complex;

  /// A channel's `center-freq`: its middle, or for real samples the edge that they start from.
  [[nodiscard]] double center_hz_of(std::size_t channel) const {
    const double place = static_cast<double>(channel) + (complex ? 0.5 : 0);
    return middle_hz + width_hz * (place / static_cast<double>(channels) - 0.5);
  }
};

}  // namespace chirpd::io
