#pragma once

#include <deque>
#include <optional>
#include <vector>

#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/pulse/clusterer.hpp"

namespace chirpd::dsp::pulse {

/// Fits a batch's clusters on several threads. The blocks fall into sections, on a fixed grid, and
/// each section has a Clusterer that starts a few blocks early. By then it knows what the one
/// before it knew, so the threads change nothing.
class Sections {
 public:
  /// Keeps the references.
  Sections(const PulseDesign& design, Engine& engine, BackendKind kind, cpu::ThreadPool& pool);

  /// Comes before run(), and again with each new record. Keeps the reference to that.
  void attach(const ResponseTraits& response, const NoiseRecord& record);

  /// What is settled after one block.
  struct Found {
    std::vector<Trigger> triggers;
    std::vector<Footprint> blanked;
    std::vector<Sighting> sightings;
    std::uint64_t lost = 0;  ///< Triggers that had to be passed over.
  };

  /// `end` is the stream's, if these are its last blocks. It takes the pulses that start in them
  /// from the front of `blanked`. The result lasts until the next call.
  std::span<const Found> run(Range blocks, std::span<const Trigger> triggers,
                             std::deque<Pulse>& blanked, std::optional<std::int64_t> end);

  /// For other uses between two runs.
  [[nodiscard]] Series& series() { return lanes_.front().series; }

 private:
  /// The lanes take the sections in turn.
  struct Lane {
    Lane(const PulseDesign& design, Engine& engine, BackendKind kind)
        : series(design, engine, Series::Of::outputs, kind) {}

    Series series;
    std::optional<Clusterer> clusterer;
    std::vector<Trigger> sorted;
    std::vector<Sighting> unheard;  ///< Of the blocks before its section.
  };

  [[nodiscard]] std::int64_t read_ahead(Series& series, Range blocks, Span wanted) const;
  void run_section(std::int64_t section, Range blocks, std::optional<std::int64_t> end);

  const PulseDesign& design_;
  std::deque<Lane> lanes_;
  std::vector<Found> found_;
  cpu::ThreadPool& pool_;
};

}  // namespace chirpd::dsp::pulse
