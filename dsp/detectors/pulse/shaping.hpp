#pragma once

#include <cstdint>
#include <vector>

#include "dsp/detectors/pulse/carrier_tracker.hpp"
#include "dsp/detectors/pulse/whitener.hpp"

namespace chirpd::dsp::pulse {

/// Takes centred samples through the whitening filters. Every kSpectrumSlices make a group, whose
/// spectrum bears on the filters of the groups after it; the first group serves itself. The notches
/// of a CarrierTracker come on top of those.
class Shaping {
 public:
  /// Keeps the references, but for `search` and `response`.
  Shaping(const PulseDesign& design, const Search& search, const ResponseTraits& response,
          Engine& engine, TileRecords& tiles, NoiseRecord& record);

  /// Given so many centred tiles, returns how many are whitened.
  std::int64_t advance(std::int64_t centred, std::int64_t received, bool last);
  /// With `cold`, the next group serves itself again.
  void mark_break(bool cold) {
    choice_ = followed_ = hops_ = 0;
    warm_ = warm_ && !cold;
  }

  [[nodiscard]] float passed_share() const { return whiteners_.front().passed_share(); }

 private:
  [[nodiscard]] std::int64_t group_tiles() const {
    return std::int64_t{kSpectrumSlices} * design_.slice_tiles;
  }
  [[nodiscard]] TileChoice choose(std::int64_t group, int channel, std::int64_t tiles) const;
  void whiten_to(std::int64_t hops, std::int64_t end);
  void follow_carriers(std::int64_t slices, std::int64_t end);
  void take_group(std::int64_t groups, std::int64_t hops, std::int64_t end);
  void install();

  const PulseDesign& design_;
  Engine& engine_;
  TileRecords& tiles_;
  NoiseRecord& record_;
  WhiteningTools tools_;
  std::vector<float> response_bands_;
  std::vector<Whitener> whiteners_;
  CarrierTracker carriers_;
  Bins notched_;                                             ///< At any time in this group.
  std::shared_ptr<const TileRecords::Bands> notched_bands_;  ///< Now.
  std::vector<bool> redesigned_;             ///< By channel, since the filters were installed.
  std::vector<float> stopped_power_;         ///< Of those.
  std::vector<std::vector<float>> spreads_;  ///< Likewise.
  std::vector<TileChoice> choices_;
  bool warm_ = false;
  std::int64_t choice_ = 0;    ///< The next, counting each group's channels.
  std::int64_t followed_ = 0;  ///< Slices, by the carriers' tracker.
  std::int64_t hops_ = 0;
};

}  // namespace chirpd::dsp::pulse
