// What noise alone gives.
#include <algorithm>
#include <cmath>
#include <limits>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/chirp/frames.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

constexpr std::int64_t kLength = 1 << 19;

/// A 6 dB tilt, edges that fall by 20 dB, and an offset.
Signal receiver_noise(std::int64_t samples, unsigned seed) {
  Signal x = filtered(noise(samples, seed), [](double f) {
    const double edge = std::clamp((std::abs(f) - 0.3) / 0.15, 0.0, 1.0);
    return std::pow(10, (6 * f - 20 * edge * edge) / 20);
  });
  for (auto& value : x) value += std::complex(2.0, -5.0);
  return x;
}

class ChirpFalseAlarms : public OnEachBackend {
 protected:
  /// 120 are asked for, so that chance stays well inside the factor of two.
  void expect_rate_asked(Search asked, const Signal& x, const char* what) const {
    const double seconds = static_cast<double>(x.size()) / asked.input.channels / kRateHz;
    asked.threshold = {Threshold::Kind::false_alarm_rate, 120 / seconds};
    const std::size_t alarms = tracks_in(scan(asked, backend, x)).size();
    EXPECT_GT(alarms, 60) << what;
    EXPECT_LT(alarms, 240) << what;
  }

  Search search = search_of(kFrame, 12);
};
CHIRPD_ON_EACH_BACKEND(ChirpFalseAlarms);

TEST_P(ChirpFalseAlarms, ComeAtTheRateAskedWithAnyWindowOverlapAndStep) {
  const Signal x = noise(kLength, 1);
  expect_rate_asked(search, x, "hann");
  chirp_of(search).window = Window::rect;
  expect_rate_asked(search, x, "rect");
  chirp_of(search).window = Window::blackman_harris;
  chirp_of(search).overlap = 0.8;
  expect_rate_asked(search, x, "blackman-harris");
  chirp_of(search) = {kFrame, 0, Window::hann,
                      BankRange{-6 * kUnitHzS, 6 * kUnitHzS, 0.5 * kUnitHzS}};
  expect_rate_asked(search, x, "a fine step");
}

TEST_P(ChirpFalseAlarms, ComeAtTheRateAskedInAReceiversNoise) {
  const Signal x = receiver_noise(kLength, 2);
  expect_rate_asked(search, x, "1024 bins");
  expect_rate_asked(search_of(256, 12), x, "256 bins");
  expect_rate_asked(search_of(32768, 12), x, "32768 bins");
}

TEST_P(ChirpFalseAlarms, ComeAtTheRateAskedForRealSamplesAndUnequalChannels) {
  Signal x = noise(kLength, 3);
  search.input.format.complex = false;
  expect_rate_asked(search, x, "real");
  search.input.format.complex = true;
  search.input.channels = 4;
  for (std::size_t n = 0; n < x.size(); n += 4) x[n] *= 30;
  expect_rate_asked(search, x, "channels");
}

TEST_P(ChirpFalseAlarms, PfaIsTheShareOfIndependentCellsThatFire) {
  chirp_of(search) = {kFrame, 0, Window::rect};
  search.threshold = {Threshold::Kind::pfa, 5e-4};
  const auto alarms =
      static_cast<double>(tracks_in(scan(search, backend, noise(kLength, 4))).size());
  EXPECT_NEAR(alarms / (kLength * 5e-4), 1, 0.25);
}

TEST_P(ChirpFalseAlarms, GainStepsAreNoSignalAndHideNone) {
  Signal x = noise(128 * kFrame, 5);
  const Chirp chirp{92 * kFrame, 3 * kFrame, -2e5, 5 * kUnitHzS, 24};
  add(x, chirp, kFrame);
  for (std::int64_t n = 50 * kFrame + 400; n < 90 * kFrame + 77; ++n) x[n] *= 30;
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  expect_is(tracks[0], chirp, kFrame);
}

TEST_P(ChirpFalseAlarms, ASteadyWideCarrierJoinsTheFloorUpToItsEdges) {
  const Signal x =
      filtered(noise(kLength, 6), [](double f) { return f > 0.1 && f < 0.2 ? 16 : 1; });
  expect_rate_asked(search, x, "a band 24 dB up");
  EXPECT_EQ(tracks_in(scan(search, backend, x)).size(), 0);
}

TEST_P(ChirpFalseAlarms, AWideCarrierThatComesAndGoesBringsNoFlood) {
  const Signal carrier =
      filtered(noise(256 * kFrame, 10), [](double f) { return f > 0 && f < 0.3 ? 1 : 0; });
  for (const double amplitude : {1.4, 20.0}) {
    Signal x = noise(kLength, 11);
    for (std::size_t n = 0; n < carrier.size(); ++n) x[100 * kFrame + n] += amplitude * carrier[n];
    EXPECT_LE(tracks_in(scan(search, backend, x)).size(), 3) << amplitude;
  }
}

TEST_P(ChirpFalseAlarms, ScaleChangesNothing) {
  Signal x = noise(64 * kFrame, 7);
  add(x, {40 * kFrame, 3 * kFrame, 1e5, 0, 25}, kFrame);
  const auto plain = tracks_in(scan(search, backend, x));
  ASSERT_EQ(plain.size(), 1);
  for (const double scale : {1e-14, 1e12}) {
    Signal scaled = x;
    for (auto& value : scaled) value *= scale;
    const auto tracks = tracks_in(scan(search, backend, scaled));
    ASSERT_EQ(tracks.size(), 1) << scale;
    EXPECT_NEAR(tracks[0].snr_db, plain[0].snr_db, 0.05);
    EXPECT_NEAR(tracks[0].power_dbfs - 20 * std::log10(scale), plain[0].power_dbfs, 0.05);
  }
}

TEST_P(ChirpFalseAlarms, DeadStretchesNeitherFireNorBlindAndAreCounted) {
  const Signal clean = receiver_noise(512 * kFrame, 8);
  const Chirp chirp{400 * kFrame + 500, 3 * kFrame, 1e5, 0, 26};
  for (const double value : {0.0, 1e30, std::nan(""), std::numeric_limits<double>::infinity()}) {
    SCOPED_TRACE(value);
    Signal x = clean;
    add(x, chirp, kFrame);
    // One at the very start, and one that outlasts the floor's memory.
    std::fill(x.begin(), x.begin() + 70 * kFrame + 11, value);
    std::fill(x.begin() + 150 * kFrame + 300, x.begin() + 400 * kFrame, value);
    x[450 * kFrame] = value;
    const auto detector = make_detector(search, backend);
    Findings findings;
    detector->push(encode(x), findings);
    detector->finish(findings);
    const auto tracks = tracks_in(findings);
    ASSERT_EQ(tracks.size(), 1);
    expect_is(tracks[0], chirp, kFrame);
    EXPECT_EQ(detector->nonfinite_samples(), value == 0 ? 0 : 320 * kFrame + 11 - 300 + 1);
  }
}

TEST_P(ChirpFalseAlarms, AnOffsetIsASignalOnlyIfItIsKept) {
  const Signal x = receiver_noise(64 * kFrame, 9);
  EXPECT_EQ(tracks_in(scan(search, backend, x)).size(), 0);
  search.input.remove_dc = false;
  const auto tracks = tracks_in(scan(search, backend, x));
  ASSERT_EQ(tracks.size(), 1);
  EXPECT_NEAR(estimate_of(tracks[0]).offset_hz, 0, 50);
}

}  // namespace
}  // namespace chirpd::dsp::test
