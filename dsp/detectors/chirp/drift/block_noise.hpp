#pragma once

#include <cstdint>
#include <vector>

#include "dsp/detectors/chirp/drift/engine.hpp"
#include "dsp/detectors/chirp/drift/thresholds.hpp"

namespace chirpd::dsp::drift {

/// The noise of one plane of a block.
struct PlaneNoise {
  SumNoise sum;
  double cell_skewness = 0;
  float threshold = 0;      ///< For a sum.
  float lenient = 0;        ///< The same, along the course of a known track.
  float knee = 0;           ///< See compress(). A steady signal at the threshold stays under it.
  std::vector<float> taps;  ///< Of its Smear.
  double gain = 1;  ///< Turns a cell into the power of its signal, with BlockNoise::unit_at.
};

/// Opens each block in the engine, with its cells scaled to a variance of 1, and says what else is
/// known of their noise. That of voltages comes from the front end's model, and that of spectra
/// from the block itself.
class BlockNoise {
 public:
  /// Keeps the references.
  BlockNoise(const DriftDesign& design, Engine& engine);

  /// Call once the engine has prepared a batch, and then as each of its frames is kept.
  void add_run(const noise::Run& run);
  void keep(int frame, int slot);

  /// False if the block holds nothing but filler.
  [[nodiscard]] bool open(const Block& block);

  [[nodiscard]] const PlaneNoise& of(int plane) const { return planes_[plane]; }
  /// Fetches what unit_at() needs, once for each block.
  void fetch_units();
  /// What a cell has been divided by.
  [[nodiscard]] double unit_at(std::int64_t cell) const;

  /// Of the last frame of a run of voltages, which is the latest.
  [[nodiscard]] front::LatestBands latest_bands(const noise::Run& run);

 private:
  struct Row {
    int live = 0;  ///< Channels.
    float level = 0;
    float correlation = 0;
  };

  [[nodiscard]] bool open_voltages(const Block& block);
  [[nodiscard]] bool open_spectra(const Block& block);
  void set_threshold(int frames, PlaneNoise& plane) const;

  const DriftDesign& design_;
  Engine& engine_;
  std::vector<PlaneNoise> planes_;
  std::vector<float> units_;  ///< The shape of voltages, or the deviations of spectra.
  // For voltages:
  noise::Run run_;
  noise::Run kept_;                   ///< Up to the frame that was last kept.
  std::vector<noise::Frame> frames_;  ///< A copy of the model's.
  std::vector<Row> rows_;             ///< [slot]
};

}  // namespace chirpd::dsp::drift
