// What the tracker relies on when it leaves a track unweighed.
#include "dsp/detectors/chirp/gate.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

TEST(ChirpGate, NoWideTrackMatchesForLessThanTheLeastCost) {
  std::mt19937 random(1);
  const auto between = [&](double low, double high) {
    return low * std::pow(high / low, std::uniform_real_distribution<double>()(random));
  };
  const auto sighting = [&](std::int64_t frame_start, double width) {
    const double snr = between(30, 1e5);
    return chirp::Sighting{.frame_start = frame_start,
                           .width = width,
                           .snr = snr,
                           .power = snr,
                           .core = {0, width},
                           .extent = {}};
  };
  for (const double widest_units : {0, 300}) {
    const auto design = chirp::make_design(search_of(1024, widest_units), cpu_backend());
    const chirp::Gate gate(design);
    int matches = 0;
    for (std::int64_t round = 0; round < 1000; ++round) {
      chirp::Track track;
      gate.begin(track, sighting(0, between(chirp::kWideBins, 100)));
      track.line.position_variance = between(1e-3, 100);
      track.line.rate_variance = between(1e-3, 100);
      const chirp::Sighting line = sighting(round % 4 * design.hop, between(2, 8));
      if (const auto match = gate.match(track, line)) {
        ++matches;
        EXPECT_GE(match->cost, gate.least_cost(chirp::kWideBins, line));
      }
    }
    EXPECT_GT(matches, 100);
  }
}

}  // namespace
}  // namespace chirpd::dsp::test
