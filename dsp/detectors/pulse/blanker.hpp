#pragma once

#include <deque>
#include <vector>

#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/pulse/cell_test.hpp"

namespace chirpd::dsp::pulse {

/// Takes strong pulses of one frequency, such as a radar's, out of the samples before a bank of DMs
/// sees them. No DM can compress such a pulse, but each would show it at another time, and together
/// they would hide whatever else is near. It works a slice at a time.
class Blanker {
 public:
  /// Keeps the references. A DM search has `samples` for each of the pool's workers.
  Blanker(const PulseDesign& design, Engine& engine, std::deque<Series>& samples,
          NoiseRecord& record, cpu::ThreadPool& pool);

  /// Whether a tile may hold such a pulse in one of its channels.
  [[nodiscard]] static bool is_loud(std::span<const TileNoise> channels);

  /// Given that the samples up to `scaled` are ready, returns how many are now left to the bank.
  /// With `last` that is all of them, and positions then start again.
  std::int64_t advance(std::int64_t scaled, bool last);

  /// Those that it has taken out, in order, each with the footprint of what is left of it.
  std::deque<Pulse> pulses;

 private:
  /// One worker's.
  struct Lane {
    Lane(const PulseDesign& design, Series& series, const NoiseRecord& record)
        : samples(series), cell_test(design, {}, series, record, no_cells) {}

    Series& samples;
    CellLists no_cells;
    CellTest cell_test;
  };
  /// Some loud tiles in a row, and what they hold if the pulse before them ends by `first_fit`.
  struct Part {
    Span loud;  ///< Their places in NoiseRecord::loud_tiles.
    std::int64_t fitted_to = 0;
    std::int64_t first_fit = kMaxSampleIndex;
    std::vector<Pulse> tones{};
  };

  [[nodiscard]] std::int64_t read_ahead(Series& samples, Span loud, std::int64_t scaled) const;
  [[nodiscard]] bool is_lone_tone(Series& samples, const Pulse& pulse, Span bounds,
                                  double noise) const;
  void look_at(Lane& lane, std::int64_t tile, Span bounds, Part& part) const;
  void look_through(Lane& lane, Part& part, std::int64_t scaled) const;
  void find_tones(std::int64_t before, std::int64_t scaled);

  const PulseDesign& design_;
  Engine& engine_;
  NoiseRecord& record_;
  cpu::ThreadPool& pool_;
  std::deque<Lane> lanes_;
  std::int64_t fitted_to_ = 0;  ///< The end of the latest pulse, taken out or not.
  std::vector<Span> due_;       ///< Not blanked yet, since they may still be read.
  std::vector<Span> spans_;
};

}  // namespace chirpd::dsp::pulse
