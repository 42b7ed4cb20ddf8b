// The chirp detector among signals that are no chirps, and the faults of receivers.
#include <algorithm>
#include <cmath>
#include <numbers>

#include "tests/dsp/backends.hpp"
#include "tests/dsp/detectors/chirp/frames.hpp"
#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

/// Noise that is flat over some bins, for a power of two of frames.
struct Packet {
  std::int64_t first_frame, frames;
  double bin, bins;
  double snr_db;  ///< In each bin.
};

class ChirpRealAir : public OnEachBackend {
 protected:
  ChirpRealAir() { search.reporting.interval_s = 100; }

  void send(const Packet& packet) {
    const Signal band = filtered(noise(packet.frames * kFrame, ++seed_), [&](double f) {
      const bool inside = std::abs(f * kFrame - packet.bin) < packet.bins / 2;
      return inside ? std::pow(10, packet.snr_db / 20) : 0;
    });
    for (std::int64_t n = 0; n < std::ssize(band); ++n) {
      const double ramp =
          std::min(1.0, static_cast<double>(std::min(n, std::ssize(band) - n)) / 64);
      x[packet.first_frame * kFrame + n] += ramp * band[n];
    }
  }

  [[nodiscard]] std::vector<Detection> found() const { return tracks_in(scan(search, backend, x)); }

  /// `slack` is in frames.
  static void expect_packet(const Detection& track, const Packet& packet, std::int64_t slack = 1) {
    EXPECT_LE(std::abs(track.sample - packet.first_frame * kFrame), kFrame);
    EXPECT_LE(std::abs(track.samples - packet.frames * kFrame), (slack + 1) * kFrame);
    EXPECT_NEAR(estimate_of(track).offset_hz / kBinHz, packet.bin, packet.bins / 4);
    EXPECT_LT(
        std::abs(estimate_of(track).rate_hz_s / kUnitHzS) * static_cast<double>(packet.frames),
        packet.bins);
  }

  void expect_only(const Chirp& chirp) const {
    const auto tracks = found();
    ASSERT_EQ(tracks.size(), 1);
    expect_is(tracks[0], chirp, kFrame);
  }

  Search search = search_of(kFrame);
  Signal x = noise(96 * kFrame, 1);

 private:
  unsigned seed_ = 1;
};
CHIRPD_ON_EACH_BACKEND(ChirpRealAir);

constexpr Chirp kTone{80 * kFrame, 4 * kFrame, 123.4 * kBinHz, 0, 30};

TEST_P(ChirpRealAir, TwoWideBurstsAreNeverOneEventBetweenThem) {
  const Packet first{60, 16, -300, 60, 40};
  const Packet second{66, 16, -190, 60, 40};
  send(first);
  send(second);
  const auto tracks = found();
  ASSERT_EQ(tracks.size(), 2);
  expect_packet(tracks[0], first);
  expect_packet(tracks[1], second);
}

TEST_P(ChirpRealAir, APacketOutlastsAFarStrongerNeighbourInAnyBank) {
  const Packet weak{60, 16, 100, 12, 20};
  const Packet strong{64, 8, 260, 120, 45};
  send(weak);
  send(strong);
  for (const double widest : {0, 100}) {
    search = search_of(kFrame, widest);
    const auto tracks = found();
    ASSERT_EQ(tracks.size(), 2) << widest;
    expect_packet(tracks[0], weak);
    expect_packet(tracks[1], strong);
  }
}

TEST_P(ChirpRealAir, AStrongBurstDoesNotGoOnFromAWeakPacketInItsBand) {
  const Packet weak{60, 8, 100, 20, 20};
  const Packet strong{68, 8, 110, 100, 45};
  send(weak);
  send(strong);
  const auto tracks = found();
  ASSERT_EQ(tracks.size(), 2);
  expect_packet(tracks[0], weak);
  expect_packet(tracks[1], strong);
}

TEST_P(ChirpRealAir, APacketOverACarrierIsFoundAndSoIsTheCarrier) {
  for (const double carrier_db : {38, 60}) {
    SCOPED_TRACE(carrier_db);
    x = noise(96 * kFrame, 1);
    const Chirp carrier{40 * kFrame, 50 * kFrame, 215 * kBinHz, 0, carrier_db};
    const Packet packet{60, 16, 200, 100, 20};
    add(x, carrier, kFrame);
    send(packet);
    const auto tracks = found();
    ASSERT_EQ(tracks.size(), 2);
    expect_is(tracks[0], carrier, kFrame);
    expect_packet(tracks[1], packet);
  }
}

