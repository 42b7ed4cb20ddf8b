#pragma once

#include <cstdint>
#include <vector>

#include "dsp/detectors/pulse/incoherent/arrays.hpp"

namespace chirpd::dsp::incoherent {

struct Tier;

/// The rows that a tier searches. Those of the whole band are its trials. Then come parts of the
/// band, for narrow bursts: halves, quarters and so on down to one branch of the tree, which
/// overlap by half. Their rows are added up from the same inner rows. A part of 1/k of the band
/// needs at most 1/k of the trials.
struct Layout {
  /// The rows of all parts of one size.
  struct Size {
    int branches = 0;
    std::int64_t first_term = 0;
    int first_row = 0;  ///< Of its chunk.
    int rows = 0;
  };
  /// Of every kChunkTrials trials.
  struct Chunk {
    int first_row = 0;
    int rows = 0;
    int first_group = 0;
    int groups = 0;
    int whole_groups = 0;  ///< The first of those.
    int slots = 0;         ///< The most in a group.
    std::vector<Size> sizes{};
  };

  std::vector<Chunk> chunks;
  std::vector<Row> rows;
  std::vector<RowGroup> groups;
  std::vector<Term> terms;  ///< [row][branch] of each size.
};

/// For a tier that has its tree.
[[nodiscard]] Layout lay_out(const Design& design, const Tier& tier);

}  // namespace chirpd::dsp::incoherent
