// What the burst detector reports for each kind of signal, and for none.
#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/scene.hpp"
#include "tools/synth/modulations.hpp"
#include "tools/synth/transmissions.hpp"

namespace chirpd::dsp::test {
namespace {

const BurstEstimate& box_of(const Detection& found) {
  return std::get<BurstEstimate>(found.estimate);
}

class BurstSignals : public OnEachBackend {
 protected:
  BurstSignals() {
    search.input.sample_rate_hz = kRateHz;
    search.detector = BurstSearch{};
    search.reporting.interval_s = 3600;
    search.threshold = {Threshold::Kind::false_alarm_rate, 1e-5};
  }

  void send(const synth::Transmission& sent) {
    const synth::Signal signal = synth::transmit(sent, search.input);
    for (std::int64_t n = 0; n < sent.samples; ++n) x.at(sent.sample + n) += signal[n];
  }
  void send_tone(std::int64_t start, std::int64_t samples, double offset_hz, double snr_db) {
    add(x, {start, samples, offset_hz, 0, snr_db}, 1);
  }
  [[nodiscard]] std::vector<Detection> found() const { return tracks_in(scan(search, backend, x)); }
  [[nodiscard]] BurstSearch& burst() { return std::get<BurstSearch>(search.detector); }

  /// Square symbols, whose skirts fall as 1 / f². They are 35 dB over the noise in 16 bins.
  void send_hard_keyed(std::int64_t start, std::int64_t samples, double offset_hz) {
    const synth::Signal signal = synth::psk(samples, 128, 4, random);
    for (std::int64_t n = 0; n < samples; ++n)
      x[start + n] += std::complex<double>(signal[n]) *
                      std::polar(7.0, synth::kTurn * offset_hz / kRateHz * static_cast<double>(n));
  }

  /// One tone at a time, with no break in its phase.
  void send_hops(std::int64_t start, std::int64_t dwell, int hops, double amplitude,
                 const std::function<double(int)>& offset_hz) {
    double turns = 0;
    for (int hop = 0; hop < hops; ++hop) {
      const double step = offset_hz(hop) / kRateHz;
      for (std::int64_t n = 0; n < dwell; ++n, turns += step)
        x[start + hop * dwell + n] += std::polar(amplitude, synth::kTurn * turns);
    }
  }

  /// Expects one event within 2 kHz of this frequency, and gives it.
  static Detection expect_one_at(const std::vector<Detection>& events, double offset_hz,
                                 std::int64_t start, std::int64_t samples, double slack) {
    const auto is_there = [&](const Detection& each) {
      return std::abs(box_of(each).offset_hz - offset_hz) < 2e3;
    };
    EXPECT_EQ(std::ranges::count_if(events, is_there), 1) << offset_hz;
    const auto event = std::ranges::find_if(events, is_there);
    if (event == events.end()) return {.estimate = BurstEstimate{}};
    EXPECT_NEAR(event->sample, start, slack) << offset_hz;
    EXPECT_NEAR(event->sample + event->samples, start + samples, slack) << offset_hz;
    return *event;
  }

  /// Fills `x` with a busy band, and expects one event with the box of each transmission.
  void expect_a_busy_band() {
    const auto band = synth::mixed_band(search.input, std::ssize(x), 20, seed_in_this_round(1));
    for (const auto& sent : band) send(sent);
    const auto events = found();
    EXPECT_EQ(events.size(), band.size());
    for (const auto& sent : band) {
      SCOPED_TRACE(testing::Message() << sent.kind << " at " << sent.sample);
      const auto event = std::ranges::find_if(events, [&](const Detection& each) {
        return std::abs(each.sample - sent.sample) < 1500 &&
               std::abs(box_of(each).offset_hz - sent.offset_hz) < sent.bandwidth_hz / 5;
      });
      ASSERT_NE(event, events.end());
      EXPECT_NEAR(event->samples, sent.samples, 2000);
      EXPECT_FALSE(box_of(*event).truncated);
      if (sent.kind != "noise-like") continue;
      EXPECT_NEAR(box_of(*event).bandwidth_hz, sent.bandwidth_hz, 0.25 * sent.bandwidth_hz);
      EXPECT_NEAR(event->snr_db, sent.snr_db, 1.5);
    }
  }

