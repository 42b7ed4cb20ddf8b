#pragma once

#include <memory>
#include <span>

#include "dsp/core/memory.hpp"
#include "dsp/detectors/range_doppler/design.hpp"
#include "dsp/detectors/range_doppler/engine.hpp"

namespace chirpd::dsp::cpu {

class HostRadarEngine : public radar::Engine {
 public:
  /// Each element's value at a peak of the last batch. Valid until the next call.
  [[nodiscard]] virtual std::span<const radar::Snapshot> snapshots(const radar::Peak& peak) = 0;
};

[[nodiscard]] MemoryNeed radar_memory(const radar::RadarDesign& design, int threads);

/// Keeps the reference.
[[nodiscard]] std::unique_ptr<HostRadarEngine> make_radar_engine(const radar::RadarDesign& design,
                                                                 int threads);

}  // namespace chirpd::dsp::cpu
