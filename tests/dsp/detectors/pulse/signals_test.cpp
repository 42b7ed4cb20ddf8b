// What the pulse detector reports for each kind of signal.
#include <algorithm>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/pulse/pulses.hpp"

namespace chirpd::dsp::test {
namespace {

class PulseSignals : public OnEachBackend {
 protected:
  [[nodiscard]] std::vector<Detection> found() const { return pulses_in(scan(search, backend, x)); }

  Search search = pulse_search();
  Signal x = noise(160000, 1);
};
CHIRPD_ON_EACH_BACKEND(PulseSignals);

TEST_P(PulseSignals, AStrongBurstHasItsStartWidthFrequencyAndPower) {
  const std::vector<std::int64_t> widths{10, 100, 777, 5000, 15000};
  for (std::size_t i = 0; i < widths.size(); ++i)
    add(x, 20011 * std::int64_t(i + 1), burst(widths[i], 25, -2e5));
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), widths.size());
  for (std::size_t i = 0; i < widths.size(); ++i) {
    EXPECT_EQ(pulses[i].sample, 20011 * (i + 1));
    EXPECT_EQ(pulses[i].samples, widths[i]);
    EXPECT_TRUE(pulses[i].final);
    EXPECT_NEAR(pulse_estimate(pulses[i]).offset_hz, -2e5,
                5e4 / static_cast<double>(widths[i]) + 5);
    EXPECT_NEAR(pulse_estimate(pulses[i]).freq_hz - kCenterHz, pulse_estimate(pulses[i]).offset_hz,
                1e-3);
    EXPECT_NEAR(pulses[i].power_dbfs, 25, 0.3);
    EXPECT_FALSE(pulse_estimate(pulses[i]).dm);
  }
}

TEST_P(PulseSignals, CoAddingFindsWhatNoSampleShowsWhereverItStarts) {
  pulse_of(search).max_width = {4096};
  for (const std::int64_t width : {32, 512, 4096}) {
    x = noise(160000, 2);
    const auto size = static_cast<double>(width);
    const std::int64_t start = 139264 + width / 4;  // The worst place between two windows.
    add(x, start, noise_burst(width, 10 * std::log10((13 * std::sqrt(size) + 40) / size), 3));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 1) << width;
    EXPECT_NEAR(middle_of(pulses[0]), static_cast<double>(start) + size / 2, size / 4 + 8);
  }
}

TEST_P(PulseSignals, FrequentWeakPulsesDoNotRaiseTheThresholdOverThemselves) {
  x = noise(500000, 3);
  std::size_t sent = 0;
  for (std::int64_t start = 3000; start < 499000; start += 6101, ++sent)
    add(x, start, noise_burst(200, 0.5, start));
  EXPECT_NEAR(found().size(), sent, 2);
}

TEST_P(PulseSignals, ATrainThatIsOnHalfTheTimeComesOutPulseByPulseOverTheRightFloor) {
  for (const auto& [width, offset_hz] : {std::pair(47, 1e5), {360, 0.0}, {2500, 3e4}}) {
    SCOPED_TRACE(width);
    x = noise(160000, 4);
    const int count = 80000 / width;
    for (int i = 0; i < count; ++i) add(x, 2L * width * i, burst(width, 12, offset_hz));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), count);
    double power_db = 0;
    for (int i = 0; i < count; ++i) {
      EXPECT_NEAR(pulses[i].sample, 2 * width * i, 4);
      EXPECT_NEAR(pulses[i].samples, width, 6);
      power_db += pulses[i].snr_db / count;
    }
    // The best window may be a little wider than the pulse.
    EXPECT_NEAR(power_db, 11.5, 1.2);
  }
}

TEST_P(PulseSignals, AWeakPulseBesideAStrongOneIsKept) {
  add(x, 140000, burst(100, 60, 1e5));
  add(x, 140160, burst(100, 4, -1e5));
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 2);
  EXPECT_NEAR(pulses[1].sample, 140160, 15);
}

TEST_P(PulseSignals, ABurstThatFadesIsOnePulse) {
  pulse_of(search).max_width = {64};
  const Signal fading = filtered(
      noise(16384, 5), [](double frequency) { return std::abs(frequency) < 0.1 ? 1000 : 0; });
  add(x, 130000, fading);
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 1);
  EXPECT_NEAR(pulses[0].samples, 16384, 50);
}

