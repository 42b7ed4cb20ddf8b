#include "tools/bench/workloads.hpp"

#include <vector>

#include "tools/bench/chirp/chirp_heat.hpp"
#include "tools/bench/pulse/pulse_heat.hpp"
#include "tools/bench/range_doppler/radar_heat.hpp"
#include "tools/bench/viewer_heat.hpp"

namespace chirpd::bench {

std::span<const Workload> workloads() {
  static const std::vector<Workload> all{
      {"chirp", chirp_heat},
      {"pulse", [](auto&, auto& backend) { return pulse_heat(4096, backend); }},
      {"pulse", [](auto&, auto& backend) { return pulse_heat(32768, backend); }},
      {"envelope", [](auto&, auto& backend) { return envelope_heat(backend); }, true},
      {"fmcw", [](auto&, auto& backend) { return fmcw_heat(backend); }, true},
      {"pulsed", [](auto&, auto& backend) { return pulsed_heat(backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_heat(Watched::one_rate, backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_heat(Watched::rates, backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_heat(Watched::envelope, backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_heat(Watched::wide_envelope, backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_heat(Watched::dms, backend); }},
      {"viewer", [](auto&, auto& backend) { return viewer_heat(Watched::fmcw, backend); }},
  };
  return all;
}

}  // namespace chirpd::bench
