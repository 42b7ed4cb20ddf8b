#pragma once

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "dsp/detector.hpp"
#include "dsp/stages/stage.hpp"

namespace chirpd::dsp {

/// All that follows a detector's tracks: long ones are split into reports, which are filtered and
/// numbered, and then go through each Stage. `max-events` is the last. Other threads may call
/// is_due() and admits() at any time.
class Stages {
 public:
  Stages(const Reporting& reporting, double samples_per_s, std::uint64_t first_track);

  /// Adds the groupers that the search asks for, which keep its plan. Later calls do nothing.
  void add_groupers(const Search& search, const Plan& plan);

  /// Whether a track that goes on has gathered enough for a report, which is at least a frame.
  [[nodiscard]] bool is_due(std::int64_t unreported_samples, std::int64_t frame_samples) const;

  /// Whether the filter lets a track that began at `first_sample` in, with this first report.
  [[nodiscard]] bool admits(std::int64_t first_sample, const Detection& report) const;

  /// Offers a report of a track that began at `first_sample`. `track` is 0 until one is taken, and
  /// then holds its number. False if the filter holds it back.
  bool report(std::uint64_t& track, std::int64_t first_sample, Detection report);

  /// For a track of one report.
  void report(const Detection& whole) {
    std::uint64_t track = 0;
    report(track, whole.sample, whole);
  }

  void add(Occupancy occupancy) { due_.emplace_back(std::move(occupancy)); }

  /// Counts peaks that the detector had no room for.
  void lose_candidates(std::int64_t sample, std::int64_t samples, std::uint64_t count) {
    due_.emplace_back(Overflow{Overflow::Cause::candidates, sample, samples, count});
  }

  /// Sends what has been reported since the last call through the stages, into `out`.
  void advance(const Progress& progress, Findings& out);

  [[nodiscard]] std::uint64_t next_track() const { return next_track_; }

 private:
  Reporting reporting_;
  double samples_per_s_;
  std::uint64_t next_track_;
  Findings due_;
  bool grouped_ = false;
  std::vector<std::unique_ptr<Stage>> stages_;
};

}  // namespace chirpd::dsp