TEST_P(PulseSignals, ADispersedPulseIsOneEventAtItsDmAtAnyStrength) {
  for (const double sign : {1, -1}) {
    x = noise(160000, 6);
    pulse_of(search) = {.dm = BankRange{100 * sign - 6, 100 * sign + 6, {}}, .max_width = {256}};
    for (int i = 0; i < 6; ++i)
      add_dispersed(x, 20000.17 * (i + 1), burst(1, 22 + 10 * i), (97 + 1.1 * i) * sign);
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 6);
    for (int i = 0; i < 6; ++i) {
      EXPECT_NEAR(middle_of(pulses[i]), 20000.17 * (i + 1) + 0.5, 1);
      EXPECT_NEAR(*pulse_estimate(pulses[i]).dm, (97 + 1.1 * i) * sign, 0.35);
      EXPECT_NEAR(pulses[i].snr_db, 20 + 10 * i, 2.5);
    }
  }
}

TEST_P(PulseSignals, ThePhaseIsTheColdPlasmasAndNotAParabola) {
  // At this DM a parabola is out by five turns at the band's edges.
  constexpr double kDm = 10000;
  pulse_of(search) = {.dm = std::vector<double>{kDm}, .max_width = {4}};
  add_long_sweep(x, 80000, 30, kDm);
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 1);
  EXPECT_EQ(pulses[0].sample, 80000);
  EXPECT_NEAR(pulses[0].snr_db, 30, 0.7);
}

TEST_P(PulseSignals, ANarrowbandBurstHasNoGhostsThoughEveryDmShowsIt) {
  pulse_of(search) = {.dm = BankRange{0, 400, {}}, .min_width = {32}};
  add(x, 140000, burst(200, 20, 3e5));
  EXPECT_EQ(found().size(), 1);
  pulse_of(search) = {.dm = BankRange{110, 125, {}}};
  add(x, 140000, burst(200, 40, 3e5));
  EXPECT_EQ(found().size(), 1);
}

TEST_P(PulseSignals, TwoPulsesThatCrossAreBothFound) {
  pulse_of(search) = {.dm = std::vector<double>{0, 100, 200, 300}, .max_width = {16}};
  add_dispersed(x, 140000, burst(1, 40), 0);
  add_dispersed(x, 140300, burst(1, 28), 300);
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 2);
  EXPECT_EQ(pulse_estimate(pulses[1]).dm, 300);
}

TEST_P(PulseSignals, AWideBankKeepsAWeakPulseThatAGhostCovers) {
  x.resize(50000);
  pulse_of(search) = {.dm = BankRange{0, 240, 4}, .max_width = {16}};
  add_dispersed(x, 30000, burst(1, 50), 120);
  add_dispersed(x, 30300, burst(1, 22), 120);
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 2);
  EXPECT_EQ(pulses[1].sample, 30300);
}

TEST_P(PulseSignals, ADispersedTrainWithNoGapsUntilItIsDedispersedHasTheRightFloor) {
  pulse_of(search) = {.dm = std::vector<double>{120}};
  for (int part = 0; part < 38; ++part) {
    Signal train(4000);
    for (int i = 0; i < 10; ++i) add(train, 400L * i, noise_burst(200, 15, 10 * part + i + 2));
    add_dispersed(x, 4000.0 * part + 2000, train, 120);
  }
  const auto pulses = found();
  EXPECT_NEAR(pulses.size(), 380, 4);
  EXPECT_NEAR(pulses[200].samples, 200, 8);
  EXPECT_NEAR(pulses[200].snr_db, 14.3, 1.2);
}

TEST_P(PulseSignals, ATrainTooWeakForAnySampleToShowIsNotTheFloor) {
  for (int i = 0; i < 80; ++i) add(x, 2000L * i, burst(1000, 0, 1e5));
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 80);
  EXPECT_NEAR(pulses[40].snr_db, 2.6, 0.6);
}

TEST_P(PulseSignals, PulsesWithNoNoiseAtAllAreFound) {
  std::ranges::fill(x, 0);
  for (int i = 1; i <= 7; ++i) add(x, 20000L * i, burst(50L * i, -20, 1e5));
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 7);
  EXPECT_EQ(pulses[6].sample, 140000);
  EXPECT_EQ(pulses[6].samples, 350);
}

