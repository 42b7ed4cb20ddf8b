#include "tools/bench/timing.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <limits>

namespace chirpd::bench {

namespace {

std::chrono::nanoseconds time_for(const Benchmark& benchmark) {
  timespec now{};
  clock_gettime(benchmark.in_thread_time ? CLOCK_THREAD_CPUTIME_ID : CLOCK_MONOTONIC, &now);
  return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
}

}  // namespace

std::int64_t cells_for(const dsp::Backend& backend) {
  constexpr std::int64_t kOnGpu = std::int64_t{1} << 34;
  if (backend.kind == dsp::BackendKind::cuda) return kOnGpu;
  return std::min(std::int64_t{backend.threads} << 27, kOnGpu);
}

std::vector<Result> time_in_turns(const Benchmark& benchmark, int passes) {
  constexpr double kWellBehind = 1.15;
  const std::vector<Contender>& contenders = benchmark.contenders;
  std::vector<Result> results;
  results.reserve(contenders.size());
  for (const Contender& contender : contenders) results.push_back({contender.name, 0, {}});
  std::vector<std::vector<double>> seconds(contenders.size());
  std::vector<double> quickest(contenders.size(), std::numeric_limits<double>::infinity());
  for (int pass = 0; pass <= passes; ++pass) {  // Pass 0 warms up, and stays out of the median.
    for (std::size_t i = 0; i < contenders.size(); ++i) {
      if (pass > 1 && i > 0 &&
          quickest[i] > kWellBehind * *std::min_element(quickest.begin() + 1, quickest.end())) {
        continue;
      }
      const auto start = time_for(benchmark);
      const auto check = contenders[i].pass();
      const std::chrono::duration<double> took = time_for(benchmark) - start;
      if (pass > 0) seconds[i].push_back(took.count());
      if (pass <= 1) quickest[i] = std::min(quickest[i], took.count());
      if (const Score score = check(); pass == 0 || !score.perfect()) results[i].score = score;
    }
  }
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    results[i].per_s = benchmark.work / quantile(seconds[i], 0.5);
  }
  return results;
}

double quantile(std::vector<double> values, double share) {
  if (values.empty()) return std::numeric_limits<double>::quiet_NaN();
  const auto rank = static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
  const auto chosen = values.begin() + std::min(rank, std::ssize(values) - 1);
  std::nth_element(values.begin(), chosen, values.end());
  return *chosen;
}

}  // namespace chirpd::bench
