#include "tools/bench/chirp/chirp_heat.hpp"

#include <fmt/core.h>

#include "tools/bench/whole_search.hpp"

namespace chirpd::bench {
namespace {

Contender detector_contender(const std::shared_ptr<const ChirpWorkload>& workload,
                             const dsp::Backend& backend) {
  return {"chirpd", workload, [workload, search = WholeSearch(workload->search(), backend)] {
            std::vector<Mark> marks;
            for (const dsp::Detection& found : search(workload->samples())) {
              const auto& chirp = std::get<dsp::ChirpEstimate>(found.estimate);
              const double frames = static_cast<double>(found.samples) / workload->bins();
              marks.push_back({found.sample / workload->bins(),
                               chirp.offset_hz - chirp.rate_hz_s * (frames - 1) / 2,
                               chirp.rate_hz_s, found.snr_db});
            }
            return marks;
          }};
}

}  // namespace

Heat chirp_heat(const Options& options, const dsp::Backend& backend) {
  return heat_of(
      std::make_shared<ChirpWorkload>(options.bins, options.trials, backend, options.samples),
      backend);
}

Heat detector_heat(const std::shared_ptr<const ChirpWorkload>& workload,
                   const dsp::Backend& backend) {
  return {fmt::format("{} points, {} rates", workload->bins(), workload->trials()),
          {{"fft_size", workload->bins()}, {"rates", workload->trials()}},
          kCells,
          workload->cells(),
          {detector_contender(workload, backend)}};
}

Heat heat_of(const std::shared_ptr<const ChirpWorkload>& workload, const dsp::Backend& backend) {
  Heat heat = detector_heat(workload, backend);
#ifdef CHIRPD_HAS_CUDA
  if (backend.kind == dsp::BackendKind::cuda) {
    for (auto& chain : cufft_contenders(workload, backend.device)) heat.contenders.push_back(chain);
  }
#endif
  return heat;
}

}  // namespace chirpd::bench
