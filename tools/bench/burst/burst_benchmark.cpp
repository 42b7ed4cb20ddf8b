#include "tools/bench/burst/burst_benchmark.hpp"

#include <fmt/core.h>

#include "tools/bench/whole_search.hpp"

namespace chirpd::bench {
namespace {

template <class Search>
Contender tone_finder(const char* name, const Search& detector,
                      const std::shared_ptr<const ChirpWorkload>& workload,
                      const dsp::Backend& backend) {
  dsp::Search search = workload->search();
  search.detector = detector;
  return {name, workload, [workload, whole = WholeSearch(search, backend)] {
            std::vector<Mark> marks;
            for (const dsp::Detection& found : whole(workload->samples())) {
              marks.push_back({(found.sample + found.samples / 2) / workload->bins(),
                               std::get<typename Search::Estimate>(found.estimate).offset_hz, 0,
                               found.snr_db});
            }
            return marks;
          }};
}

}  // namespace

Benchmark burst_benchmark(const std::shared_ptr<const ChirpWorkload>& workload,
                          const dsp::Backend& backend) {
  return {fmt::format("{} points", workload->bins()),
          {{"fft_size", workload->bins()}},
          kSamples,
          workload->cells(),
          {tone_finder("chirpd", dsp::BurstSearch{workload->bins()}, workload, backend)}};
}

void measure_burst(const Trial& trial) {
  constexpr int kBins = 1024;
  const auto workload = std::make_shared<const ChirpWorkload>(kBins, 1, trial.backend,
                                                              trial.on_gpu() ? 1 << 26 : 1 << 23);
  const Benchmark alone = burst_benchmark(workload, trial.backend);
  Benchmark benchmark = alone;
  benchmark.sizes.emplace_back("rates", 1);
  benchmark.contenders.push_back(
      tone_finder("chirp detector, one rate", dsp::ChirpSearch{kBins}, workload, trial.backend));
  trial.time(benchmark);
#ifdef CHIRPD_HAS_CUDA
  if (!trial.on_gpu()) return;
  benchmark = alone;
  for (auto& chain : cufft_contenders(workload, trial.backend.device))
    benchmark.contenders.push_back(chain);
  trial.time(benchmark);
#endif
}

}  // namespace chirpd::bench
