#include "tools/bench/limits.hpp"

#include <atomic>
#include <memory>

#include "dsp/cpu/thread_pool.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "tools/bench/limits.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace chirpd::bench::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

/// Runs about this many, in enough independent chains to hide their latency. A third are plain
/// additions, as in a transform, since some processors have further units for those.
float multiply_and_add(std::int64_t instructions, float factor) {
  constexpr int kChains = 12;
  const hn::CappedTag<float, 16> tag;
  const auto by = hn::Set(tag, factor);
  hn::Vec<decltype(tag)> chains[kChains];
  for (int i = 0; i < kChains; ++i) chains[i] = hn::Set(tag, static_cast<float>(i));
  for (auto rounds = instructions / (kChains * hn::Lanes(tag)); rounds > 0; --rounds) {
#pragma GCC unroll 12
    for (int i = 0; i < kChains; ++i) {
      chains[i] = i % 3 == 0 ? hn::Add(chains[i], by) : hn::MulAdd(chains[i], by, by);
    }
  }
  auto sum = hn::Zero(tag);
  for (const auto& chain : chains) sum = hn::Add(sum, chain);
  return hn::GetLane(sum);
}

}  // namespace chirpd::bench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace chirpd::bench {

HWY_EXPORT(multiply_and_add);

Benchmark limit_benchmark(const char* shape, Unit unit, double amount,
                          const std::function<void()>& work) {
  struct NoSignals {
    [[nodiscard]] static Score score(bool /*done*/) { return {}; }
  };
  const auto pass = [work] {
    work();
    return true;
  };
  return {shape, {}, unit, amount, {Contender("measured", std::make_shared<NoSignals>(), pass)}};
}

std::vector<Benchmark> limit_benchmarks(const dsp::Backend& backend) {
#ifdef CHIRPD_HAS_CUDA
  if (backend.kind == dsp::BackendKind::cuda) return gpu_limit_benchmarks(backend.device);
#endif
  constexpr std::int64_t kEach = std::int64_t{1} << 30;
  const auto pool = std::make_shared<dsp::cpu::ThreadPool>(backend.threads);
  const auto kept = std::make_shared<std::atomic<float>>();
  return {limit_benchmark("fp32 instructions", kInstructions, 1.0 * kEach * backend.threads, [=] {
    pool->run(pool->workers(), [&](std::int64_t /*task*/, int /*worker*/) {
      *kept = HWY_DYNAMIC_DISPATCH(multiply_and_add)(kEach, 0.5F);
    });
  })};
}

}  // namespace chirpd::bench
#endif
