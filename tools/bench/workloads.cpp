#include "tools/bench/workloads.hpp"

#include <vector>

#include "tools/bench/chirp/chirp_benchmark.hpp"
#include "tools/bench/pulse/pulse_benchmark.hpp"
#include "tools/bench/range_doppler/radar_benchmark.hpp"
#include "tools/bench/viewer_benchmark.hpp"

namespace chirpd::bench {

std::span<const Workload> workloads() {
  static const std::vector<Workload> all{
      {"chirp", chirp_benchmark},
      {"pulse", [](auto&, auto& backend) { return pulse_benchmark(4096, backend); }},
      {"pulse", [](auto&, auto& backend) { return pulse_benchmark(32768, backend); }},
      {"envelope", [](auto&, auto& backend) { return envelope_benchmark(backend); }, true},
      {"fmcw", [](auto&, auto& backend) { return fmcw_benchmark(backend); }, true},
      {"pulsed", [](auto&, auto& backend) { return pulsed_benchmark(backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_benchmark(Watched::one_rate, backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_benchmark(Watched::rates, backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_benchmark(Watched::envelope, backend); }},
      {"viewer",
       [](auto&, auto& backend) { return viewer_benchmark(Watched::wide_envelope, backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_benchmark(Watched::dms, backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_benchmark(Watched::fmcw, backend); }},
  };
  return all;
}

}  // namespace chirpd::bench