  Search search;
  Signal x = noise(1 << 19, 1);
  std::mt19937_64 random{seed_in_this_round(1)};
};
CHIRPD_ON_EACH_BACKEND(BurstSignals);

TEST_P(BurstSignals, EachTransmissionOfABusyBandIsOneEvent) { expect_a_busy_band(); }

TEST_P(BurstSignals, SoItIsInRealSamples) {
  search.input.format.complex = false;
  expect_a_busy_band();
}

TEST_P(BurstSignals, EveryTransformLengthFindsIt) {
  send({"qpsk", 200'000, 90'000, -2e5, 5e4, 20});
  for (const int size : {256, 512, 2048, 4096}) {
    burst().fft_size = size;
    const auto events = found();
    ASSERT_EQ(events.size(), 1) << size;
    EXPECT_NEAR(events[0].sample, 200'000, 200) << size;
    EXPECT_NEAR(box_of(events[0]).offset_hz, -2e5, 2e3) << size;
  }
}

TEST_P(BurstSignals, ChannelsAddInPower) {
  send({"noise-like", 100'000, 30'000, 1e5, 4e4, 15});
  const Signal other = noise(std::ssize(x), 2);
  Signal both;
  for (std::size_t n = 0; n < x.size(); ++n) both.insert(both.end(), {other[n], x[n]});
  x = both;
  search.input.channels = 2;
  const auto events = found();
  ASSERT_EQ(events.size(), 1);
  EXPECT_NEAR(events[0].sample, 100'000, 600);
  EXPECT_NEAR(events[0].samples, 30'000, 1000);
  EXPECT_NEAR(events[0].snr_db, 12, 1.5);
}

TEST_P(BurstSignals, ASignalAtTheLevelOfTheNoiseIsFoundByItsArea) {
  send({"noise-like", 300'000, 40'000, 2e5, 5e4, 0});
  const auto events = found();
  ASSERT_EQ(events.size(), 1);
  EXPECT_NEAR(events[0].samples, 40'000, 6000);
  EXPECT_NEAR(box_of(events[0]).bandwidth_hz, 5e4, 1.5e4);
}

TEST_P(BurstSignals, APulseShorterThanAFrameKeepsItsEdges) {
  send_tone(100'123, 40, 1.5e5, 25);
  const auto events = found();
  ASSERT_EQ(events.size(), 1);
  EXPECT_NEAR(events[0].sample, 100'123, 20);
  EXPECT_NEAR(events[0].samples, 40, 30);
}

TEST_P(BurstSignals, ThePeaksOfASparksSpectrumAreNoEventsButAToneAsShortIsOne) {
  x.resize(1 << 16);
  const Signal sparks = noise(1000, 2);
  for (int spark = 0; spark < 12; ++spark) {
    const auto start = static_cast<int>(4000 + 4500 * spark + random() % 500);
    for (int n = 0; n < 16 << spark % 3; ++n) x[start + n] += 100.0 * sparks[64 * spark + n];
  }
  send_tone(61'000, 16, 2e5, 40);
  const auto events = found();
  expect_one_at(events, 2e5, 61'000, 16, 10);
  // Now and then, noise that short is as narrow as a tone.
  EXPECT_LE(events.size(), 2);
}

TEST_P(BurstSignals, ASpuriousCopyIsKnownByItsWaveform) {
  const auto is_passed = [](double f) { return std::abs(f) < 0.01 ? 18 : 0; };
  const Signal source = filtered(noise(1 << 14, 2), is_passed);
  Signal mirrored(source.size());
  std::ranges::transform(source, mirrored.begin(), [](auto value) { return std::conj(value); });
  const Signal other = filtered(noise(1 << 14, 3), is_passed);
  for (const auto& [weak, senders] : {std::pair(source, 1), {mirrored, 1}, {other, 2}}) {
    x = noise(1 << 16, 1);
    for (int n = 0; n < std::ssize(source); ++n) {
      x[30'000 + n] += source[n] * std::polar(1.0, synth::kTurn * 0.2 * n) +
                       weak[n] * std::polar(0.3, synth::kTurn * -0.1234 * n);
    }
    const auto events = found();
    EXPECT_EQ(events.size(), senders);
    expect_one_at(events, 2e5, 30'000, std::ssize(source), 600);
  }
}

TEST_P(BurstSignals, LastingCarriersThatAStepOfTheGainModulatesAlikeAreNoCopies) {
  x.resize(1 << 16);
  send_tone(0, std::ssize(x), 2e5, 5);
  send_tone(0, std::ssize(x), -1.234e5, -5);
  for (std::size_t n = 45'000; n < x.size(); ++n) x[n] *= 4;
  EXPECT_EQ(found().size(), 2);
}

TEST_P(BurstSignals, SkirtsKeyClicksAndAnImageAreNoEvents) {
  Signal keyed(x.size());
  for (std::int64_t start = 100'000; start < 160'000; start += 2000)
    add(keyed, {start, 1000, 2e5, 0, 35}, 1);
  for (std::size_t n = 0; n < x.size(); ++n) x[n] += keyed[n] + 0.02 * std::conj(keyed[n]);
  const auto events = found();
  ASSERT_EQ(events.size(), 1);
  EXPECT_NEAR(events[0].samples, 59'000, 200);
}

TEST_P(BurstSignals, APulseAtTheCentreIsFoundAndAnOffsetThatSwellsIsNot) {
  send_tone(100'000, 20'000, 0, 5);
  for (int n = 0; n < 25'000; ++n) x[400'000 + n] += 3 * std::pow(std::sin(3.1416 * n / 25'000), 2);
  const auto events = found();
  ASSERT_EQ(events.size(), 1);
  EXPECT_NEAR(events[0].sample, 100'000, 100);
  EXPECT_NEAR(events[0].samples, 20'000, 200);
}

TEST_P(BurstSignals, AWeakerNeighbourThatStartsAtTheSameTimeIsItsOwnEvent) {
  send({"noise-like", 200'000, 30'000, 1e5, 5e4, 31});
  send({"noise-like", 200'000, 20'000, 3.5e4, 4.5e4, 20});
  EXPECT_EQ(found().size(), 2);
}

TEST_P(BurstSignals, NeighboursThatTouchAndStartTogetherAreToldByTheirEnds) {
  for (const double snr_db : {11, 20}) {
    x = noise(1 << 19, 1);
    send({"noise-like", 300'000, 70'000, 1e5, 3e4, 20, random()});
    send({"noise-like", 300'000, 40'000, 1.34e5, 3e4, snr_db, random()});
    const auto events = found();
    EXPECT_EQ(events.size(), 2) << snr_db;
    EXPECT_NEAR(box_of(expect_one_at(events, 1e5, 300'000, 70'000, 1000)).bandwidth_hz, 3e4, 5e3);
    EXPECT_NEAR(expect_one_at(events, 1.34e5, 300'000, 40'000, 1000).snr_db, snr_db, 1.5);
  }
}

TEST_P(BurstSignals, SidebandsThatStopBeforeTheirCarrierAreItsOwn) {
  send_tone(300'000, 70'000, 1e5, 10);
  for (const double offset_hz : {0.94e5, 1.06e5}) send_tone(300'000, 40'000, offset_hz, 4);
  const auto events = found();
  EXPECT_EQ(events.size(), 1);
  expect_one_at(events, 1e5, 300'000, 70'000, 600);
}

TEST_P(BurstSignals, DistantSidebandsAreTheirCarriersOwnAlsoIfOnlyAPreambleHasThem) {
  for (const std::int64_t samples : {100'000, 25'000}) {
    x = noise(1 << 19, 1);
    send_tone(300'000, 100'000, 1e5, 10);
    for (const double side : {-1.0, 1.0}) {
      send_tone(300'000, samples, 1e5 + side * 4e4, 4);
      send_tone(300'000, samples, 1e5 + side * 2e5, -14);
    }
    const auto events = found();
    EXPECT_EQ(events.size(), 1) << samples;
    const Detection event = expect_one_at(events, 1e5, 300'000, 100'000, 600);
    EXPECT_NEAR(box_of(event).bandwidth_hz, 8e4, 4e3) << samples;
  }
}

TEST_P(BurstSignals, SoAreAllTheLinesOfHardKeyingAlsoIfItWasOnFromTheStart) {
  // With a period of 50, the fifth line lies at 0 Hz, where the front end takes it away.
  for (const auto& [start, period] : {std::pair(0, 73), std::pair(200'000, 50)}) {
    x = noise(1 << 19, 1);
    for (int n = 0; n < 280'000; ++n)
      x[start + n] += std::polar(n % period < period / 2 ? 2.0 : 0, synth::kTurn * 0.1 * n);
    const auto events = found();
    ASSERT_EQ(events.size(), 1) << period;
    // Its faintest lines' ends are unsure.
    EXPECT_NEAR(events[0].sample, start, 8000);
    EXPECT_NEAR(events[0].sample + events[0].samples, start + 280'000, 8000);
  }
}

TEST_P(BurstSignals, ItsFaintLinesLeaveNothingInTheFloorAndItsCarrierMayLieAt0Hz) {
  burst().fft_size = 256;
  for (const auto& [cycles, amplitude] : {std::pair(0.1, 6.0), std::pair(0.0, 2.0)}) {
    x = noise(1 << 18, 1);
    for (int n = 0; n < 90'000; ++n)
      x[n] += std::polar(n % 64 < 32 ? amplitude : 0, synth::kTurn * cycles * n);
    const auto events = found();
    ASSERT_EQ(events.size(), 1) << cycles;
    EXPECT_EQ(events[0].sample / 1000, 0);
    EXPECT_NEAR(box_of(events[0]).offset_hz, cycles * kRateHz, kRateHz / 64 / 2);
  }
}

TEST_P(BurstSignals, EachCarrierOfABandThatIsFullOfThemIsOneEventAtItsOwnLevel) {
  burst().fft_size = 256;
  for (const double snr_db : {13, 25}) {
    x = noise(1 << 16, 1);
    for (int line = -12; line < 13; ++line) {
      const double bin = 10 * line - 5 + synth::uniform(random, -0.4, 0.4);
      send_tone(0, std::ssize(x), bin * kRateHz / 256, snr_db - 10 * std::log10(256 / 1.5));
    }
    const auto events = found();
    EXPECT_EQ(events.size(), 25) << snr_db;
    // Its bandwidth counts as one bin, whose noise the window makes 1.5 times as much.
    for (const Detection& event : events) EXPECT_NEAR(event.snr_db, snr_db + 1.76, 1.5);
  }
}

TEST_P(BurstSignals, LastingCarriersThatAreNotLockedInPhaseAreNoSidebands) {
  x.resize(1 << 17);
  send_tone(0, std::ssize(x), 1e5, 10);
  for (const double offset_hz : {0.6e5, 1.4e5 + 50}) send_tone(0, std::ssize(x), offset_hz, 4);
  EXPECT_EQ(found().size(), 3);
}

TEST_P(BurstSignals, EqualCarriersOnARasterAreNoSidebands) {
  for (const double offset_hz : {0.6e5, 1e5, 1.4e5}) send_tone(300'000, 100'000, offset_hz, 10);
  EXPECT_EQ(found().size(), 3);
}

TEST_P(BurstSignals, NorIsALineWhoseTwinStartedAtAnotherTime) {
  send_tone(300'000, 100'000, 1e5, 10);
  send_tone(300'000, 100'000, 0.6e5, 0);
  send_tone(280'000, 120'000, 1.4e5, 0);
  EXPECT_EQ(found().size(), 3);
}

TEST_P(BurstSignals, AFaintSignalThatFillsMostOfTheWarmUpIsNoFloor) {
  send({"noise-like", 10'000, 185'000, 1e5, 6e3, 2, random()});
  const auto events = found();
  EXPECT_EQ(events.size(), 1);
  expect_one_at(events, 1e5, 10'000, 185'000, 8000);
}

TEST_P(BurstSignals, AWideOneThatWasFloorLeavesNothingWhenItStops) {
  for (const double snr_db : {-3, 0, 3}) {
    x = noise(1 << 19, 1);
    send({"noise-like", 0, 350'000, 2.7e5, 4e5, snr_db, random()});
    // Its own last frames may show, once it is out of the floor.
    for (const Detection& event : found()) {
      EXPECT_LT(event.sample + event.samples, 351'000) << snr_db;
      EXPECT_NEAR(box_of(event).offset_hz, 2.7e5, 2e5) << snr_db;
    }
  }
}

TEST_P(BurstSignals, OneThatFillsNineTenthsOfTheBandIsNoStepOfTheGain) {
  burst().fft_size = 512;  // So that it lasts for more than 1024 hops.
  const Signal band =
      filtered(noise(std::ssize(x), 2), [](double f) { return std::abs(f) < 0.45 ? 5 : 0; });
  const auto spans = {std::pair(140'000, 3000), std::pair(170'000, 330'000)};
  for (const auto& [start, samples] : spans) {
    for (int n = start; n < start + samples; ++n) x[n] += band[n];
  }
  const auto events = found();
  ASSERT_EQ(events.size(), 2);
  auto event = events.begin();
  for (const auto& [start, samples] : spans) {
    EXPECT_NEAR(event->sample, start, 300);
    EXPECT_NEAR(event->samples, samples, 500);
    EXPECT_NEAR(event->snr_db, 14, 1.5);
    EXPECT_NEAR(box_of(*event++).bandwidth_hz, 9e5, 3e4);
  }
}

TEST_P(BurstSignals, NorIsItLostWhenTheReceiverTurnsItsGainDown) {
  x.resize(1 << 18);
  burst().fft_size = 512;
  const Signal band =
      filtered(noise(std::ssize(x), 2), [](double f) { return std::abs(f) < 0.42 ? 8 : 0; });
  for (int n = 150'000; n < 230'000; ++n) x[n] += band[n];
  for (int n = 160'000; n < 240'000; ++n) x[n] *= 0.2;
  const auto events = found();
  ASSERT_EQ(events.size(), 1);
  EXPECT_NEAR(events[0].samples, 80'000, 500);
}

TEST_P(BurstSignals, ShortWidePacketsThatFollowEachOtherStayApart) {
  const Signal band =
      filtered(noise(1 << 14, 2), [](double f) { return std::abs(f) < 0.4 ? 5 : 0; });
  x.resize(1 << 18);
  for (int packet = 0; packet < 16; ++packet) {
    const int start = 20'000 + 30'000 * (packet / 2) + 6000 * (packet % 2);
    for (int n = 0; n < 900; ++n) x[start + n] += band[1000 * packet + n];
  }
  const auto events = found();
  EXPECT_EQ(events.size(), 16);
  for (const Detection& event : events) EXPECT_NEAR(event.samples, 900, 600) << event.sample;
}

TEST_P(BurstSignals, AStepOfTheGainIsNoEventThoughTheStopBandDoesNotFollowIt) {
  const Signal passed =
      filtered(noise(std::ssize(x), 2), [](double f) { return std::abs(f) < 0.41 ? 10 : 0; });
  const auto step = static_cast<std::size_t>(280'000 + random() % 20'000);
  for (const double gain : {0.3, 3.0}) {
    x = noise(1 << 19, 1);
    for (std::size_t n = 0; n < x.size(); ++n)
      x[n] += passed[n] * (n >= step && n < step + 120'000 ? gain : 1);
    EXPECT_EQ(found().size(), 0) << gain;
  }
}

TEST_P(BurstSignals, NorIsOneBehindANarrowFilterUnlikeASignalThatFillsMostOfThat) {
  burst().fft_size = 512;
  const auto band = [](double half_width, unsigned seed) {
    return filtered(noise(1 << 18, seed),
                    [&](double f) { return std::abs(f) < half_width ? 60 : 0; });
  };
  const Signal passed = band(0.2, 2);
  const Signal sent = band(0.17, 3);
  const auto step = static_cast<std::size_t>(140'000 + random() % 10'000);
  for (const auto& [gain, amplitude] : {std::pair(0.3, 0.0), {3, 0}, {1, 3}}) {
    x = noise(1 << 18, 1);
    for (std::size_t n = 0; n < x.size(); ++n)
      x[n] += n >= step && n < step + 60'000 ? gain * passed[n] + amplitude * sent[n] : passed[n];
    EXPECT_EQ(found().size(), amplitude > 0 ? 1 : 0) << gain;
  }
}

TEST_P(BurstSignals, ASweepThatEndsOnACarrierLeavesItWhole) {
  send_tone(280'000, 220'000, 2e5, -5);
  add(x, {330'000, 40'000, 1.9e5, 5.5e5, 6}, 1);
  const auto events = found();
  ASSERT_EQ(events.size(), 2);
  EXPECT_NEAR(events[0].samples, 220'000, 1000);
  EXPECT_NEAR(events[1].samples, 40'000, 1000);
}

TEST_P(BurstSignals, ALastingCarrierForgetsWhatPassedOverIt) {
  burst().fft_size = 256;
  send_tone(70'000, 450'000, 2e5, 5);
  // It shifts for a moment, to where a packet comes later.
  for (std::int64_t n = 100'000; n < 104'000; ++n)
    x[n] *= std::polar(1.0, synth::kTurn * 0.02 * static_cast<double>(n - 100'000));
  send({"fsk", 400'000, 40'000, 2.24e5, 8e3, 25, random()});
  const auto events = found();
  EXPECT_EQ(events.size(), 2);
  expect_one_at(events, 2.24e5, 400'000, 40'000, 1000);
}

TEST_P(BurstSignals, AFaintLineKeepsItsLengthAndPowerThroughASkirt) {
  send_hard_keyed(340'000, 90'000, 2e5);
  send_tone(290'000, 200'000, 2.35e5, -20);
  const auto events = found();
  EXPECT_EQ(events.size(), 2);
  const Detection line = expect_one_at(events, 2.35e5, 290'000, 200'000, 8000);
  EXPECT_NEAR(line.power_dbfs, -20, 1);
  EXPECT_LT(box_of(line).bandwidth_hz, 4e3);
}

TEST_P(BurstSignals, AFaintSignalOutlastsALongerCover) {
  send({"noise-like", 280'000, 200'000, 2e5, 8e3, 4, random()});
  send({"noise-like", 320'000, 110'000, 2.1e5, 6e4, 30, random()});
  const auto events = found();
  EXPECT_EQ(events.size(), 2);
  expect_one_at(events, 2e5, 280'000, 200'000, 5000);
}

TEST_P(BurstSignals, SoItDoesWhenTheCoverIsLongerThanAnyBox) {
  send({"noise-like", 240'000, 270'000, 2e5, 8e3, 4, random()});
  send({"noise-like", 280'000, 190'000, 2.1e5, 6e4, 30, random()});
  const auto events = found();
  EXPECT_EQ(events.size(), 2);
  EXPECT_NEAR(expect_one_at(events, 2e5, 240'000, 270'000, 5000).snr_db, 4, 1.5);
}

TEST_P(BurstSignals, ReportsFromUnderACoverRepeatTheLatestFigures) {
  search.reporting.interval_s = 0.03;
  send_tone(0, std::ssize(x), 2e5, -15);
  send({"noise-like", 200'000, 160'000, 2.2e5, 1e5, 30, random()});
  int repeats = 0;
  double latest_dbfs = 0;
  for (const Detection& report : reports_in(scan(search, backend, x))) {
    if (std::abs(box_of(report).offset_hz - 2e5) > 5e3) continue;
    repeats += std::exchange(latest_dbfs, report.power_dbfs) == report.power_dbfs ? 1 : 0;
    EXPECT_NEAR(report.power_dbfs, -15, 2) << report.sample;
  }
  EXPECT_GE(repeats, 1);
}

TEST_P(BurstSignals, AWiderSignalAfterACoverIsAnother) {
  send({"noise-like", 240'000, 40'000, 2e5, 8e3, 4, random()});
  send({"noise-like", 280'000, 160'000, 2.1e5, 6e4, 30, random()});
  send({"noise-like", 440'000, 60'000, 2.04e5, 2.4e4, 4, random()});
  const auto events = found();
  EXPECT_EQ(events.size(), 3);
  expect_one_at(events, 2e5, 240'000, 40'000, 5000);
  expect_one_at(events, 2.04e5, 440'000, 60'000, 5000);
}

TEST_P(BurstSignals, AFaintCarrierThatIsFoundAfterACoverReachesBackBeforeIt) {
  send_tone(280'000, 240'000, 2e5, -24);
  send({"noise-like", 295'000, 25'000, 2.1e5, 6e4, 25, random()});
  const auto events = found();
  EXPECT_EQ(events.size(), 2);
  // So faint a line's ends are unsure.
  EXPECT_LT(expect_one_at(events, 2e5, 280'000, 240'000, 50'000).sample, 295'000);
}

TEST_P(BurstSignals, OneThatStopsUnderACoverEndsWhereItWasLastSeen) {
  send({"noise-like", 280'000, 80'000, 2e5, 8e3, 4, random()});
  send({"noise-like", 340'000, 80'000, 2.1e5, 6e4, 30, random()});
  const auto events = found();
  EXPECT_EQ(events.size(), 2);
  expect_one_at(events, 2e5, 280'000, 60'000, 5000);
}

TEST_P(BurstSignals, ASignalThatStandsOutOfASkirtIsFoundOnIt) {
  // 40 bins away the skirt is 11 dB over the noise.
  send_hard_keyed(280'000, 200'000, 2e5);
  send({"noise-like", 330'000, 90'000, 2.4e5, 6e3, 21, random()});
  const auto events = found();
  EXPECT_EQ(events.size(), 2);
  EXPECT_NEAR(expect_one_at(events, 2.4e5, 330'000, 90'000, 3000).power_dbfs,
              21 + 10 * std::log10(6e3 / kRateHz), 1.5);
}

TEST_P(BurstSignals, SoIsOneThatOnlyDoublesTheSkirt) {
  // From 40 to 48 bins away, the skirt is 11 dB over the noise.
  send_hard_keyed(250'000, 260'000, 2e5);
  send({"noise-like", 350'000, 100'000, 2.43e5, 8e3, 11, random()});
  const auto events = found();
  EXPECT_EQ(events.size(), 2);
  expect_one_at(events, 2.43e5, 350'000, 100'000, 10'000);
}

TEST_P(BurstSignals, ASecondSenderIsFoundUnderAClippedOneWhoseHarmonicsAreNot) {
  search.input.format = {SampleFormat::Kind::signed_integer, 16};  // It clips at 10.
  send({"fsk", 280'000, 200'000, 1.1e5, 1e4, 42, random()});
  send({"noise-like", 330'000, 60'000, -2e5, 8e3, 20, random()});
  const auto events = found();
  EXPECT_TRUE(box_of(expect_one_at(events, 1.1e5, 280'000, 200'000, 600)).clipped);
  expect_one_at(events, -2e5, 330'000, 60'000, 1000);
  EXPECT_EQ(events.size(), 2);
}

TEST_P(BurstSignals, SoItIsUnderOneThatHops) {
  const auto offset_hz = [](int hop) { return 5e4 + 7e3 * std::abs(hop % 6 - 3); };
  send_hops(300'000, 2500, 40, 60, offset_hz);
  send_hops(300'000, 2500, 40, 0.6, [&](int hop) { return -3 * offset_hz(hop); });
  send({"noise-like", 330'000, 30'000, 3e5, 8e3, 15, random()});
  const auto events = found();
  EXPECT_EQ(events.size(), 2);
  expect_one_at(events, 3e5, 330'000, 30'000, 1000);
}

TEST_P(BurstSignals, TwoSendersThatClipTogetherHaveNoProducts) {
  search.input.format = {SampleFormat::Kind::signed_integer, 16};  // It clips at 10.
  for (const char* kind : {"fsk", "noise-like"}) {
    x = noise(1 << 19, 1);
    send({kind, 280'000, 150'000, 1.1e5, 8e3, 39, random()});
    send({"fsk", 330'000, 150'000, -2.3e5, 8e3, 38, random()});
    const auto events = found();
    EXPECT_EQ(events.size(), 2) << kind;
    expect_one_at(events, 1.1e5, 280'000, 150'000, 1000);
    expect_one_at(events, -2.3e5, 330'000, 150'000, 1000);
  }
}

TEST_P(BurstSignals, AToneThatHopsWidelyIsOneEventAndHidesNothingBetween) {
  for (const std::int64_t dwell : {2000, 6000, 20'000}) {
    x = noise(1 << 19, 1);
    send_hops(280'000, dwell, static_cast<int>(180'000 / dwell), 0.7,
              [](int hop) { return 5e4 + 8e4 * (3 * hop % 5); });
    send({"noise-like", 330'000, 60'000, 0.9e5, 8e3, 15, random()});
    const auto events = found();
    ASSERT_EQ(events.size(), 2) << dwell;
    EXPECT_NEAR(events[0].sample, 280'000, 600);
    EXPECT_NEAR(events[0].samples, 180'000, 1000);
    EXPECT_NEAR(box_of(events[0]).bandwidth_hz, 3.2e5, 1e4);
    EXPECT_NEAR(events[0].power_dbfs, 20 * std::log10(0.7), 0.5);
    expect_one_at(events, 0.9e5, 330'000, 60'000, 1000);
  }
}

TEST_P(BurstSignals, SoIsOneOf15Or60DecibelsInABin) {
  for (const auto& [dwell, amplitude] : {std::pair(4000, 0.18), {20'000, 0.18}, {3000, 30}}) {
    x = noise(1 << 19, 1);
    send_hops(280'000, dwell, 180'000 / dwell, amplitude,
              [](int hop) { return 5e4 + 4e4 * (3 * hop % 8); });
    const auto events = found();
    ASSERT_EQ(events.size(), 1) << dwell;
    EXPECT_NEAR(events[0].sample, 280'000, 2000);
    EXPECT_NEAR(events[0].samples, 180'000, 4000);
  }
}

TEST_P(BurstSignals, SoIsAStrongOneWhoseClicksFillTheWarmUp) {
  send_hops(0, 2300, 120, 50, [](int hop) { return 5e4 + 4e4 * (3 * hop % 8); });
  const auto events = found();
  ASSERT_EQ(events.size(), 1);
  EXPECT_NEAR(events[0].samples, 276'000, 2000);
}

TEST_P(BurstSignals, TwoSendersThatHopAtOnceAreTwoEvents) {
  send_hops(280'000, 1900, 80, 0.5, [](int hop) { return 5e4 + 8e4 * (2 * hop % 5); });
  send_hops(300'000, 3100, 60, 0.5, [](int hop) { return 1e4 + 8e4 * (hop % 3); });
  const auto events = found();
  ASSERT_EQ(events.size(), 2);
  EXPECT_NEAR(events[0].samples, 152'000, 1000);
  EXPECT_NEAR(events[1].samples, 186'000, 1000);
}

TEST_P(BurstSignals, FaintSteadyCarriersStayApart) {
  for (int sender = 0; sender < 6; ++sender)
    send_hops(280'000 + 9000 * sender, 180'000, 1, 0.06, [&](int) { return 5e4 + 7e4 * sender; });
  EXPECT_EQ(found().size(), 6);
}

TEST_P(BurstSignals, TwoTonesThatShiftTogetherAreNotJoined) {
  for (const double first_hz : {-2.8e5, 3e5})
    send_hops(300'000, 10'000, 2, 0.5, [&](int hop) { return first_hz + 7e4 * hop; });
  const auto events = found();
  ASSERT_EQ(events.size(), 2);
  for (const Detection& event : events) EXPECT_LT(box_of(event).bandwidth_hz, 1e5);
}

TEST_P(BurstSignals, KeyedCarriersThatNowAndThenTakeTurnsStayApart) {
  x = noise(1 << 19, 1);
  for (int sender = 0; sender < 4; ++sender) {
    const std::int64_t symbol = 1500 + 700 * sender;
    for (std::int64_t start = 0; start < 120'000; start += symbol) {
      if (start / symbol % 3 == 0 || random() % 2 == 0)
        send_hops(280'000 + 15'000 * sender + start, symbol, 1, 0.2,
                  [&](int /*hop*/) { return 5e4 + 7e4 * sender; });
    }
  }
  const auto events = found();
  EXPECT_EQ(events.size(), 4);
  for (const Detection& event : events) EXPECT_LT(box_of(event).bandwidth_hz, 2e4);
}

TEST_P(BurstSignals, ManyTonesThatEachLastLessThanAHopAreOneEvent) {
  for (const auto& [tones, apart_hz] : {std::pair(4, 3e4), std::pair(8, 1.6e4)}) {
    x = noise(1 << 19, 1);
    send_hops(280'000, 180, 800, 1.05,
              [&](int /*hop*/) { return 1e5 + apart_hz * static_cast<double>(random() % tones); });
    const auto events = found();
    ASSERT_EQ(events.size(), 1) << tones;
    EXPECT_NEAR(events[0].sample, 280'000, 3000);
    EXPECT_NEAR(events[0].samples, 144'000, 5000);
  }
}

TEST_P(BurstSignals, TheFirstStaysOfAQuickHopperAndItsClicksAreSeldomEvents) {
  const Signal quiet = noise(1 << 16, 1);
  int whole = 0;
  for (const int dwell : {128, 256, 512, 800}) {
    for (const int tones : {2, 4, 8}) {
      x = quiet;
      send_hops(25'000, dwell, 38'000 / dwell, 10,
                [&](int /*hop*/) { return 5e4 + 4e4 * static_cast<double>(random() % tones); });
      whole += found().size() == 1 ? 1 : 0;
    }
  }
  EXPECT_GE(whole, 10);
}

TEST_P(BurstSignals, ItsReportsAbut) {
  search.reporting.interval_s = 0.1;
  // Tones that come back within their longest gap, and tones that do not.
  for (const int tones : {2, 7}) {
    x = noise(1 << 19, 1);
    send_hops(20'000, 6000, 80, 0.7, [&](int hop) { return 5e4 + 6e4 * (3 * hop % tones); });
    const auto reports = reports_in(scan(search, backend, x));
    ASSERT_GE(reports.size(), 3) << tones;
    std::int64_t end = reports[0].sample;
    for (const Detection& report : reports) {
      EXPECT_EQ(report.track, reports[0].track);
      EXPECT_EQ(report.sample, std::exchange(end, report.sample + report.samples));
      EXPECT_EQ(report.final, &report == &reports.back());
      EXPECT_NEAR(report.power_dbfs, 20 * std::log10(0.7), 1) << tones;
    }
    EXPECT_NEAR(end, 500'000, 600);
  }
}

TEST_P(BurstSignals, AToneOfFskAtTheCentreLeavesNoTail) {
  for (const std::int64_t dwell : {100, 1000}) {
    x = noise(1 << 19, 1);
    // Whole turns in each symbol keep the phase of the tone at 0 Hz, like an offset's.
    // A long last run of it would be the same as an offset.
    const auto hops = static_cast<int>(120'000 / dwell);
    send_hops(280'000, dwell, hops, 2,
              [&](int hop) { return random() % 2 == 0 && hop != hops - 2 ? 0 : 2e4; });
    const auto events = found();
    ASSERT_EQ(events.size(), 1) << dwell;
    EXPECT_NEAR(events[0].sample + events[0].samples, 400'000, 1000) << dwell;
  }
}

TEST_P(BurstSignals, NeitherASteepFiltersCornerNorAPauseOfWhatFillsItIsAnEvent) {
  x.resize(1 << 18);
  const Signal loud =
      filtered(noise(std::ssize(x), 2), [](double f) { return std::abs(f) < 0.4 ? 10 : 0; });
  for (std::size_t n = 0; n < x.size(); ++n) x[n] += loud[n] * (n % 30'000 < 28'000 ? 1 : 0.1);
  EXPECT_EQ(found().size(), 0);
}

TEST_P(BurstSignals, MutedSamplesLeaveNoEventWhereverTheyStartAndEnd) {
  for (int gap = 0; gap < 4; ++gap) {
    // The floor is measured in every 32 hops, of which this leaves only a few.
    const auto start = static_cast<std::int64_t>((544 + 96 * gap) * 512 + random() % 2500);
    std::fill_n(x.begin() + start, 60 * 512 - random() % 1000, 0);
  }
  EXPECT_EQ(found().size(), 0);
}

TEST_P(BurstSignals, WhatTheWindowLetsPastADeepFiltersEdgeIsNoEvent) {
  const Signal passed =
      filtered(noise(std::ssize(x), 2), [](double f) { return std::abs(f) < 0.3719 ? 1 : 0; });
  for (const double gain : {100, 100 * 100}) {
    x = noise(1 << 19, 1);
    for (std::size_t n = 0; n < x.size(); ++n) x[n] += gain * passed[n];
    EXPECT_EQ(found().size(), 0) << gain;
  }
}

TEST_P(BurstSignals, ALineThatLastsIsFoundAFifthOfABinFromTheCentre) {
  send_tone(280'000, 200'000, 200, -5);
  const auto events = found();
  EXPECT_EQ(events.size(), 1);
  // The front end takes a little of it for an offset, and lets go of that some groups later.
  expect_one_at(events, 200, 280'000, 200'000, 8000);
}

TEST_P(BurstSignals, AnOffsetThatWandersOrStepsIsNoEvent) {
  const double phase = synth::uniform(random, 0, synth::kTurn);
  const double size = synth::uniform(random, 0.3, 10);
  const Signal quiet = x;
  for (const bool steps : {false, true}) {
    for (std::size_t n = 0; n < x.size(); ++n) {
      const double course =
          steps ? (n > 300'000 ? 1 : 0) : std::sin(phase + 3e-5 * static_cast<double>(n));
      x[n] = quiet[n] + course * std::polar(size, phase);
    }
    EXPECT_EQ(found().size(), 0) << steps;
  }
}

TEST_P(BurstSignals, ASignalThatFadesBy18DecibelsIsOneEvent) {
  constexpr std::int64_t kStart = 280000;
  constexpr std::int64_t kSamples = 1 << 17;
  x = noise(1 << 19, 1);
  const Signal band = filtered(
      noise(kSamples, 2), [](double cycles) { return std::abs(cycles - 0.2) < 0.012 ? 1 : 0; });
  for (std::int64_t n = 0; n < kSamples; ++n) {
    const double snr_db = 14 + 9 * std::cos(synth::kTurn * 3 * static_cast<double>(n) / kSamples);
    x[kStart + n] += std::pow(10, snr_db / 20) * band[n];
  }
  const auto events = found();
  EXPECT_EQ(events.size(), 1);
  expect_one_at(events, 2e5, kStart, kSamples, 2048);
}

TEST_P(BurstSignals, MaxGapSaysWhatOneTransmissionIs) {
  for (const std::int64_t start : {100'000, 150'000}) send({"qpsk", start, 30'000, 2e5, 5e4, 20});
  EXPECT_EQ(found().size(), 2);
  burst().max_gap_s = 0.03;
  EXPECT_EQ(found().size(), 1);
}

TEST_P(BurstSignals, WhatNeverStopsIsATrackWithReportsThatAbut) {
  send({"noise-like", 0, std::ssize(x), -2e5, 2e5, 20});
  search.reporting.interval_s = 0.1;
  const auto reports = reports_in(scan(search, backend, x));
  ASSERT_GE(reports.size(), 3);
  std::int64_t end = reports[0].sample;
  EXPECT_LT(end, 100);
  for (const Detection& report : reports) {
    EXPECT_EQ(report.track, reports[0].track);
    EXPECT_EQ(report.sample, std::exchange(end, report.sample + report.samples));
    EXPECT_EQ(report.final, &report == &reports.back());
    EXPECT_NEAR(report.snr_db, 20, 1);
  }
  EXPECT_NEAR(end, x.size(), 100);
}

TEST_P(BurstSignals, ARecordingOfAFewFramesIsSearched) {
  x.resize(6000);
  send_tone(2000, 2000, 1e5, 10);
  const auto events = found();
  ASSERT_EQ(events.size(), 1);
  EXPECT_NEAR(events[0].sample, 2000, 50);
}

TEST_P(BurstSignals, BandwidthsFilter) {
  send({"noise-like", 100'000, 30'000, -2e5, 1e4, 20});
  send({"noise-like", 200'000, 30'000, 2e5, 1e5, 20});
  search.reporting.min_bandwidth_hz = 5e4;
  ASSERT_EQ(found().size(), 1);
  EXPECT_GT(box_of(found()[0]).offset_hz, 0);
  search.reporting.max_bandwidth_hz =
      std::exchange(search.reporting.min_bandwidth_hz, std::nullopt);
  ASSERT_EQ(found().size(), 1);
  EXPECT_LT(box_of(found()[0]).offset_hz, 0);
}

TEST_P(BurstSignals, OccupancyHasTheDutyThePowerAndTheFloorUnderASignal) {
  send({"noise-like", 1 << 17, 1 << 17, 3e5, 1.25e5, 20});
  burst() = {.occupancy_interval_s = 10, .occupancy_points = 4};
  const Findings findings = scan(search, backend, x);
  const auto* band = std::get_if<Occupancy>(&findings.back());
  ASSERT_NE(band, nullptr);
  ASSERT_EQ(band->duty.size(), 4);
  EXPECT_EQ(band->duty[0], 0);
  EXPECT_NEAR(band->duty[3], 0.25, 0.01);
  EXPECT_NEAR(band->power_dbfs[3] - band->floor_dbfs[3], 10.9, 1);
  for (const float floor_dbfs : band->floor_dbfs) EXPECT_NEAR(floor_dbfs, -6, 0.5);
}

TEST_P(BurstSignals, FalseAlarmsComeAtTheRateAskedFor) {
  search.threshold = {Threshold::Kind::false_alarm_rate, 30};
  x = noise(1 << 21, 3);
  for (const bool coloured : {false, true}) {
    if (coloured)
      x = filtered(x, [](double f) { return 1 / (1 + std::pow(f / 0.4, 12)) * (1 + f / 4); });
    const auto count = static_cast<double>(found().size());
    EXPECT_NEAR(std::log2(count / 63), 0, 1) << coloured;
  }
}

}  // namespace
}  // namespace chirpd::dsp::test