TEST_P(PulseSignals, EchoesCloseTogetherAreEachFound) {
  const Signal waveform = sweep(1000, 8e5);
  for (const double widest : {1, 1024}) {
    x = noise(60000, 11);
    pulse_of(search) = {.waveform = Lfm{8e5, 1e-3}, .max_width = {widest}};
    const std::vector<std::pair<std::int64_t, double>> echoes{
        {10000, 60}, {10040, 45}, {32001, 26}, {32008, 26}};
    for (const auto& [start, energy_db] : echoes) add(x, start, with_energy(waveform, energy_db));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), echoes.size()) << widest;
    for (std::size_t i = 0; i < echoes.size(); ++i) EXPECT_EQ(pulses[i].sample, echoes[i].first);
  }
}

TEST_P(PulseSignals, InterferenceInAWaveformSearchIsOneEventAndNotAFieldOfEchoes) {
  pulse_of(search) = {.waveform = Lfm{8e5, 1e-3}, .max_width = {1}};
  add(x, 50000, burst(1, 50));
  add(x, 100000, noise_burst(7000, 20, 12));
  EXPECT_EQ(found().size(), 2);
}

TEST_P(PulseSignals, ALongEchoTrainIsNoPartOfTheNoise) {
  pulse_of(search) = {.waveform = Lfm{8e5, 1e-3}, .max_width = {1}};
  for (std::int64_t start = 0; start < 159000; start += 2000)
    add(x, start, with_energy(sweep(1000, 8e5), 50));
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 80);
  EXPECT_NEAR(pulses[40].snr_db, 50, 0.3);
}

TEST_P(PulseSignals, NorIsOneWithNoNoise) {
  pulse_of(search) = {.waveform = Lfm{8e5, 1e-3}, .max_width = {1}};
  for (const std::int64_t period : {1100, 2500}) {
    x.assign(64 * period, {});
    for (int echo = 0; echo < 63; ++echo) add(x, 300 + echo * period, sweep(1000, 8e5));
    const auto pulses = found();
    ASSERT_EQ(pulses.size(), 63) << period;
    EXPECT_EQ(pulses[40].sample, 300 + 40 * period);
  }
}

TEST_P(PulseSignals, NoPulseIsLostOrDoubledAtASeam) {
  pulse_of(search) = {.waveform = Lfm{1e6, 1e-4}, .max_width = {16}};
  const std::int64_t hop = plan_search(search, backend).hop_samples;
  const Signal echo = with_energy(sweep(100, 1e6), 24);
  x = noise(40 * hop, 1);
  std::vector<std::int64_t> starts;
  for (std::int64_t block = 1; block < 40; ++block)
    starts.push_back(block * hop - 256 + block - 20);
  for (const std::int64_t start : starts) add(x, start, echo);
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), starts.size());
  for (std::size_t i = 0; i < starts.size(); ++i) EXPECT_EQ(pulses[i].sample, starts[i]);
}

TEST_P(PulseSignals, AnEchoStartsAtItsSampleAndHasNoSidelobes) {
  for (const Signal& waveform :
       {sweep(1000, 8e5), sweep(1000, -1e5), binary_code(1000, 1, 1), binary_code(14, 4, 2)}) {
    for (const double widest : {1, 1024}) {
      SCOPED_TRACE(testing::Message() << waveform.size() << " " << waveform[1] << " " << widest);
      x = noise(60000, 7);
      pulse_of(search) = {.waveform = recorded(waveform), .max_width = {widest}};
      add(x, 10000, with_energy(waveform, 70));
      add(x, 30000, with_energy(waveform, 30));
      add(x, 30150, with_energy(waveform, 30));
      Signal shifted = with_energy(waveform, 55);
      for (std::size_t n = 0; n < shifted.size(); ++n)
        shifted[n] *= std::polar(1.0, static_cast<double>(n) / static_cast<double>(shifted.size()));
      add(x, 50000, shifted);
      const auto pulses = found();
      ASSERT_EQ(pulses.size(), 4);
      EXPECT_EQ(pulses[0].sample, 10000);
      EXPECT_EQ(pulses[0].samples, waveform.size());
      EXPECT_NEAR(pulses[0].power_dbfs, 70 - 10 * std::log10(waveform.size()), 0.2);
      EXPECT_NEAR(pulses[2].sample, 30150, 1);
    }
  }
}

TEST_P(PulseSignals, AFastTrainOfEchoesIsNotBlankedAsCarriers) {
  pulse_of(search) = {.waveform = Lfm{8e5, 6e-5}, .max_width = {1}};
  for (std::int64_t start = 0; start < 159900; start += 160)
    add(x, start, with_energy(sweep(60, 8e5), 35));
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 1000);
  EXPECT_NEAR(pulses[500].snr_db, 35, 0.7);
}

