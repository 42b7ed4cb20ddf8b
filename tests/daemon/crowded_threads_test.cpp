// The detectors' own threads. This is among the daemon's tests, which run under ThreadSanitizer.
#include <gtest/gtest.h>

#include <random>

#include "dsp/detector.hpp"

namespace chirpd::daemon {
namespace {

/// Noise, with a threshold so low that every frame is crowded.
dsp::Findings crowd_of(const dsp::DetectorSearch& detector, int threads) {
  std::mt19937 random(1);
  std::normal_distribution<float> normal;
  std::vector<float> values(1 << 20);
  for (float& value : values) value = normal(random);
  dsp::Search search;
  search.input.sample_rate_hz = 1e6;
  search.threshold = {dsp::Threshold::Kind::pfa, 0.01};
  search.reporting.max_events_per_s = 1e9;
  search.detector = detector;
  const auto made = dsp::make_detector(
      search, dsp::choose_backend({.kind = dsp::BackendKind::cpu, .threads = threads}));
  dsp::Findings findings;
  made->push(std::as_bytes(std::span(values)), findings);
  made->finish(findings);
  return findings;
}

TEST(CrowdedThreads, FindWhatOneThreadDoes) {
  for (const dsp::DetectorSearch& detector :
       {dsp::DetectorSearch{dsp::ChirpSearch{.fft_size = 16384}}, {dsp::PulseSearch{}}}) {
    const dsp::Findings alone = crowd_of(detector, 1);
    EXPECT_GT(alone.size(), 1000);
    EXPECT_TRUE(crowd_of(detector, 4) == alone) << detector.index();
  }
}

}  // namespace
}  // namespace chirpd::daemon
