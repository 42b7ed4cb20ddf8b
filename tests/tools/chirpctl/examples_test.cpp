// Each example of the pulse and range-Doppler detectors, on a scene that synth makes for it.
#include <gtest/gtest.h>

#include <algorithm>

#include "io/stream/header.hpp"
#include "tests/tools/chirpctl/program_fixture.hpp"
#include "tools/chirpctl/feed/sender.hpp"

namespace chirpd::test {
namespace {

using testing::IsSubstring;

class Example : public ProgramTest {
 protected:
  static Words config(const std::string& name) {
    return {"--config=" CHIRPD_SOURCE_DIR "/config/examples/" + name + ".conf"};
  }

  std::string make(const Words& words) {
    const Outcome made = run(Words{"synth", folder_.path("scene.bin"), "--force"} + words);
    EXPECT_EQ(made.status, 0) << made.err;
    return folder_.path("scene.bin");
  }

  Outcome scan(const Words& words) {
    Outcome outcome =
        run(Words{"scan", folder_.path("scene.bin"), "--backend=cpu", "--threads=1"} + words);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome;
  }

  Events search(const std::string& name, const Words& scene) {
    make(config(name) + scene);
    return detections(config(name));
  }

  /// In order of time. Those that close together are published strongest first.
  Events detections(const Words& words) {
    Events found = scan(words).events("detection");
    std::ranges::stable_sort(found, {}, [](const auto& event) { return event.integer("sample"); });
    return found;
  }

