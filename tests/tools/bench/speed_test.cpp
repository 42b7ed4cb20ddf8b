#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>

#include "tools/bench/options.hpp"
#include "tools/bench/pulse/pulse_benchmark.hpp"
#include "tools/bench/report.hpp"
#include "tools/bench/selection.hpp"
#include "tools/synth/signals.hpp"

namespace chirpd::bench {
namespace {

using testing::HasSubstr;
using Words = std::vector<std::string>;

config::CommandLine parse(const Words& words) {
  return parse_with_names({"bench", "[WORKLOAD...]", "", Options::descriptions()}, words,
                          {"chirp", "pulse", "envelope"}, "workload");
}

/// One signal was sent, and the marks are just how many were found.
struct OneSignal {
  [[nodiscard]] static Score score(int found) { return {1, found, 0}; }
};

TEST(Selection, TakesNamesBeforeAndAfterOptions) {
  const auto line = parse({"envelope", "--passes", "3", "chirp"});
  EXPECT_TRUE(selects(line, "chirp"));
  EXPECT_TRUE(selects(line, "envelope"));
  EXPECT_FALSE(selects(line, "pulse"));
  EXPECT_EQ(Options(line).passes, 3);
  EXPECT_TRUE(selects(parse({"--passes", "3"}), "pulse"));
}

TEST(Selection, RefusesAMisspeltNameWithTheNearest) {
  EXPECT_THAT([] { static_cast<void>(parse({"plse"})); },
              testing::ThrowsMessage<config::Error>(HasSubstr("not a workload. Try pulse.")));
}

TEST(Timing, OneWrongPassAmongRightOnesShows) {
  const auto workload = std::make_shared<OneSignal>();
  int passes = 0;
  Benchmark benchmark{"", {}, kCells, 1, {}};
  benchmark.contenders.emplace_back("steady", workload, [] { return 1; });
  benchmark.contenders.emplace_back("flaky", workload, [&] { return ++passes == 3 ? 0 : 1; });
  const auto results = time_in_turns(benchmark, 5);
  EXPECT_EQ(passes, 6);
  EXPECT_TRUE(results[0].score.perfect());
  EXPECT_FALSE(results[1].score.perfect());
  EXPECT_FALSE(Report("any", benchmark, {}, results).correct());
}

TEST(Report, ComparesWithTheFastestBaseline) {
  const Benchmark benchmark{"", {{"fft_size", 64}, {"rates", 2}}, kCells, 1, {}};
  const Report report("chirp", benchmark, {.hardware = "here", .reason = ""},
                      {{"chirpd", 8, {4, 4, 0}}, {"quick", 2, {4, 4, 0}}, {"slow", 1, {4, 4, 0}}});
  EXPECT_TRUE(report.correct());
  EXPECT_EQ(report.json(),
            R"({"workload":"chirp","fft_size":64,"rates":2,"backend":"cpu","hardware":"here",)"
            R"("ours":{"name":"chirpd","cells_per_s":8.0,"signals_sent":4,"signals_found":4,)"
            R"("false_detections":0},"baseline":{"name":"quick","cells_per_s":2.0,)"
            R"("signals_sent":4,"signals_found":4,"false_detections":0},"ratio":4.0})"
            "\n");
}

TEST(Report, DoesNotPassAQuotedFigureOffAsMeasured) {
  const Benchmark benchmark{"", {}, kPulses, 1, {}, Quote{"theirs", 2}};
  const Report report("pulsed", benchmark, {}, {{"chirpd", 6, {}}});
  EXPECT_THAT(report.text(), HasSubstr("quoted, not run here"));
  EXPECT_THAT(report.json(), HasSubstr(R"("baseline":null,"ratio":null,"quoted":{"name":"theirs",)"
                                       R"("pulses_per_s":2.0,"ratio":3.0})"));
}

TEST(Signals, PlasmaDelaysLowFrequenciesByTheDispersionLaw) {
  constexpr double kDm = 100;
  constexpr int kBurst = 256;
  const dsp::Input input = synth::hydrogen_line({});
  for (const double cycles : {-0.3, 0.3}) {
    const synth::Signal out =
        synth::dispersed(synth::sweep(kBurst, cycles, 0, 0), input, kDm, 2048, 4096);
    double centroid = 0;
    for (int n = 0; n < 4096; ++n) centroid += 1.0 * n * std::norm(out[n]);
    const double mhz = 1420 + 2.5 * cycles;
    const double delay_s = 4148.808 * kDm * (1 / (mhz * mhz) - 1 / (1420.0 * 1420.0));
    EXPECT_NEAR(centroid, 2048 + kBurst / 2.0 + delay_s * 2.5e6, 3) << cycles;
  }
}

TEST(PulseWorkload, CountsAMarkFarFromEveryPulseAsFalse) {
  const PulseWorkload workload(PulseWorkload::dm_search(4096), 1 << 17, dsp::BackendKind::cpu);
  const Score score = workload.score(std::vector<PulseMark>{{100, 1, 0, 1000}});
  EXPECT_GT(score.sent, 0);
  EXPECT_EQ(score.found, 0);
  EXPECT_EQ(score.strays, 1);
}

TEST(PulseWorkload, TheDetectorFindsEachPulseAtItsTimeAndDm) {
  const Benchmark benchmark =
      pulse_benchmark(4096, dsp::choose_backend({.kind = dsp::BackendKind::cpu, .threads = 1}));
  const Score score = benchmark.contenders.front().pass()();
  EXPECT_GT(score.sent, 0);
  EXPECT_EQ(score.found, score.sent);
  EXPECT_EQ(score.strays, 0);
}

}  // namespace
}  // namespace chirpd::bench
