// How a stream's cuts, breaks and limits bear on the pulses reported.
#include <algorithm>
#include <random>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/pulse/pulses.hpp"

namespace chirpd::dsp::test {
namespace {

const PulseSearch kBank{.dm = BankRange{99.5, 100.5, {}}, .max_width = {256}};
const PulseSearch kEchoes{.waveform = Lfm{5e5, 7e-4}};

class PulseStreaming : public OnEachBackend {
 protected:
  /// A pulse that the search is matched to, which it reports at `at`.
  void add_pulse(Signal& x, std::int64_t at, double energy_db = 30) {
    const PulseSearch& pulse = pulse_of(search);
    if (pulse.dm) return add_dispersed(x, static_cast<double>(at), burst(1, energy_db), 100);
    add(x, at, with_energy(pulse.waveform ? sweep(700, 5e5) : burst(1, 0), energy_db));
  }
  [[nodiscard]] std::vector<std::int64_t> starts() const {
    std::vector<std::int64_t> samples;
    for (const Detection& pulse : pulses_in(findings)) samples.push_back(pulse.sample);
    return samples;
  }

  Search search = pulse_search();
  Findings findings;
};
CHIRPD_ON_EACH_BACKEND(PulseStreaming);

TEST_P(PulseStreaming, CutsAndThreadsChangeNothing) {
  Signal x = noise(2L * 280077, 1);
  for (std::size_t n = 330000; n < x.size(); ++n) x[n] *= 0.5;
  add(x, 280000, burst(120000, 6, 1e5));
  for (int i = 0; i < 12; ++i) add(x, 45001L * i + 100, noise_burst(1 << i, 10, i));
  std::fill_n(x.begin() + 450000, 5000, 0);
  for (const PulseSearch& pulse :
       {PulseSearch{}, PulseSearch{.max_width = {8192}}, kBank, kEchoes}) {
    search = pulse_search(pulse);
    search.input.channels = 2;
    search.input.format = {SampleFormat::Kind::signed_integer, 16};
    search.threshold = {Threshold::Kind::pfa, 1e-4};
    search.reporting.interval_s = 0.01;
    const Findings whole = scan(search, backend, x);
    EXPECT_GT(whole.size(), 10);

    for (const std::size_t largest : {9000, 700000}) {
      backend.threads = largest == 9000 ? 1 : 3;
      EXPECT_TRUE(scan_in_pieces(search, backend, x, largest) == whole)
          << pulse.max_width.value << " " << largest;
    }
  }
}

TEST_P(PulseStreaming, NorDoTheyChangeWhereCarriersAreNotched) {
  Signal x = noise(330000, 14);
  for (int i = 0; i < 12; ++i)
    add(x, 40000 + 23456L * i, burst(3000L * (i + 1), 3.0 * i, 6e4 * i - 3.3e5));
  add(x, 150000, with_energy(sweep(100000, 2e5), 65));
  search = pulse_search(kBank);
  search.threshold = {Threshold::Kind::pfa, 1e-5};
  search.reporting.interval_s = 0.01;
  const Findings whole = scan(search, backend, x);
  EXPECT_GT(whole.size(), 12);
  for (const std::size_t largest : {9000, 700000}) {
    backend.threads = largest == 9000 ? 1 : 3;
    EXPECT_TRUE(scan_in_pieces(search, backend, x, largest) == whole) << largest;
  }
}

TEST_P(PulseStreaming, AStreamLongerThanTheBuffersLosesAndDoublesNothing) {
  backend.threads = 1;
  for (const PulseSearch& pulse : {PulseSearch{}, kBank}) {
    search = pulse_search(pulse);
    const auto detector = make_detector(search, backend);
    Signal x = noise(100500, 2);
    add_pulse(x, 50000);
    const std::vector<std::byte> bytes = encode(x);
    std::vector<std::int64_t> expected;
    findings.clear();
    for (std::size_t i = 0; i < 7 * detector->plan().batch_bytes / bytes.size() + 2; ++i) {
      detector->push(bytes, findings);
      expected.push_back(50000 + 100500 * std::ssize(expected));
    }
    detector->finish(findings);
    EXPECT_EQ(starts(), expected);
  }
}

TEST_P(PulseStreaming, OverlappedBatchesOfARadarsTonesFindWhatOneThreadFinds) {
  constexpr int kTones = 60;
  Signal x = noise(100500, 3);
  for (int i = 0; i < kTones; ++i) add(x, 1675L * i + 300, burst(200, 25, 1e5));
  const std::vector<std::byte> bytes = encode(x);
  for (const PulseSearch& pulse : {PulseSearch{}, PulseSearch{.dm = std::vector{100.0}}}) {
    search = pulse_search(pulse);
    search.reporting.max_events_per_s = 1e6;
    backend.threads = 3;
    const Plan plan = plan_search(search, backend);
    const std::size_t plays = 6 * plan.batch_bytes / bytes.size() + 1;
    // In plays, with one for the latency.
    const std::size_t held = plan.held_batches * plan.batch_bytes / bytes.size() + 2;
    const auto play = [&] {
      const auto detector = make_detector(search, backend);
      Findings found;
      for (std::size_t i = 1; i <= plays; ++i) {
        detector->push(bytes, found);
        EXPECT_GE(found.size() / kTones + held, i);
      }
      detector->finish(found);
      return found;
    };
    findings = play();
    EXPECT_EQ(std::ranges::count_if(pulses_in(findings),
                                    [](const Detection& each) { return each.snr_db > 20; }),
              kTones * plays);
    backend.threads = 1;
    EXPECT_TRUE(play() == findings);
  }
}

TEST_P(PulseStreaming, TheAnswerComesWithinThePlannedLatency) {
  for (const PulseSearch& pulse :
       {PulseSearch{}, PulseSearch{.max_width = {4096}}, kBank, kEchoes}) {
    search = pulse_search(pulse);
    const Plan plan = plan_search(search, backend);
    const std::int64_t latency = std::llround(plan.latency_s * kRateHz);
    EXPECT_LE(latency, 8 * plan.frame_samples);
    EXPECT_LE(plan.warm_up_s * kRateHz, 32 * plan.frame_samples);
    for (const std::int64_t at : {131072, 132500, 134000, 137000}) {
      const auto detector = make_detector(search, backend);
      Signal x = noise(at + 1 + plan.pulses->filter_samples / (pulse.dm ? 2 : 1) + latency, 3);
      add_pulse(x, at, 50);
      findings.clear();
      detector->push(encode(x), findings);
      detector->drain(findings);
      EXPECT_EQ(starts(), std::vector{at});
    }
  }
}

TEST_P(PulseStreaming, TheFirstAndLastSamplesAreSearchedInAStreamOfAnyLength) {
  for (const PulseSearch& pulse : {PulseSearch{}, kEchoes}) {
    search = pulse_search(pulse);
    for (const std::int64_t samples : {3000, 4096, 30001, 122880, 135000}) {
      Signal x = noise(samples, 4);
      const std::int64_t last = samples - (pulse.waveform ? 700 : 1);
      add_pulse(x, 0, 22);
      add_pulse(x, last, 22);
      findings = scan(search, backend, x);
      EXPECT_EQ(starts(), (std::vector<std::int64_t>{0, last})) << samples;
    }
  }
}

TEST_P(PulseStreaming, AnEchoThatBeganBeforeTheStreamLeavesNoSidelobes) {
  search = pulse_search(kEchoes);
  Signal x = noise(20000, 5);
  add_pulse(x, -100, 50);
  EXPECT_TRUE(scan(search, backend, x).empty());
}

TEST_P(PulseStreaming, ZerosAndNonFiniteSamplesNeitherFireNorBlind) {
  for (const PulseSearch& pulse : {PulseSearch{}, kBank}) {
    search = pulse_search(pulse);
    Signal x = noise(400000, 6);
    for (auto& value : x) value += 20.0;
    add_pulse(x, 142000, 22);
    add_pulse(x, 351000, 22);
    std::fill_n(x.begin(), 140003, 0);
    std::fill_n(x.begin() + 200007, 149000, 0);
    std::fill_n(x.begin() + 360000, 77, NAN);
    x[5] = x[370000] = x[399999] = INFINITY;
    const auto detector = make_detector(search, backend);
    findings.clear();
    detector->push(encode(x), findings);
    detector->drain(findings);
    EXPECT_EQ(detector->nonfinite_samples(), 80);
    detector->finish(findings);
    EXPECT_EQ(detector->nonfinite_samples(), 80);
    EXPECT_EQ(starts(), (std::vector<std::int64_t>{142000, 351000}));
  }
}

TEST_P(PulseStreaming, AnUnsignedFormatsSilenceIsZerosToo) {
  search.input.format = {SampleFormat::Kind::unsigned_integer, 8};
  Signal x = noise(300000, 7);
  for (std::size_t n = x.size() - 1; n > 0; --n) x[n] += 0.6 * x[n - 1];
  std::fill_n(x.begin() + 150000, 100000, 0);
  add(x, 251000, burst(20, 12));
  findings = scan(search, backend, x);
  ASSERT_EQ(findings.size(), 1);
  EXPECT_NEAR(starts()[0], 251000, 2);
}

TEST_P(PulseStreaming, AGapEndsAPulseAndKeepsTheNoiseEstimate) {
  const auto detector = make_detector(search, backend, 7);
  Signal before = noise(130000, 8);
  add(before, 129000, burst(1000, 20, 1e5));
  const Signal after = burst(600, 20, 1e5);  // Nothing but pulse: alone, it would be its own floor.
  detector->push(encode(before), findings);
  detector->finish(findings);
  detector->seek(1000000);
  detector->push(encode(after), findings);
  detector->finish(findings);
  const auto pulses = pulses_in(findings);
  ASSERT_EQ(starts(), (std::vector<std::int64_t>{129000, 1000000}));
  EXPECT_EQ(pulses[0].samples, 1000);
  EXPECT_EQ(pulses[1].samples, 600);
  EXPECT_EQ(pulses[0].track, 7);
  EXPECT_EQ(detector->next_track(), 9);
}

TEST_P(PulseStreaming, CarriersAreBlankedAtOnceAfterAFirstSegmentTooShortToShowThem) {
  search = pulse_search(kBank);
  const auto detector = make_detector(search, backend);
  Signal x = noise(140000, 13);
  add(x, 0, burst(140000, 20, 123456));
  add_pulse(x, 10000, 22);
  detector->push(encode(Signal(x.begin(), x.begin() + 900)), findings);
  detector->finish(findings);
  detector->push(encode(x), findings);
  detector->finish(findings);
  EXPECT_EQ(starts(), std::vector<std::int64_t>{10900});
}

TEST_P(PulseStreaming, ScrapsOfNoiseBetweenGapsOrZerosDoNotFire) {
  const auto detector = make_detector(search, backend);
  unsigned seed = 20;
  for (const std::int64_t samples : {100, 1, 130000, 100, 997, 1, 3000}) {
    detector->push(encode(noise(samples, ++seed)), findings);
    detector->finish(findings);
  }
  Signal scraps(100000);
  for (std::int64_t start = 0; start < 99000; start += 1024) add(scraps, start, noise(60, ++seed));
  detector->push(encode(scraps), findings);
  detector->finish(findings);
  EXPECT_TRUE(findings.empty());
}

TEST_P(PulseStreaming, ARetuneTakesTheSmearOfTheNewFrequency) {
  search = pulse_search(kBank);
  search.input.center_freq_hz = 2 * kCenterHz;
  const auto detector = make_detector(search, backend);
  detector->push(encode(noise(20000, 9)), findings);
  detector->finish(findings);
  detector->retune(kCenterHz);
  Signal x = noise(20000, 10);
  add_pulse(x, 10000);
  detector->push(encode(x), findings);
  detector->finish(findings);
  ASSERT_EQ(starts(), std::vector<std::int64_t>{30000});
  EXPECT_NEAR(pulse_estimate(pulses_in(findings)[0]).freq_hz, kCenterHz, 1e5);
  EXPECT_THROW(detector->retune(0), SettingError);
}

TEST_P(PulseStreaming, LimitsOnDurationAndRateApply) {
  Signal x = noise(150000, 11);
  for (int i = 1; i <= 10; ++i) add(x, 10000L * i, burst(100L * i, 20, 1e5));
  search.reporting.min_duration_s = 250e-6;
  search.reporting.max_duration_s = 850e-6;
  search.reporting.max_events_per_s = 4;
  findings = scan(search, backend, x);
  EXPECT_EQ(starts(), (std::vector<std::int64_t>{30000, 40000, 50000, 60000}));
  EXPECT_EQ(std::get<Overflow>(findings.back()).suppressed, 2);
}

TEST_P(PulseStreaming, TheSpectrumShowsACarrierOverItsNoise) {
  const auto detector = make_detector(search, backend);
  EXPECT_FALSE(detector->spectrum(64));
  Signal x = noise(160000, 12);
  add(x, 0, burst(160000, 0, 250e3));
  detector->push(encode(x), findings);
  detector->drain(findings);
  const Spectrum spectrum = detector->spectrum(64).value();
  EXPECT_NEAR(spectrum.low_hz, kCenterHz - kRateHz / 2, kRateHz / 1024);
  EXPECT_NEAR(spectrum.power_dbfs[48], 0, 0.5);
  EXPECT_NEAR(spectrum.floor_dbfs[10], 10 * std::log10(1.5 / 1024), 1.5);
}

}  // namespace
}  // namespace chirpd::dsp::test
