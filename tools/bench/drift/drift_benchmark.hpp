#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "dsp/detectors/chirp/drift/tree.hpp"
#include "tools/bench/workloads.hpp"

namespace chirpd::bench {

/// A plane of noise with signals along some of its paths, as the trees of a search are given it.
/// Every drift of `trees` shears is summed, and the best path from each cell goes to the host.
struct DriftWorkload {
  /// With `crowded`, there is also a carrier of 40 dB in every 512 cells.
  DriftWorkload(const dsp::drift::Layout& its_layout, int its_trees, bool crowded);

  [[nodiscard]] int shear(int tree) const { return tree - trees / 2; }
  /// A signal is found if the best path from its cell is its own.
  [[nodiscard]] Score score(std::span<const dsp::drift::Key> best) const;

  dsp::drift::Layout layout;
  int trees;
  float threshold;
  std::vector<float> plane;
  std::vector<std::uint8_t> wanted;
  std::vector<dsp::drift::Hit> sent;
};

/// The drift search's tree, beside a plain one that goes over the whole plane for each stage. Then
/// the whole search among interference, beside that of noise.
void measure_drift(const Trial& trial);

/// Those two on a GPU. Only in a build with CUDA.
[[nodiscard]] std::vector<Contender> gpu_trees(const std::shared_ptr<const DriftWorkload>& workload,
                                               int device);

}  // namespace chirpd::bench
