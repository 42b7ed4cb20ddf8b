#pragma once

#include <cstdint>
#include <vector>

#include "dsp/core/picture_viewer.hpp"
#include "dsp/cpu/thread_pool.hpp"
#include "dsp/detectors/pulse/incoherent/engine.hpp"

namespace chirpd::dsp::incoherent {

/// Rows from each channel's peak in each slice. They are so few that the host makes them.
class SliceViewer final : public picture::Viewer {
 public:
  /// Keeps the references.
  SliceViewer(const Design& design, Engine& engine);

  /// Slices of the latest block, in a run that starts at sample `origin`.
  void add_slices(std::int64_t first, int count, std::int64_t origin);

 private:
  Drawing drawing(int points) override;
  Picture describe(const Row& row) override;

  const Design& design_;
  Engine& engine_;
  cpu::ThreadPool pool_{1};
  std::vector<Moments> moments_;
  std::vector<float> peaks_;
};

}  // namespace chirpd::dsp::incoherent
