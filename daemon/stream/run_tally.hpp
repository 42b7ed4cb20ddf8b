#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "dsp/detector.hpp"

namespace chirpd::daemon {

/// Sorts the samples of one unbroken run into those that a detector could search and those that it
/// could not. A sample is counted only once that is certain, so no count ever falls.
///
/// The run is judged in blocks: a radar's frames, or else a frame and at least 4096 samples. A
/// block in which every sample is the same has nothing to find, and no noise to measure.
class RunTally {
 public:
  struct Counts {
    std::uint64_t searched = 0;
    std::uint64_t constant = 0;
    std::uint64_t too_short = 0;
  };

  /// The first `skip_samples` are the rest of a radar's broken frame, which the detector counts.
  void begin(const dsp::Plan& plan, std::size_t sample_bytes, std::int64_t skip_samples);

  /// The bytes may end inside a sample. Gives what has become certain.
  [[nodiscard]] Counts take(std::span<const std::byte> bytes);

  /// Gives the rest, but for the start of a radar's frame.
  [[nodiscard]] Counts end();

  /// Whether end() would find the run too short.
  [[nodiscard]] bool too_short() const { return run_bytes_ < least_bytes_; }

 private:
  [[nodiscard]] bool repeats_first(std::span<const std::byte> bytes);
  [[nodiscard]] std::uint64_t settle();

  std::size_t sample_bytes_ = 1;
  std::size_t least_bytes_ = 0;
  std::size_t block_bytes_ = 0;
  bool whole_blocks_ = false;

  std::size_t skip_bytes_ = 0;
  std::uint64_t run_bytes_ = 0;
  std::uint64_t settled_ = 0;     ///< Samples of the run that have been counted.
  std::vector<std::byte> first_;  ///< The block's first sample.
  bool constant_ = true;          ///< The block so far,
  bool was_constant_ = false;     ///< and the one before.
};

}  // namespace chirpd::daemon
