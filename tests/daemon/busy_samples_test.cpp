#include "daemon/check/busy_samples.hpp"

#include <gtest/gtest.h>

#include <set>

namespace chirpd::daemon {
namespace {

/// Tracks for each frame, in one turn of the loop.
double tracks_a_frame(const dsp::DetectorSearch& detector, const char* format, int channels = 1) {
  dsp::Search search;
  search.input = {dsp::parse_sample_format(format).value(), 2.5e6, 1420e6, channels};
  search.reporting.max_events_per_s = 1e9;
  search.detector = detector;
  const auto made = dsp::make_detector(
      search, dsp::choose_backend({.kind = dsp::BackendKind::cpu, .threads = 1}));
  const dsp::SampleMemory loop = busy_samples(search, made->plan(), dsp::BackendKind::cpu);
  dsp::Findings findings;
  made->push(loop.bytes(), findings);
  made->finish(findings);
  std::set<std::uint64_t> tracks;
  for (const dsp::Finding& finding : findings) {
    if (const auto* found = std::get_if<dsp::Detection>(&finding)) tracks.insert(found->track);
  }
  return static_cast<double>(tracks.size() * search.input.sample_bytes() *
                             made->plan().frame_samples) /
         static_cast<double>(loop.bytes().size());
}

TEST(BusySamples, HoldAPacketForEveryFiftyBinsInEachFortyNineFrames) {
  const double packets = 49 * tracks_a_frame(dsp::ChirpSearch{}, "cu8");
  EXPECT_GT(packets, 0.8 * 4096 / 50);
  EXPECT_LT(packets, 2.0 * 4096 / 50);
}

TEST(BusySamples, HoldAPulseInEveryFourFrames) {
  EXPECT_NEAR(tracks_a_frame(dsp::PulseSearch{}, "ri16_be", 2), 0.25, 0.03);
  EXPECT_NEAR(tracks_a_frame(dsp::PulseSearch{.waveform = dsp::Lfm{2e6, 1e-4}}, "cf32"), 0.25,
              0.03);
}

TEST(BusySamples, HoldSixteenTargetsInEachFrame) {
  dsp::RangeDopplerSearch radar{
      .pulses = 64, .pulse_samples = 512, .pulse_period_s = 1e-3, .cfar = dsp::Cfar::os};
  radar.slope_hz_s = 1e10;
  EXPECT_NEAR(tracks_a_frame(radar, "ci16", 2), 16, 3);
  radar.slope_hz_s.reset();
  radar.waveform = dsp::Lfm{2e6, 1e-5};
  radar.layout = dsp::PulseLayout::planar;
  EXPECT_NEAR(tracks_a_frame(radar, "ci16", 2), 16, 3);
}

}  // namespace
}  // namespace chirpd::daemon
