#pragma once

#include <optional>
#include <span>
#include <vector>

#include "dsp/core/arena.hpp"
#include "dsp/detectors/chirp/cpu/bank_screen.hpp"
#include "dsp/detectors/chirp/cpu/candidate_list.hpp"
#include "dsp/detectors/chirp/design.hpp"
#include "dsp/front/cpu/conditioner.hpp"

namespace chirpd::dsp::cpu {

/// Takes a batch's whitened frames through every chirp rate. The bank is cut into tiles, whose
/// chirps a worker keeps cached while the frames stream past. Every candidate comes from
/// Fft::power; a screen only tells which trials need none.
class BankSearch {
 public:
  /// Keeps the reference to `design`. The arena's memory starts as zeros.
  BankSearch(const chirp::ChirpDesign& design, int workers, Arena& arena);

  /// Call once before searching. They are not in the arena, and take about this much.
  void make_tables();
  [[nodiscard]] static std::size_t table_bytes(const chirp::ChirpDesign& design);

  struct Batch {
    const Conditioner& frames;
    const Fft& fft;
    std::span<CandidateList> lists;    ///< One for each frame, reset to its threshold.
    std::span<const Scratch> scratch;  ///< With room for a TrialScreen in `fft`.
  };

  void search(const Batch& batch, ThreadPool& pool) const;

 private:
  /// Its trials all read the same version of a frame.
  struct Tile {
    std::span<const int> trials;
    bool screened = false;
  };

  struct Workspace {
    float* chirps = nullptr;  ///< A Planar for each trial of a tile.
    float* screen_chirps = nullptr;
    float* screen_work = nullptr;
  };

  void cut_into_tiles(std::span<const int> trials);
  void search_tile(const Batch& batch, const Tile& tile, std::span<CandidateList> lists,
                   int worker) const;

  const chirp::ChirpDesign& design_;
  bool screens_bank_;
  std::optional<BankScreen> bank_screen_;
  std::optional<TrialScreen> trial_screen_;
  std::vector<int> trials_;  ///< The slow ones, and then the rest.
  std::vector<Tile> tiles_;
  std::vector<Workspace> workspaces_;
};

}  // namespace chirpd::dsp::cpu
