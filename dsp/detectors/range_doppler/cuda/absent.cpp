#include "dsp/core/errors.hpp"
#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/range_doppler/cuda/engine.hpp"

namespace chirpd::dsp::cuda {

MemoryNeed radar_memory(const radar::RadarDesign& /*design*/, int device) {
  throw GpuError(probe(device).description);
}

std::unique_ptr<radar::Engine> make_radar_engine(const radar::RadarDesign& /*design*/, int device) {
  throw GpuError(probe(device).description);
}

}  // namespace chirpd::dsp::cuda