TEST_P(ChirpRealAir, APacketEndsWhereAFarWeakerCarrierGoesOn) {
  const Packet packet{60, 8, 200, 40, 45};
  send(packet);
  add(x, {68 * kFrame, 20 * kFrame, 210 * kBinHz, 0, 25}, kFrame);
  const auto tracks = found();
  ASSERT_EQ(tracks.size(), 2);
  expect_packet(tracks[0], packet);
  EXPECT_NEAR(estimate_of(tracks[1]).offset_hz / kBinHz, 210, 1);
}

TEST_P(ChirpRealAir, ATransmissionKeepsItsLengthOnceItHasJoinedTheFloor) {
  x = noise(400 * kFrame, 1);
  const Packet packet{100, 256, 200, 50, 20};
  send(packet);
  const auto tracks = found();
  ASSERT_EQ(tracks.size(), 1);
  expect_packet(tracks[0], packet, 4);  // Outlines come every four frame lengths.
}

TEST_P(ChirpRealAir, TwoPacketsThatEndInOneWeakBurstAreBothReported) {
  send({60, 12, 100, 16, 35});
  send({60, 12, 180, 16, 35});
  send({72, 1, 140, 200, 20});
  auto tracks = found();
  std::erase_if(tracks, [](const Detection& track) { return track.samples < 6 * kFrame; });
  EXPECT_EQ(tracks.size(), 2);
}

TEST_P(ChirpRealAir, ClicksPastAPacketsSkirtAreNoTracksAndABriefToneThereIsOne) {
  send({60, 8, 100, 40, 50});
  send({60, 8, 100, 200, 20});
  for (int i = 0; i < 3; ++i)
    add(x, {(62 + i) * kFrame + 2 * kFrame / 5, kFrame / 5, (260 + 25 * i) * kBinHz, 0, 36},
        kFrame);
  const Chirp tone{63 * kFrame, 3 * kFrame, -200 * kBinHz, 0, 28};
  add(x, tone, kFrame);
  const auto tracks = found();
  ASSERT_EQ(tracks.size(), 2);
  expect_is(tracks[1], tone, kFrame);
}

TEST_P(ChirpRealAir, AWeakDriftingCarrierHasItsRate) {
  constexpr double kRateHzS = -0.05 * kUnitHzS;
  x = noise(400 * kFrame, 1);
  add(x, {0, std::ssize(x), 200 * kBinHz, kRateHzS, 14}, kFrame);
  const auto tracks = found();
  ASSERT_FALSE(tracks.empty());
  EXPECT_LE(tracks.size(), 3);
  const Detection longest = std::ranges::max(tracks, {}, &Detection::samples);
  EXPECT_NEAR(estimate_of(longest).rate_hz_s / kRateHzS, 1, 0.05);
}

TEST_P(ChirpRealAir, ACurvedCallIsOneTrackThatStaysInItsBand) {
  search = search_of(kFrame, 60);
  // Its period grows evenly, from that of bin 300 to that of bin 150.
  constexpr std::int64_t kCall = 6 * kFrame;
  double turns = 0;
  for (std::int64_t n = 0; n < kCall; ++n) {
    turns += 300.0 / kFrame / (1 + static_cast<double>(n) / kCall);
    x[60 * kFrame + n] += std::polar(3.0, 2 * std::numbers::pi * turns);
  }
  send({66, 4, 170, 50, 15});  // Its reverberation.
  const auto tracks = found();
  ASSERT_FALSE(tracks.empty());
  EXPECT_LE(tracks.size(), 2);
  EXPECT_LE(std::abs(tracks[0].samples - kCall), kFrame);
  EXPECT_NEAR(estimate_of(tracks[0]).offset_hz / kBinHz, 300 * std::numbers::ln2, 10);
  EXPECT_NEAR(estimate_of(tracks[0]).rate_hz_s / kUnitHzS, -25, 4);
}

TEST_P(ChirpRealAir, ARealSweepThatFoldsAtNyquistRisesAndThenFalls) {
  search = search_of(kFrame, 30);
  search.input.format.complex = false;
  add(x, {60 * kFrame, 16 * kFrame, kRateHz / 2, 20 * kUnitHzS, 40}, kFrame);
  const auto tracks = found();
  ASSERT_EQ(tracks.size(), 2);
  for (const int i : {0, 1}) {
    EXPECT_NEAR(estimate_of(tracks[i]).rate_hz_s / kUnitHzS, i == 0 ? 20 : -20, 1);
    EXPECT_NEAR(estimate_of(tracks[i]).offset_hz / kBinHz, 512 - 80, 15);
  }
}

