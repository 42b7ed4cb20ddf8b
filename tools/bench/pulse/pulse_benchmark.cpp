#include "tools/bench/pulse/pulse_benchmark.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tools/bench/whole_search.hpp"

namespace chirpd::bench {
namespace {

Contender detector_contender(const std::shared_ptr<const PulseWorkload>& workload,
                             const WholeSearch& search) {
  return {"chirpd", workload, [workload, search] {
            std::vector<PulseMark> marks;
            for (const dsp::Detection& found : search(workload->samples())) {
              marks.push_back({found.sample, found.samples,
                               std::get<dsp::PulseEstimate>(found.estimate).dm.value_or(0),
                               std::pow(10, found.snr_db / 10)});
            }
            return marks;
          }};
}

}  // namespace

Benchmark pulse_benchmark(int block_samples, const dsp::Backend& backend) {
  const dsp::Search search = PulseWorkload::dm_search(block_samples);
  const WholeSearch detector(search, backend);
  const std::int64_t block_cells = std::int64_t{block_samples} * PulseWorkload::kDms;
  const Blocks blocks{
      static_cast<int>(std::max<std::int64_t>(cells_for(backend) / block_cells, 32)), block_samples,
      static_cast<int>(detector.plan().hop_samples)};
  const auto workload = std::make_shared<const PulseWorkload>(
      search, std::int64_t{blocks.count} * blocks.hop, backend.kind);
  Benchmark benchmark{fmt::format("blocks of {} every {}, {} DMs, {} levels", blocks.samples,
                                  blocks.hop, PulseWorkload::kDms, PulseWorkload::kLevels),
                      {{"block_size", blocks.samples},
                       {"hop", blocks.hop},
                       {"dms", PulseWorkload::kDms},
                       {"levels", PulseWorkload::kLevels}},
                      kCells,
                      static_cast<double>(blocks.count * block_cells),
                      {detector_contender(workload, detector)}};
#ifdef CHIRPD_HAS_CUDA
  if (backend.kind == dsp::BackendKind::cuda) {
    for (auto& chain : cufft_contenders(workload, blocks, backend.device)) {
      benchmark.contenders.push_back(chain);
    }
  }
#endif
  return benchmark;
}

Benchmark envelope_benchmark(const dsp::Backend& backend) {
  const dsp::Search search = PulseWorkload::envelope_search();
  const WholeSearch detector(search, backend);
  const std::int64_t samples = backend.kind == dsp::BackendKind::cuda ? 1 << 26 : 1 << 23;
  const auto widest = std::llround(std::get<dsp::PulseSearch>(search.detector).max_width.value);
  return {fmt::format("widths of 1 to {}", widest),
          {{"max_width", widest}},
          kSamples,
          static_cast<double>(samples),
          {detector_contender(std::make_shared<PulseWorkload>(search, samples, backend.kind),
                              detector)}};
}

}  // namespace chirpd::bench