  [[nodiscard]] std::string endpoint(const std::string& name) const {
    return "ipc://" + folder_.path(name);
  }
};

TEST_F(Example, AstropulseFindsAPulseAtItsDm) {
  const Events found = search("astropulse", {"--dispersed=30ms:1:56.8:26dB", "--duration=40ms"});
  ASSERT_EQ(found.size(), 1U);
  EXPECT_NEAR(found[0].number("sample"), 75'000, 3);
  EXPECT_NEAR(found[0].number("dm"), 56.8, 0.2);
}

TEST_F(Example, SonarPartsTwoEchoesThatOverlap) {
  const Events found = search("sonar", {"--echoes=10s:5dB,10.01s:-3dB", "--duration=15s"});
  ASSERT_EQ(found.size(), 2U);
  EXPECT_NEAR(found[0].number("sample"), 120'000, 1);
  EXPECT_NEAR(found[1].number("sample"), 120'120, 1);
}

TEST_F(Example, RemotesGivesEachPulseOfAKeyedTrain) {
  const Events found = search(
      "remotes-433", {"--bursts=0.6s:500us:30k:15dB:10111001", "--duration=0.8s", "--noise=-25"});
  const std::vector<std::pair<double, double>> units{{0, 1}, {2, 3}, {7, 1}};
  ASSERT_EQ(found.size(), units.size());
  for (std::size_t i = 0; i < units.size(); ++i) {
    EXPECT_NEAR(found[i].number("sample"), 150'000 + 125 * units[i].first, 6);
    EXPECT_NEAR(found[i].number("samples"), 125 * units[i].second, 10);
    EXPECT_NEAR(found[i].number("freq_hz"), 433.95e6, 2e3);
  }
}

TEST_F(Example, ARecordedCodeIsMatchedAndTheTableHeadsEachDetectorsRowsOnce) {
  std::string code;
  for (std::uint32_t state = 1; code.size() < 2000; state = state * 1'664'525 + 1'013'904'223) {
    code += {state >> 31U != 0 ? '\x40' : '\xc0', '\0'};
  }
  folder_.write("code.ci8", code);
  const Words site{"--config",
                   folder_.write("site.conf",
                                 "format = cf32\nsample-rate = 1M\n[stream.codes]\ndetector = "
                                 "pulse\nwaveform = code.ci8\nmax-width = 1\n[stream.tones]")};
  make(site + Words{"--echoes=0.1:-5,0.2:-5", "--chirps=150ms:20ms:100k:0:-15", "--duration=0.25"});
  const Events found = detections(site + Words{"--stream=codes"});
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(found[1].integer("sample"), 200'000);
  const std::string table = scan(site + Words{"--table"}).out;
  for (const char* heading : {" width ", " chirp rate "}) {
    EXPECT_PRED_FORMAT2(IsSubstring, heading, table);
    EXPECT_EQ(table.find(heading), table.rfind(heading));
  }
}

TEST_F(Example, CheckGivesAPulseSearchsBankAndWidths) {
  // A DM of 60 smears 2.5 MHz at 1420 MHz over 1087 samples.
  const std::string plan =
      Program("chirpd", config("astropulse") + Words{"--check", "--backend=cpu"}).finish().out;
  for (const char* part : {" pc/cm3 to ", "smear       up to 108", "1 sample (400 ns) to "})
    EXPECT_PRED_FORMAT2(IsSubstring, part, plan);
}

TEST_F(Example, FmcwFollowsATargetFromFrameToFrame) {
  const Events found = search("fmcw", {"--targets=20m:-6m/s:-15dB:25", "--frames=3"});
  ASSERT_EQ(found.size(), 3U);
  for (const auto& event : found) {
    EXPECT_NEAR(event.number("range_m"), 20 - 6 * (0.05 * event.number("frame") + 0.0032), 0.05);
    EXPECT_NEAR(event.number("velocity_m_s"), -6, 0.08);
    EXPECT_EQ(event.number("duration_s"), 0.05);
  }
  const std::string table = scan(config("fmcw") + Words{"--table"}).out;
  for (const char* part : {"range", "velocity", " #2 ", " 19.", " m/s "})
    EXPECT_PRED_FORMAT2(IsSubstring, part, table);
}

TEST_F(Example, PulsedRadarFindsAnAircraftAndNotTheHillBesideIt) {
  const Events found = search("pulsed-radar", {"--targets=6000:140:-12,6100:0:10", "--frames=1"});
  ASSERT_EQ(found.size(), 1U);
  EXPECT_NEAR(found[0].number("range_m"), 6000, 15);
  EXPECT_NEAR(found[0].number("velocity_m_s"), 140, 2);
}

TEST_F(Example, TiCaptureHasTheRangeAndSignOfItsTargetAndTheSwapMirrorsThem) {
  const Events found = search("ti-capture", {"--targets=4:2.5:-12:-20,7:0:10", "--frames=1"});
  ASSERT_EQ(found.size(), 1U);
  EXPECT_NEAR(found[0].number("range_m"), 4.01, 0.04);
  EXPECT_NEAR(found[0].number("velocity_m_s"), 2.5, 0.07);
  const Events mirrored = scan(config("ti-capture") + Words{"--swap-iq=off"}).events("detection");
  ASSERT_EQ(mirrored.size(), 1U);
  EXPECT_NEAR(mirrored[0].number("velocity_m_s"), -2.5, 0.07);
}

TEST_F(Example, TiCaptureGivesAnglesOnceItIsCalibrated) {
  const Words board = config("ti-capture") + Words{"--antennas=AWR1843BOOST"};
  const Words faulty = board + Words{"--calibration=1:0,0:1,-1:0,0.6:0.8,0:-1,1:1,-0.8:0.6,1:0"};
  const std::string corner = make(faulty + Words{"--targets=2.55:0:5", "--frames=2"});
  EXPECT_EQ(run(Words{"calibrate", corner, "--reflector=6m"} + board).status, 1);
  const Outcome found = run(Words{"calibrate", corner, "--reflector=2.5m"} + board);
  ASSERT_EQ(found.status, 0) << found.err;
  const auto value = [&](const std::string& name) {
    const std::size_t at = found.out.find(name + " = ") + name.size() + 3;
    return found.out.substr(at, found.out.find('\n', at) - at);
  };
  EXPECT_NEAR(std::stod(value("range-bias")), 0.05, 0.005);

  make(faulty + Words{"--targets=4:-11:-5:-20", "--frames=1"});  // It folds at 8 m/s.
  const Events seen = detections(board + Words{"--calibration=" + value("calibration")});
  ASSERT_EQ(seen.size(), 1U);
  EXPECT_NEAR(seen[0].number("azimuth_deg"), -20, 0.5);
  EXPECT_NEAR(seen[0].number("velocity_m_s"), -11, 0.1);
}

TEST_F(Example, CheckGivesARadarsResolutionAndLimits) {
  // c / 2B and c fs / 2S; lambda / 2NT and lambda / 4T.
  const std::string plan =
      Program("chirpd", config("fmcw") + Words{"--check", "--backend=cpu"}).finish().out;
  EXPECT_PRED_FORMAT2(IsSubstring, "resolution 0.1464 m, up to 37.", plan);
  EXPECT_PRED_FORMAT2(IsSubstring, "resolution 0.3042 m/s, up to 9.734 m/s", plan);
}

TEST_F(Example, ALiveRadarLosesOnlyTheFramesThatAGapOrARealignmentBreaks) {
  constexpr std::int64_t kFrame = 64 * 256;
  const std::string samples =
      read_file(make(config("fmcw") + Words{"--targets=12:3:-15", "--frames=6"}));
  const Words publish{"--publish", endpoint("publish")};
  const Words control{"--control", endpoint("control")};
  const Program daemon("chirpd",
                       config("fmcw") + publish + control +
                           Words{"--backend=cpu", "--threads=1", "--listen", endpoint("in")});
  Program watch("chirpctl", Words{"watch", "--until-end"} + publish);
  ASSERT_TRUE(watch.says("watching"));

  chirpctl::Sender sender(endpoint("in"), kPatience.count());
  const auto send = [&](const io::Header& header, std::int64_t from, std::int64_t to) {
    sender.send(header, std::as_bytes(std::span(samples)).first(16 * to).subspan(16 * from));
  };
  send({.sample = 0, .time = io::Timestamp{1'800'000'000, 0}}, 0, kFrame + 1000);
  send({.sample = kFrame + 3000}, kFrame + 3000, 3 * kFrame + 500);
  send({.frame_start = true}, 4 * kFrame, 6 * kFrame);
  sender.finish();

  const Outcome watched = watch.finish();
  Words times;
  for (const auto& event : watched.events("detection")) {
    times.push_back(event.text("time").substr(19, 4));
    EXPECT_NEAR(event.number("range_m"), 12.01 + 0.15 * event.number("frame"), 0.05);
  }
  EXPECT_EQ(times, (Words{".000", ".100", ".200", ".250"}));
  EXPECT_EQ(watched.events("overflow").size(), 3U);
  EXPECT_TRUE(watched.events("clock").empty());
  const auto counters = chirpctl::JsonObject::parse(run(Words{"status"} + control).out)
                            ->members("streams")
                            .at(0)
                            .second;
  EXPECT_EQ(counters.integer("samples_processed"), 4 * kFrame);
  EXPECT_EQ(counters.integer("samples_dropped"), kFrame - 2000 + 500);
  EXPECT_EQ(counters.integer("samples_received"), 5 * kFrame - 2000 + 500);
}

}  // namespace
}  // namespace chirpd::test
