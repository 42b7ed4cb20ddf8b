#include "dsp/core/errors.hpp"
#include "dsp/core/picture_hold.hpp"
#include "dsp/cuda/backend.hpp"

namespace chirpd::dsp::cuda {
namespace {

constexpr const char* kAbsent = "this program was built without CUDA";

}  // namespace

int device_count() { return 0; }
Probe probe(int /*device*/) { return {false, kAbsent}; }
std::size_t free_device_bytes(int /*device*/) { throw GpuError(kAbsent); }
std::byte* allocate_pinned(std::size_t /*size*/) { throw GpuError(kAbsent); }
void free_pinned(std::byte* /*memory*/) {}

std::unique_ptr<picture::Hold> make_hold(const picture::Shape& /*shape*/,
                                         const picture::Weights& /*weights*/, int /*device*/) {
  throw GpuError(kAbsent);
}

}  // namespace chirpd::dsp::cuda
