#pragma once

#include <deque>
#include <vector>

#include "dsp/detectors/pulse/cell_test.hpp"

namespace chirpd::dsp::pulse {

/// Takes strong pulses of one frequency, such as a radar's, out of the samples before a bank of DMs
/// sees them. No DM can compress such a pulse, but each would show it at another time, and together
/// they would hide whatever else is near. It works a slice at a time.
class Blanker {
 public:
  /// Keeps the references.
  Blanker(const PulseDesign& design, Engine& engine, Series& samples, NoiseRecord& record);

  /// Whether a tile may hold such a pulse in one of its channels.
  [[nodiscard]] static bool is_loud(std::span<const TileNoise> channels);

  /// Given that the samples up to `scaled` are ready, returns how many are now left to the bank.
  /// With `last` that is all of them, and positions then start again.
  std::int64_t advance(std::int64_t scaled, bool last);

  /// Those that it has taken out, in order, each with the footprint of what is left of it.
  std::deque<Pulse> pulses;

 private:
  void read_ahead(std::int64_t scaled);
  void look_at(std::int64_t tile, Span bounds);
  [[nodiscard]] bool is_lone_tone(const Pulse& pulse, Span bounds, double noise) const;

  const PulseDesign& design_;
  Engine& engine_;
  Series& samples_;
  NoiseRecord& record_;
  CellLists no_cells_;
  CellTest cell_test_;
  std::int64_t read_to_ = 0;    ///< Tiles before this one have been read ahead.
  std::int64_t fitted_to_ = 0;  ///< The end of the latest pulse, taken out or not.
  std::vector<Span> due_;       ///< Not blanked yet, since they may still be read.
  std::vector<Span> spans_;
};

}  // namespace chirpd::dsp::pulse
