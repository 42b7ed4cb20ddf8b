#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <vector>

#include "dsp/detectors/pulse/cell_test.hpp"

namespace chirpd::dsp::pulse {

/// Turns triggers into pulses, one for each that was sent. After each block it goes through the
/// waiting cells from the highest mean power down. Pulses near the newest outputs are only
/// provisional, and are found again after the next block.
class Clusterer {
 public:
  /// Keeps the references, but for `response`.
  Clusterer(const PulseDesign& design, const ResponseTraits& response, Series& series,
            const NoiseRecord& record);

  /// Takes the next block's triggers, in order of level and start, and appends the pulses that are
  /// now settled, in order. `end` is the stream's, given with its last block. Returns the number of
  /// triggers that it had to pass over.
  std::uint64_t add_block(std::int64_t block, std::span<const Trigger> triggers,
                          std::optional<std::int64_t> end, std::vector<Sighting>& out);

  /// For the footprint of a pulse that is no longer in the samples.
  void add_blanked(const Footprint& footprint) {
    settled_.push_back({.footprint = footprint, .sighting = {}});
  }

  /// Forgets all, and must come before the first block.
  void restart(std::int64_t block);

 private:
  struct Queued {
    double rank;
    Cell cell;
    bool operator<(const Queued& other) const;
  };

  void add_cells(std::int64_t block, std::span<const Trigger> triggers);
  [[nodiscard]] std::int64_t hiding_reach() const;
  [[nodiscard]] bool is_due() const;
  [[nodiscard]] bool is_dm_zero(int trial) const {
    return design_.dispersed && trial == design_.zero_trial;
  }
  [[nodiscard]] double rank_of(const Cell& cell, double energy) const;
  [[nodiscard]] Span recent() const;
  void find_cells(int trial, Span span, Widths widths, const Thresholds& thresholds);
  [[nodiscard]] bool stands_apart(const Pulse& pulse, double noise) const;
  void look_at_dm_zero();
  void enqueue(Cell cell);
  void look_beside(const Pulse& pulse);
  void work_off();
  void first_look();
  [[nodiscard]] std::map<int, Span> surroundings() const;
  [[nodiscard]] const Thresholds& thresholds_for(int trial, Span span) const;
  bool find_gaps();
  void second_look();
  void settle(std::vector<Sighting>& out);
  void retire_cells();

  const PulseDesign& design_;
  Series& series_;
  const NoiseRecord& record_;
  CellLists cells_;
  CellTest cell_test_;
  std::vector<Queued> queue_;
  std::vector<Cell> hidden_;
  std::vector<float> scratch_;
  std::map<int, Thresholds> in_gaps_;  ///< For the trials that show a train's gaps.
  std::vector<Pulse> settled_;
  std::vector<Pulse> found_;
  std::vector<Span> provisional_;
  std::uint64_t passed_over_ = 0;
  Span bounds_;               ///< The outputs that can be read.
  std::int64_t horizon_ = 0;  ///< A pulse that ends by here is settled.
  std::int64_t last_horizon_ = 0;
  std::optional<std::int64_t> open_end_;  ///< Where the latest piece was cut off.
};

}  // namespace chirpd::dsp::pulse
