#include "tools/bench/chirp/chirp_benchmark.hpp"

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

Benchmark chirp_benchmark(const Options& options, const dsp::Backend& backend) {
  return benchmark_of(
      std::make_shared<ChirpWorkload>(options.bins, options.trials, backend, options.samples),
      backend);
}

Benchmark detector_benchmark(const std::shared_ptr<const ChirpWorkload>& workload,
                             const dsp::Backend& backend) {
  return {fmt::format("{} points, {} rates", workload->bins(), workload->trials()),
          {{"fft_size", workload->bins()}, {"rates", workload->trials()}},
          kCells,
          workload->cells(),
          {detector_contender(workload, backend)}};
}

Benchmark benchmark_of(const std::shared_ptr<const ChirpWorkload>& workload,
                       const dsp::Backend& backend) {
  Benchmark benchmark = detector_benchmark(workload, backend);
#ifdef CHIRPD_HAS_CUDA
  if (backend.kind == dsp::BackendKind::cuda) {
    for (auto& chain : cufft_contenders(workload, backend.device))
      benchmark.contenders.push_back(chain);
  }
#endif
  return benchmark;
}

}  // namespace chirpd::bench
