#pragma once

#include <vector>

#include "dsp/core/picture_viewer.hpp"
#include "dsp/detectors/pulse/shaping.hpp"

namespace chirpd::dsp::pulse {

/// Rows from the spectra of tiles, taken before whitening. The search has no such spectra, and an
/// envelope search costs little more than taking them would. So only some tiles are transformed:
/// evenly spaced ones, and as many again that are louder than their neighbours.
class Waterfall final : public picture::Viewer {
 public:
  /// Keeps the reference to `input`.
  Waterfall(const PulseDesign& design, const Input& input, const Backend& backend);

  /// Forgets the noise, for a retune.
  void restart(const PulseDesign& design);

  /// Tiles that have just been centred. Tile 0 starts at sample `origin`.
  void add_tiles(Engine& engine, Range tiles, TileRecords& records, std::int64_t origin);

  /// One tile that is still in the ring.
  void add_tile(Engine& engine, std::int64_t tile, std::int64_t origin);

 private:
  /// The median of a few neighbouring points' noise.
  struct Band {
    float median_dbfs = 0;
    int rows = 0;    ///< That it rests on.
    int strays = 0;  ///< The latest rows that were all far from it.
  };

  Drawing drawing(int points) override;
  Picture describe(const Row& row) override;
  void choose(const picture::Steps& steps, std::int64_t first, TileRecords& records);
  void follow(Band& band, std::span<const float> points);

  const Input& input_;
  float mean_over_median_db_;
  int batch_tiles_ = 0;
  int spacing_ = 1;
  int credit_ = 0;   ///< Grows by one with each tile. A loud one's spectrum takes `spacing_`.
  float usual_ = 0;  ///< The power of recent tiles.
  std::vector<picture::ChosenTile> chosen_;
  std::vector<Band> bands_;
  std::uint64_t rows_ = 0;
  std::vector<float> sorted_;
};

}  // namespace chirpd::dsp::pulse
