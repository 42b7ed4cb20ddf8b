#pragma once

#include <cstdint>
#include <span>
#include <utility>
#include <vector>

#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/chirp/drift/strip.hpp"
#include "dsp/stages/frequency_index.hpp"

namespace chirpd::dsp::drift {

/// Finds a block's lines by CLEAN. A strong signal lifts every path that crosses it, and hides
/// weaker ones. So each round measures the hits that no stronger one can account for, erases their
/// cells, and sums again where there were hits.
class BlockSearch {
 public:
  /// Keeps the references.
  BlockSearch(const DriftDesign& design, Engine& engine, BlockNoise& noise, int threads);

  /// Of the block that is open, the strongest first. Valid until the next call.
  [[nodiscard]] const std::vector<Line>& search(int frames);
  /// After search(), what lies along each of these lines, by the lenient threshold.
  [[nodiscard]] std::vector<Line> seek(std::span<const Line> foreseen);
  /// The hits that it had no room or rounds for.
  [[nodiscard]] std::uint64_t lost() const { return lost_; }

 private:
  struct Lead {
    Path path;
    int plane = 0;
    double sum = 0;
    double rate = 0;
  };

  void sum_plane(int plane, int round);
  [[nodiscard]] Lead lead_of(const Hit& hit) const;
  [[nodiscard]] std::vector<Lead> choose(std::vector<Hit> hits);
  /// The most of its sum that `weak` may owe to `strong`, as a share.
  [[nodiscard]] double owed(const Lead& strong, const Lead& weak) const;
  /// Returns each lead's place in `strips_`.
  [[nodiscard]] std::vector<std::size_t> cut(std::span<const Lead> leads);
  [[nodiscard]] std::vector<Line> measure(std::span<const Lead> leads, bool foreseen);
  void keep(std::span<const Line> measured);
  [[nodiscard]] Footprint footprint_in(const Line& line, int plane) const;
  [[nodiscard]] bool is_artefact(const Line& line);
  /// Where a line is halfway through the block, and how far from there it reaches.
  [[nodiscard]] std::pair<double, double> arc_of(double start, double rate, double reach) const;

  const DriftDesign& design_;
  Engine& engine_;
  BlockNoise& noise_;
  cpu::ThreadPool pool_;
  int frames_ = 0;
  std::vector<Line> lines_;  ///< All that have been erased,
  std::vector<Line> found_;  ///< and those that stand out and are no artefacts.
  FrequencyIndex line_index_;
  FrequencyIndex lead_index_;
  std::vector<Footprint> taken_;
  std::vector<float> strips_;
  std::uint64_t lost_ = 0;
};

}  // namespace chirpd::dsp::drift
