#pragma once

#include <optional>
#include <vector>

#include "dsp/detectors/burst/track.hpp"

namespace chirpd::dsp::burst {

/// Every box on a strong signal's skirts fires, so they have a search of their own. Their lobes
/// stay where they are, and what the sender does to them it does on both sides and over many
/// columns. So a band that alone has risen holds another signal.
class SkirtSearch {
 public:
  /// Keeps the reference.
  explicit SkirtSearch(const Spectrogram& map) : map_(map) {}

  /// The box that has risen most in the two epochs up to `end`, with its skirt.
  [[nodiscard]] std::optional<Track> operator()(const Track& strong, std::int64_t end);

 private:
  void sum(Frames frames, Columns band, std::vector<double>& sums) const;

  const Spectrogram& map_;
  // Powers, summed up to each step of columns.
  std::vector<double> before_;
  std::vector<double> now_;
};

}  // namespace chirpd::dsp::burst
