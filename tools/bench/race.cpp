#include "tools/bench/race.hpp"

#include <algorithm>
#include <chrono>
#include <memory>

#include "dsp/detector.hpp"

namespace chirpd::bench {

Contender detector_contender(const ChirpWorkload& workload, const dsp::Backend& backend) {
  const std::shared_ptr<dsp::Detector> detector = dsp::make_detector(workload.search(), backend);
  return {"chirpd", [&workload, detector] {
            dsp::Findings findings;
            detector->retune(0);
            detector->seek(0);
            detector->push(workload.samples(), findings);
            detector->finish(findings);
            std::vector<Mark> marks;
            for (const dsp::Finding& finding : findings) {
              const auto* found = std::get_if<dsp::Detection>(&finding);
              if (found == nullptr) continue;
              const auto& chirp = std::get<dsp::ChirpEstimate>(found->estimate);
              const double frames = static_cast<double>(found->samples) / workload.bins();
              marks.push_back({found->sample / workload.bins(),
                               chirp.offset_hz - chirp.rate_hz_s * (frames - 1) / 2,
                               chirp.rate_hz_s, found->snr_db});
            }
            return marks;
          }};
}

#ifndef CHIRPD_HAS_CUDA
std::vector<Contender> cufft_contenders(const ChirpWorkload& /*workload*/, int /*device*/) {
  return {};
}
#endif

std::vector<Result> race(const ChirpWorkload& workload, std::span<const Contender> contenders,
                         int passes) {
  std::vector<Result> results;
  for (const Contender& contender : contenders) {  // This pass warms up, and is not timed.
    results.push_back({contender.name, 0, workload.score(contender.pass())});
  }
  std::vector<std::vector<double>> seconds(contenders.size());
  for (int pass = 0; pass < passes; ++pass) {
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      const auto start = std::chrono::steady_clock::now();
      const std::vector<Mark> marks = contenders[i].pass();
      seconds[i].push_back(
          std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
      if (const Score score = workload.score(marks); !score.perfect()) results[i].score = score;
    }
  }
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    std::sort(seconds[i].begin(), seconds[i].end());
    results[i].cells_per_s = workload.cells() / seconds[i][passes / 2];
  }
  return results;
}

}  // namespace chirpd::bench
