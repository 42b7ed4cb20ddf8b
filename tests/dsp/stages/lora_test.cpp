#include "dsp/stages/groups/lora.hpp"

#include <gtest/gtest.h>

#include <cmath>

namespace chirpd::dsp::test {
namespace {

TEST(LoraPackets, SpursThatAreReportedFirstGiveItNeitherTheirCentreNorTheirLevel) {
  // Spreading factor 10 in 125 kHz.
  constexpr double kBandwidthHz = 125e3;
  constexpr double kCentreHz = 50e3;
  constexpr std::int64_t kSymbol = 8192;
  constexpr double kSweepHzS = kBandwidthHz * kBandwidthHz / 1024;
  Search search;
  search.input.sample_rate_hz = 1e6;
  search.detector = ChirpSearch{.rates_hz_s = std::vector{kSweepHzS}};
  LoraGrouper grouper(search, plan_search(search, choose_backend({.kind = BackendKind::cpu})));

  std::uint64_t track = 0;
  const auto send = [&](int symbol, double offset_hz, double snr_db) {
    Findings findings{Detection{.track = ++track,
                                .final = true,
                                .sample = (10 + symbol) * kSymbol,
                                .samples = kSymbol,
                                .snr_db = snr_db,
                                .estimate = ChirpEstimate{offset_hz, offset_hz, kSweepHzS}}};
    grouper.pass(findings, {});
  };
  for (int symbol = 0; symbol < 8; ++symbol) {
    send(symbol, kCentreHz + kBandwidthHz / 8, 30);
    send(symbol, kCentreHz, 70);
  }
  Findings last;
  grouper.pass(last, {.at_break = true});

  ASSERT_EQ(last.size(), 1);
  const Packet& packet = std::get<Packet>(std::get<Group>(last[0]).facts);
  EXPECT_EQ(packet.spreading_factor, 10);
  EXPECT_NEAR(packet.offset_hz, kCentreHz, 1e3);
  // A cell of a Hann window holds the noise of 1.5 bins.
  EXPECT_NEAR(packet.snr_db, 70 - 10 * std::log10(kBandwidthHz / (1.5 * 1e6 / 4096)), 0.1);
}

}  // namespace
}  // namespace chirpd::dsp::test
