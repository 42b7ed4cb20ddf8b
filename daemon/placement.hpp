#pragma once

#include <algorithm>
#include <map>
#include <span>
#include <utility>

#include "dsp/core/backend.hpp"

namespace chirpd::daemon {

/// Spreads streams over GPUs by their work.
class Placement {
 public:
  /// A search that is not planned yet has no work, and still counts as a stream.
  void add(int device, double cells_per_s) {
    loads_[device].first += cells_per_s;
    ++loads_[device].second;
  }

  /// The first of those with the least work, and then the fewest streams. There must be one.
  [[nodiscard]] const dsp::Backend& least_loaded(std::span<const dsp::Backend> gpus) {
    return *std::ranges::min_element(
        gpus, {}, [this](const dsp::Backend& gpu) { return loads_[gpu.device]; });
  }

 private:
  std::map<int, std::pair<double, int>> loads_;
};

}  // namespace chirpd::daemon