TEST_P(PulseSignals, CarriersAreBlankedAndDoNotClickWhereTheSamplesBreakOff) {
  pulse_of(search) = {.dm = BankRange{99, 101, {}}, .max_width = {64}};
  add(x, 0, burst(160000, 60, 123456));
  for (std::size_t n = 0; n < x.size(); ++n) {
    const auto time = static_cast<double>(n);
    x[n] += std::polar(30.0, 30 * std::sin(time / 1000) - time);
  }
  add_dispersed(x, 140000, burst(1, 22), 100);
  std::fill_n(x.begin() + 50000, 3000, 0);
  x[90000] = NAN;
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 1);
  EXPECT_NEAR(pulses[0].snr_db, 22, 1.5);
}

TEST_P(PulseSignals, AnIgnoredBandIsRemovedBeforeTheEnvelopeIsFormed) {
  search.ignore = {{kCenterHz + 1e5, kCenterHz + 2e5}};
  add(x, 0, burst(160000, 40, 1.01e5));
  Signal bell = burst(3000, 30, 1.5e5);
  for (int n = 0; n < 3000; ++n) bell[n] *= std::exp(-std::pow((n - 1500) / 300.0, 2));
  add(x, 100000, bell);
  add(x, 140000, burst(100, 5, -3e5));
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 1);
  EXPECT_NEAR(pulses[0].sample, 140000, 10);
}

TEST_P(PulseSignals, RealSamplesGiveOnePulseAtAPositiveFrequency) {
  search.input.format.complex = false;
  add(x, 140000, burst(300, 20, 2e5));
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 1);
  EXPECT_NEAR(pulses[0].sample, 140000, 2);
  EXPECT_NEAR(pulses[0].samples, 300, 3);
  EXPECT_NEAR(pulse_estimate(pulses[0]).offset_hz, 2e5, 200);
  EXPECT_NEAR(pulses[0].power_dbfs, 20, 0.3);
}

TEST_P(PulseSignals, ChannelsAddWhateverTheirGains) {
  search.input.channels = 4;
  for (std::size_t n = 0; n < x.size(); ++n) {
    const bool on = n / 4 >= 30000 && n / 4 < 30256;
    x[n] = (x[n] + std::polar(on ? 0.6 : 0.0, static_cast<double>(n))) * std::pow(10, n % 4);
  }
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 1);
  EXPECT_NEAR(middle_of(pulses[0]), 30128, 60);
}

TEST_P(PulseSignals, ASignalThatBecomesTheFloorIsOneTrackAndPulsesOnItAreFound) {
  x = noise(400000, 8);
  search.reporting.interval_s = 0.05;
  add(x, 150123, burst(200000, 15, 1e5));
  add(x, 300000, burst(50, 30, -1e5));
  auto pulses = found();
  ASSERT_EQ(std::erase_if(pulses,
                          [](const Detection& pulse) {
                            return pulse.sample == 300000 && pulse.samples == 50;
                          }),
            1);
  ASSERT_GE(pulses.size(), 3);
  std::int64_t end = pulses[0].sample;
  EXPECT_NEAR(end, 150123, 2);
  for (const Detection& report : pulses) {
    EXPECT_EQ(report.track, pulses[0].track);
    EXPECT_EQ(report.sample, end);
    EXPECT_EQ(report.final, &report == &pulses.back());
    EXPECT_NEAR(pulse_estimate(report).offset_hz, 1e5, 100);
    end += report.samples;
  }
  EXPECT_NEAR(end, 350123, 2);
}

TEST_P(PulseSignals, LongSignalsOnTopOfEachOtherAreEachATrackAndZerosEndThem) {
  x = noise(400000, 13);
  add(x, 140000, burst(260000, 15, 1e5));
  add(x, 200000, burst(50000, 30, -2e5));
  std::fill(x.begin() + 330000, x.end(), 0);
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 2);
  EXPECT_NEAR(pulses[0].samples, 190000, 3);
  EXPECT_NEAR(pulses[1].samples, 50000, 3);
}

TEST_P(PulseSignals, ALongBurstOfNoiseIsAPulseOnceItHasEnded) {
  x = noise(260000, 9);
  add(x, 150000, noise_burst(60000, 20, 10));
  const auto pulses = found();
  ASSERT_EQ(pulses.size(), 1);
  EXPECT_NEAR(pulses[0].sample, 150000, 5);
  EXPECT_NEAR(pulses[0].samples, 60000, 10);
}

}  // namespace
}  // namespace chirpd::dsp::test
