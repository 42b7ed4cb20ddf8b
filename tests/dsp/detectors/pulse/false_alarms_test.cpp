// The rate of false pulses in noise of many kinds.
#include <algorithm>
#include <cmath>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/pulse/pulses.hpp"

namespace chirpd::dsp::test {
namespace {

constexpr std::int64_t kSamples = 600000;
constexpr double kExpected = 100;

class PulseFalseAlarms : public OnEachBackend {
 protected:
  /// Those found over those asked for.
  [[nodiscard]] double ratio(const PulseSearch& pulse) const {
    Search search = pulse_search(pulse);
    search.input.format = format;
    search.input.channels = channels;
    search.threshold = {Threshold::Kind::false_alarm_rate,
                        kExpected * kRateHz * channels / kSamples};
    return static_cast<double>(reports_in(scan(search, backend, x)).size()) / kExpected;
  }
  void expect_honest(const PulseSearch& pulse, double least = 0.5) const {
    const double found = ratio(pulse);
    EXPECT_GE(found, least);
    EXPECT_LE(found, 1.6);
  }
  void colour(double memory) {
    for (std::size_t n = 1; n < x.size(); ++n) x[n] += std::polar(memory, 1.0) * x[n - 1];
  }
  /// To the odd steps of ci8, with the outer ones from `outer` deviations on.
  void quantise(double outer) {
    format = {SampleFormat::Kind::signed_integer, 8};
    const auto level = [&](double value) {
      return std::copysign(std::abs(value) * std::sqrt(2) > outer ? 3 : 1, value) * 10 / 128;
    };
    for (auto& value : x) value = {level(value.real()), level(value.imag())};
  }

  const PulseSearch envelope{.max_width = {256}};
  const PulseSearch wide{.min_width = {32}, .max_width = {4096}};
  const PulseSearch bank{.dm = BankRange{100, 101, {}}, .max_width = {256}};
  Signal x = noise(kSamples, 1);
  SampleFormat format;
  int channels = 1;
};
CHIRPD_ON_EACH_BACKEND(PulseFalseAlarms);

TEST_P(PulseFalseAlarms, HoldForEachKindOfSearch) {
  expect_honest(envelope);
  expect_honest(wide);
  expect_honest({.max_width = {1}});
  expect_honest(bank);
  expect_honest({.dm = BankRange{100, 100.3, 0.05}, .min_width = {4}, .max_width = {64}});
  expect_honest({.waveform = Lfm{5e4, 1e-3}, .max_width = {256}});
}

TEST_P(PulseFalseAlarms, HoldInCorrelatedNoise) {
  colour(0.6);
  expect_honest(envelope);
  expect_honest(wide);
  expect_honest(bank);
}

TEST_P(PulseFalseAlarms, HoldBesideNarrowNoise) {
  const Signal white = noise(kSamples, 2);
  colour(0.97);
  for (std::size_t n = 0; n < x.size(); ++n) x[n] = 0.12 * x[n] + white[n];
  expect_honest(envelope);
  expect_honest(wide, 0.3);
}

TEST_P(PulseFalseAlarms, HoldWithChannelsAndWithRealSamples) {
  format.complex = false;
  expect_honest(envelope);
  format = {};
  channels = 3;
  expect_honest(envelope);
  expect_honest(bank);
}

TEST_P(PulseFalseAlarms, HoldWithAnOffsetGainStepsAndAnyScale) {
  for (std::int64_t n = 0; n < kSamples; ++n)
    x[n] = (x[n] + 3.0) * (n < 200000 ? 1e-12 : n < 400000 ? 1e-11 : 5e-12);
  expect_honest(envelope);
  expect_honest(wide);
}

TEST_P(PulseFalseAlarms, HoldForOneBitData) {
  quantise(INFINITY);
  expect_honest(bank, 0.4);
  EXPECT_EQ(ratio(envelope), 0);  // Its power is constant.
}

TEST_P(PulseFalseAlarms, HoldForTwoBitData) {
  for (const double outer : {0.98, 2.2}) {
    x = noise(kSamples, 3);
    quantise(outer);
    expect_honest(bank, 0.4);
    expect_honest(wide);
    EXPECT_LE(ratio(envelope), 1.6);
  }
}

TEST_P(PulseFalseAlarms, HoldWhereNeighbouringOutputsAreAllButEqual) {
  Search search = pulse_search({.waveform = Lfm{1e4, 5e-3}, .max_width = {1}});
  search.ignore = {{kCenterHz + 1e5, kCenterHz + 3e5}};
  EXPECT_TRUE(scan(search, backend, x).empty());
  colour(0.995);
  EXPECT_LE(ratio({.max_width = {1}}), 1.6);
}

TEST_P(PulseFalseAlarms, AGainStepGivesNoneAtAll) {
  x.resize(300000);
  for (const double gain : {1.2, 30.0, 0.03}) {
    Signal stepped = x;
    for (std::size_t n = 170321; n < x.size(); ++n) stepped[n] *= gain;
    EXPECT_TRUE(scan(pulse_search(), backend, stepped).empty()) << gain;
    EXPECT_TRUE(scan(pulse_search(bank), backend, stepped).empty()) << gain;
  }
}

TEST_P(PulseFalseAlarms, AThresholdInDecibelsHoldsAtWidthOne) {
  Search search = pulse_search({.max_width = {1}});
  search.input.remove_dc = false;
  search.threshold = {Threshold::Kind::snr_db, 9};
  const auto over =
      std::ranges::count_if(x, [](auto value) { return std::norm(value) > std::pow(10, 0.9); });
  const auto reports = reports_in(scan(search, backend, x));
  EXPECT_NEAR(reports.size(), over, 12);
  for (const Detection& report : reports) EXPECT_GE(report.snr_db, 9 - 1e-3);
}

}  // namespace
}  // namespace chirpd::dsp::test