TEST_P(ChirpRealAir, AMirrorImageIsNoSecondSignal) {
  search = search_of(kFrame, 30);
  const Chirp sweep{50 * kFrame, 8 * kFrame, 300 * kBinHz, 15 * kUnitHzS, 60};
  const Packet packet{70, 8, -150, 40, 50};
  add(x, sweep, kFrame);
  send(packet);
  for (auto& value : x) value += std::polar(0.03, 1.0) * std::conj(value);
  const auto tracks = found();
  ASSERT_EQ(tracks.size(), 2);
  expect_is(tracks[0], sweep, kFrame);
  expect_packet(tracks[1], packet);
}

TEST_P(ChirpRealAir, ACarrierHalfABinFromAStrongerOnesImageIsFound) {
  add(x, {0, std::ssize(x), 100 * kBinHz, 0, 60}, kFrame);
  add(x, {0, std::ssize(x), -100.5 * kBinHz, 0, 33}, kFrame);
  EXPECT_EQ(found().size(), 2);
}

TEST_P(ChirpRealAir, EachOfHundredsOfKeyedCarriersIsOneTrackAndItsImageNone) {
  constexpr std::int64_t kLong = 8192;
  constexpr int kCarriers = 160;
  const auto bin_of = [](int carrier) { return 48 * carrier - 3828; };  // No image meets one.
  const auto first_frame_of = [](int carrier) { return 20 + carrier % 3; };
  x = noise(32 * kLong, 1);
  for (int turn = 0; turn < 3; ++turn) {
    Signal lines(kLong);
    for (int carrier = turn; carrier < kCarriers; carrier += 3)
      lines[(bin_of(carrier) + kLong) % kLong] = std::polar(1.0, 0.37 * carrier * carrier);
    const Signal frame = dft(lines, 1);
    for (std::int64_t n = 0; n < 6 * kLong; ++n) {
      // Smooth edges, or so many key clicks would add up to a click in the whole band.
      const double ramp = std::min(1.0, static_cast<double>(std::min(n, 6 * kLong - n)) / 2048);
      const auto sample = std::pow(std::sin(ramp * std::numbers::pi / 2), 2) * frame[n % kLong];
      x[first_frame_of(turn) * kLong + n] += sample + 0.1 * std::conj(sample);
    }
  }
  search = search_of(kLong);
  search.reporting.interval_s = 100;
  backend.threads = 4;
  auto tracks = found();
  backend.threads = 1;
  EXPECT_TRUE(found() == tracks);
  ASSERT_EQ(tracks.size(), kCarriers);
  std::ranges::sort(tracks, {}, [](const Detection& d) { return estimate_of(d).offset_hz; });
  for (int i = 0; i < kCarriers; ++i) {
    expect_is(tracks[i], {first_frame_of(i) * kLong, 6 * kLong, bin_of(i) * kRateHz / kLong, 0, 0},
              kLong);
  }
}

TEST_P(ChirpRealAir, AnOffsetThatWandersIsNoSignal) {
  add(x, kTone, kFrame);
  for (std::int64_t n = 0; n < std::ssize(x); ++n)
    x[n] += 1 + 0.4 * std::sin(static_cast<double>(n) / (40 * kFrame));
  expect_only(kTone);
}

TEST_P(ChirpRealAir, AnOffsetThatSettlesIsNoSignal) {
  add(x, kTone, kFrame);
  for (std::int64_t n = 0; n < std::ssize(x); ++n)
    x[n] += 3 * std::exp(-static_cast<double>(n) / (10 * kFrame));
  expect_only(kTone);
}

TEST_P(ChirpRealAir, ALoudStretchLeavesNothingBehind) {
  add(x, kTone, kFrame);
  for (std::int64_t n = 10 * kFrame; n < 70 * kFrame; ++n) x[n] *= 300;
  auto tracks = found();
  std::erase_if(tracks, [](const Detection& t) { return t.sample + t.samples < 72 * kFrame; });
  ASSERT_EQ(tracks.size(), 1);
  expect_is(tracks[0], kTone, kFrame);
}

TEST_P(ChirpRealAir, NoiseThatChannelsShareKeepsTheFalseAlarmRate) {
  constexpr int kChannels = 4;
  constexpr std::int64_t kSamples = 256 * kFrame;
  constexpr double kAsked = 60;
  search.input.channels = kChannels;
  search.threshold = {Threshold::Kind::false_alarm_rate, kAsked * kRateHz / kSamples};
  const Signal common = noise(kSamples, 2);
  const Signal own = noise(kSamples * kChannels, 3);
  for (const double share : {0.3, 1.0}) {
    x = own;
    for (std::size_t i = 0; i < x.size(); ++i)
      x[i] = std::sqrt(1 - share) * own[i] + std::sqrt(share) * common[i / kChannels];
    const auto alarms = static_cast<double>(found().size());
    EXPECT_GT(alarms, kAsked / 4) << share;
    EXPECT_LT(alarms, 2 * kAsked) << share;
  }
}

}  // namespace
}  // namespace chirpd::dsp::test
