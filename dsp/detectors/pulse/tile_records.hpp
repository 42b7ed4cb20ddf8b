#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <vector>

#include "dsp/detectors/pulse/design.hpp"

namespace chirpd::dsp::pulse {

/// What is known of each tile until it is scaled.
class TileRecords {
 public:
  using Bands = std::array<float, kNoiseBands>;
  struct Record {
    TileSurvey survey{};
    TileOffset offset;
    float stopped_power = 0;  ///< Whitener::stopped_power() of the filter that it went through.
    std::shared_ptr<const Bands> notches;  ///< Their share of each band, if that had any.
  };

  explicit TileRecords(const PulseDesign& design)
      : tiles_(static_cast<std::int64_t>(std::bit_ceil<std::uint64_t>(design.unscaled_tiles))),
        channels_(design.input.channels),
        records_(tiles_ * channels_) {}

  [[nodiscard]] Record& at(std::int64_t tile, int channel) {
    return records_[(tile & (tiles_ - 1)) * channels_ + channel];
  }
  [[nodiscard]] const Record& at(std::int64_t tile, int channel) const {
    return records_[(tile & (tiles_ - 1)) * channels_ + channel];
  }
  /// Records follow each other in memory for so many tiles from this one.
  [[nodiscard]] std::int64_t tiles_to_end(std::int64_t tile) const {
    return tiles_ - tile % tiles_;
  }

 private:
  std::int64_t tiles_;  ///< A power of two.
  int channels_;
  std::vector<Record> records_;
};

}  // namespace chirpd::dsp::pulse
