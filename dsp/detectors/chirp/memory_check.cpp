#include "dsp/detectors/chirp/memory_check.hpp"

#include <fmt/core.h>

#include "dsp/core/fft_lengths.hpp"
#include "dsp/core/memory.hpp"
#include "dsp/detectors/chirp/cpu/engine.hpp"
#include "dsp/detectors/chirp/cuda/engine.hpp"

namespace chirpd::dsp::chirp {

namespace {

[[noreturn]] void refuse(const ChirpDesign& design, const std::string& shortage,
                         const char* remark) {
  const std::string advice =
      is_fast_length(design.bins)
          ? "Use a shorter frame, fewer channels or a smaller bank."
          : fmt::format("The nearest fast lengths are {} and {}.", fast_length_at_most(design.bins),
                        fast_length_at_least(design.bins));
  throw SettingError("fft-size",
                     fmt::format("{} {}.\n  {}{}", design.bins, shortage, remark, advice));
}

}  // namespace

void refuse_length(const ChirpDesign& design, std::size_t needed, std::size_t free,
                   const std::string& place, const char* remark) {
  refuse(design, describe_shortage(needed, place, free), remark);
}

ChirpDesign with_memory_checked(ChirpDesign design, const Backend& backend) {
  const MemoryNeed need = [&] {
    if constexpr (cuda::kBuilt) {
      if (backend.kind == BackendKind::cuda) return cuda::chirp_memory(design, backend.device);
    }
    return cpu::chirp_memory(design, backend.threads);
  }();
  if (const auto shortage = plan_memory(need, backend, design.plan)) refuse(design, *shortage, "");
  return design;
}

}  // namespace chirpd::dsp::chirp
