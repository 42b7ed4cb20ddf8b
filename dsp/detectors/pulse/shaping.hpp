#pragma once

#include <bit>
#include <cstdint>
#include <vector>

#include "dsp/detectors/pulse/noise_record.hpp"
#include "dsp/detectors/pulse/whitener.hpp"

namespace chirpd::dsp::pulse {

/// What is known of each tile until it is scaled.
class TileRecords {
 public:
  struct Record {
    TileSurvey survey{};
    TileOffset offset;
    float stopped_power = 0;  ///< Whitener::stopped_power() of the filter that it went through.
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

/// Takes centred samples through the whitening filters. Every kSpectrumSlices make a group, whose
/// spectrum bears on the filters of the groups after it; the first groups serve themselves.
class Shaping {
 public:
  /// Keeps the references, but for `search` and `response`.
  Shaping(const PulseDesign& design, const Search& search, const ResponseTraits& response,
          Engine& engine, TileRecords& tiles, NoiseRecord& record);

  /// Given so many centred tiles, returns how many are whitened.
  std::int64_t advance(std::int64_t tiles, std::int64_t end, bool last);
  /// With `cold`, the next groups serve themselves again.
  void mark_break(bool cold) {
    choice_ = hops_ = 0;
    warm_ = warm_ && !cold;
  }

  [[nodiscard]] float passed_share() const { return whiteners_.front().passed_share(); }

 private:
  [[nodiscard]] std::int64_t group_tiles() const {
    return std::int64_t{kSpectrumSlices} * design_.slice_tiles;
  }
  [[nodiscard]] TileChoice choose(std::int64_t group, int channel, std::int64_t tiles) const;
  void whiten_to(std::int64_t hops, std::int64_t end);
  void install(int channel);

  const PulseDesign& design_;
  Engine& engine_;
  TileRecords& tiles_;
  NoiseRecord& record_;
  WhiteningTools tools_;
  std::vector<float> response_bands_;
  std::vector<Whitener> whiteners_;
  std::vector<float> stopped_power_;         ///< Of the filters installed.
  std::vector<std::vector<float>> spreads_;  ///< Likewise.
  std::vector<TileChoice> choices_;
  bool warm_ = false;
  std::int64_t choice_ = 0;  ///< The next, counting each group's channels.
  std::int64_t hops_ = 0;
};

}  // namespace chirpd::dsp::pulse
