#include "daemon/check/search_timer.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <ctime>

#include "daemon/check/busy_samples.hpp"
#include "dsp/detector.hpp"

namespace chirpd::daemon {

SearchCost time_search(const dsp::Search& search, const dsp::Backend& backend, double seconds,
                       const std::function<void(double)>& on_call) {
  const auto began = std::chrono::steady_clock::now();
  const auto now_s = [began] {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - began).count();
  };
  on_call(0);
  const auto detector = dsp::make_detector(search, backend);
  const dsp::Plan& plan = detector->plan();
  const dsp::SampleMemory loop = busy_samples(search, plan, backend.kind);
  const double samples_per_s =
      plan.cadence ? plan.cadence->samples_per_s() : search.input.sample_rate_hz;
  dsp::Findings findings;
  std::size_t at = 0;
  double took_s = 0;
  const auto run = [&](std::int64_t samples) {
    const double signal_s = static_cast<double>(samples) / samples_per_s;
    on_call(signal_s);
    const double start_s = now_s();
    const std::clock_t start_ticks = std::clock();
    for (std::size_t left = samples * search.input.sample_bytes(); left > 0;) {
      const std::size_t part = std::min(left, loop.bytes().size() - at);
      detector->push(loop.bytes().subspan(at, part), findings);
      findings.clear();
      at = (at + part) % loop.bytes().size();
      left -= part;
    }
    detector->drain(findings);
    took_s = now_s() - start_s;
    const double cpu_s = static_cast<double>(std::clock() - start_ticks) / CLOCKS_PER_SEC;
    return SearchCost{took_s / signal_s, cpu_s / signal_s};
  };

  // A search may look ahead, and then its work starts only after the latency.
  const double lead_s = plan.warm_up_s + plan.latency_s;
  const std::int64_t lead = std::llround(lead_s * samples_per_s) + plan.frame_samples;
  run(lead);

  // Whole hops, and enough of them to hold an update of the noise floor, unless that takes long.
  constexpr double kLongS = 0.25;
  const double end_s = now_s() + seconds;
  const std::int64_t hops = std::max<std::int64_t>(lead / plan.hop_samples, 1);
  std::int64_t samples =
      plan.hop_samples * (took_s > kLongS ? std::min<std::int64_t>(hops, 8) : hops);
  SearchCost cost = run(samples);
  while (now_s() + took_s < end_s) {
    const bool grow = took_s < seconds / 8;
    if (grow) samples *= 2;
    const SearchCost next = run(samples);
    if (grow || next.wall_s < cost.wall_s) cost = next;
  }

  return cost;
}

}  // namespace chirpd::daemon
