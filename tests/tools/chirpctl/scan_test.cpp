// The built chirpctl, on files.
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "tests/tools/chirpctl/program_fixture.hpp"

namespace chirpd::test {
namespace {

using testing::IsSubstring;
using Scan = ProgramTest;

TEST_F(Scan, FindsWhatSynthMadeInEachKindOfFile) {
  const Words scan = Words{"scan"} + search_;
  const Words raw{"--format=ci16_be", "--sample-rate=1M", "--channels=2"};
  expect_the_chirp(run(scan + raw + Words{synth("a.bin", raw)}));
  expect_the_chirp(run(scan + Words{synth("größe 1.WAV", {"--format=cu8"})}));
  expect_the_chirp(run(scan + Words{synth("real.wav", {"--format=ri16"})}));
  expect_the_chirp(run(scan + Words{synth("a.sigmf-meta", {"--center-freq=915M"})}), 915e6);
  expect_the_chirp(run(scan + Words{"-"}, folder_.path("real.wav")));
}

TEST_F(Scan, OutputRepeatsExactlyAndClosesWithEnd) {
  const Words scan = Words{"scan", synth("a.wav"), "--false-alarm-rate=100/s"} + search_;
  const Outcome first = run(scan);
  EXPECT_EQ(first.status, 0);
  EXPECT_EQ(run(scan).out, first.out);
  EXPECT_EQ(first.events("end").at(0).integer("samples"), 250'000);
}

TEST_F(Scan, ASettingBeatsTheRecordingAndSaysSo) {
  const std::string path = synth("a.sigmf-data", {"--center-freq=915M"});
  const Outcome outcome = run(Words{"scan", path, "--center-freq=433M"} + search_);
  expect_the_chirp(outcome, 433e6);
  EXPECT_PRED_FORMAT2(IsSubstring, "center-freq 433 MHz replaces the recording's own 915 MHz",
                      outcome.err);
}

TEST_F(Scan, EachCaptureRetunesAndSetsTheTime) {
  const std::string part = read_file(synth("part.bin"));
  folder_.write("r.sigmf-data", part + part + part);
  const Outcome outcome = run(Words{"scan", folder_.write("r.sigmf-meta", R"({
      "global": {"core:datatype": "cf32_le", "core:sample_rate": 1e6}, "captures": [
      {"core:sample_start": 0, "core:frequency": 1e8, "core:datetime": "1999-01-01T00:00:00Z"},
      {"core:sample_start": 250000, "core:frequency": 2e8, "core:datetime": "2026-03-01T12:00:00Z"},
      {"core:sample_start": 500000}, {"core:sample_start": 800000}]})")} +
                              search_);
  const Events found = outcome.events("detection");
  ASSERT_EQ(found.size(), 3U) << outcome.err;
  const std::array center_hz{1e8, 2e8, 0.0};
  for (std::size_t i = 0; i < 3; ++i) {
    EXPECT_NEAR(found[i].number("freq_hz") - found[i].number("offset_hz"), center_hz[i], 1);
  }
  EXPECT_EQ(found[0].text("time").substr(0, 21), "1999-01-01T00:00:00.1");
  EXPECT_EQ(found[1].text("time").substr(0, 21), "2026-03-01T12:00:00.1");
  EXPECT_EQ(found[1].text("time_source"), "file");
  EXPECT_PRED_FORMAT2(IsSubstring, "sample 500000 has no frequency", outcome.err);
  EXPECT_PRED_FORMAT2(IsSubstring, "truncated: it has 750000 samples", outcome.err);
}

TEST_F(Scan, ACapturesOwnRateHoldsForEventsAndAnnotationsAndAPlotStopsAtIt) {
  const std::string part = read_file(synth("part.bin"));
  folder_.write("r.sigmf-data", part + part);
  const std::string path = folder_.write("r.sigmf-meta", R"({
      "global": {"core:datatype": "cf32_le", "core:sample_rate": 1e6}, "captures": [
      {"core:sample_start": 0}, {"core:sample_start": 250000, "core:sample_rate": 5e5}]})");
  const Outcome outcome =
      run({"scan", path, "--annotate", "--backend=cpu", "--threads=1", "--chirp-rates=0.2M:1.6M"});
  const Events found = outcome.events("detection");
  ASSERT_EQ(found.size(), 2U) << outcome.err;
  EXPECT_NEAR(found[1].number("offset_hz"), 123e3 / 2, 3e3);
  EXPECT_PRED_FORMAT2(IsSubstring, "in 750 ms of signal", outcome.err);
  const std::string text = read_file(path);
  const std::size_t edge = text.find(':', text.rfind("upper_edge"));
  EXPECT_NEAR(std::stod(text.substr(edge + 1)), (123e3 + 13e3) / 2, 3e3);

  const Words plot{"plot", path, "-o", folder_.path("a.png"), "--backend=cpu"};
  EXPECT_PRED_FORMAT2(IsSubstring, "rate changes after 250 ms", run(plot).err);
  EXPECT_EQ(run(plot + Words{"--to=250ms"}).status, 0);
}

TEST_F(Scan, AnnotationsCountInTheDatasetAcrossAGapAndARestartAndAreNotDoubled) {
  const std::string part = read_file(synth("part.bin"));
  folder_.write("r.sigmf-data", part + part + part);
  const std::string path = folder_.write("r.sigmf-meta", R"({
      "global": {"core:datatype": "cf32_le", "core:sample_rate": 1e6, "core:offset": 7000000},
      "captures": [{"core:sample_start": 7000000, "core:global_index": 50, "core:frequency": 1e8},
      {"core:sample_start": 7250000, "core:global_index": 1250050, "core:frequency": 2e8},
      {"core:sample_start": 7500000, "core:global_index": 0, "core:frequency": 3e8}]})");
  std::filesystem::permissions(path, std::filesystem::perms{0640});
  const Words scan = Words{"scan", path, "--annotate"} + search_;
  const Outcome outcome = run(scan);
  EXPECT_EQ(outcome.events("gap").at(0).integer("samples"), 1'000'000);
  EXPECT_NEAR(outcome.events("detection").at(1).number("sample"), 1'400'000, 4096);
  const std::string once = read_file(path);
  const auto annotations = nlohmann::json::parse(once)["annotations"];
  ASSERT_EQ(annotations.size(), 3U) << outcome.err;
  double capture = 0;
  for (const auto& found : annotations) {
    // The sweep is 26 kHz wide, and 4096 samples of it are 5.3 kHz.
    EXPECT_NEAR(found["core:sample_start"].get<double>(), 7'150'000 + 250'000 * capture++, 4096);
    EXPECT_NEAR(found["core:freq_lower_edge"].get<double>(), 1e8 * capture + 110e3, 6e3);
    EXPECT_NEAR(found["core:freq_upper_edge"].get<double>(), 1e8 * capture + 136e3, 6e3);
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "3 there already", run(scan).err);
  EXPECT_PRED_FORMAT2(IsSubstring, "would be misplaced", run(scan + Words{"--format=cu8"}).err);
  EXPECT_EQ(read_file(path), once);
  EXPECT_EQ(std::filesystem::status(path).permissions(), std::filesystem::perms{0640});
}

TEST_F(Scan, AnnotatingAWavMakesASidecarAndLeavesAnotherRecordingsAlone) {
  const std::string other = folder_.write("a.sigmf-meta", R"({"global": {}})");
  const Outcome outcome =
      run(Words{"scan", synth("a.wav"), "--annotate", "--center-freq=1G"} + search_);
  EXPECT_PRED_FORMAT2(IsSubstring, "center-freq: from the settings", outcome.err);
  EXPECT_PRED_FORMAT2(IsSubstring, "sample-rate: from the WAV header", outcome.err);
  EXPECT_PRED_FORMAT2(IsSubstring, "a.wav.sigmf-meta: 1 annotation added", outcome.err);
  expect_the_chirp(run(Words{"scan", folder_.path("a.wav.sigmf-meta")} + search_), 1e9);
  EXPECT_EQ(read_file(other), R"({"global": {}})");
}

TEST_F(Scan, CsvHasOneHeaderAndARowForADetectionWithNoFormula) {
  const std::string file = folder_.write("a.conf", "[stream.-A1]\n");
  const std::string csv =
      run(Words{"scan", synth("a.wav"), "--csv", "--config", file} + search_).out;
  const auto lines = dsp::split(csv, '\n');
  ASSERT_EQ(lines.size(), 3U) << csv;
  const auto names = dsp::split(lines[0], ',');
  const auto cells = dsp::split(lines[1], ',');
  ASSERT_EQ(cells.size(), names.size());
  EXPECT_EQ(cells[0], "\"'-A1\"");
  EXPECT_EQ(names.at(14), "chirp_rate_hz_s");
  EXPECT_NEAR(std::stod(std::string(cells[14])), 1.3e6, 2e5);
}

TEST_F(Scan, ATruncatedFileIsSearchedAsFarAsItGoes) {
  const std::string path = synth("a.wav");
  std::filesystem::resize_file(path, 44 + 200'000 * 8 + 3);
  const Outcome outcome = run(Words{"scan", path} + search_);
  EXPECT_EQ(outcome.status, 0);
  expect_the_chirp(outcome);
  EXPECT_EQ(outcome.events("end").at(0).integer("samples"), 200'000);
  EXPECT_PRED_FORMAT2(IsSubstring, "truncated", outcome.err);
  EXPECT_PRED_FORMAT2(IsSubstring, "only 3 of its 8 bytes", outcome.err);
}

TEST_F(Scan, AFileShorterThanAFrameWarnsWithBothLengths) {
  const Outcome outcome = run(Words{"scan", folder_.write("a.bin", std::string(800, '\0')),
                                    "--format=cf32", "--sample-rate=1M"} +
                              search_);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_TRUE(std::ranges::any_of(dsp::split(outcome.err, '\n'), [](std::string_view line) {
    return line.find(" 100 ") != line.npos && line.find("4096") != line.npos;
  })) << outcome.err;
}

TEST_F(Scan, ALivePipeIsAnsweredWhileItIsOpenAndEndsOnAnInterrupt) {
  const std::string samples = read_file(synth("a.bin"));
  const std::string fifo = folder_.path("fifo");
  ASSERT_EQ(::mkfifo(fifo.c_str(), 0600), 0);
  Program scan("chirpctl", Words{"scan", "-", "--format=cf32", "--sample-rate=1M"} + search_, fifo);
  std::ofstream radio(fifo, std::ios::binary);
  radio << samples << std::flush;
  ASSERT_TRUE(scan.says("\"detection\""));
  scan.signal(SIGINT);
  const Outcome outcome = scan.finish();
  EXPECT_EQ(outcome.status, 0);
  expect_the_chirp(outcome);
  EXPECT_EQ(outcome.events("end").size(), 1U);
}

TEST_F(Scan, EveryStreamOfAFileSeesTheRecordingUnlessOneIsPicked) {
  const std::string file = folder_.write(
      "two.conf",
      "[stream.up]\nchirp-rates = 1.3M\n[stream.long]\nchirp-rates = 1.3M\nfft-size = 5000");
  const Words scan{"scan", synth("a.wav"), "--backend=cpu", "--config", file};
  const Events both = run(scan).events("detection");
  ASSERT_EQ(both.size(), 2U);
  EXPECT_NE(both[0].text("stream"), both[1].text("stream"));
  expect_the_chirp(run(scan + Words{"--stream=up"}));
}

TEST_F(Scan, TheTableHasARowForADetection) {
  const std::string table = run(Words{"scan", synth("a.wav"), "--table"} + search_).out;
  for (const char* part : {"chirp rate", " MHz/s ", " kHz ", "end after 250000 samples"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, part, table);
  }
}

TEST_F(Scan, WrongUsageExitsWithTwoAndNamesTheCause) {
  const std::string raw = folder_.write("a.bin", "1234");
  const std::string huge = folder_.write("huge.conf", "fft-size = 1Mi\nchirp-rates = -1T:1T");
  const std::string two = CHIRPD_SOURCE_DIR "/config/examples/two-receivers.conf";
  const std::vector<std::pair<Words, const char*>> cases{
      {{}, "Usage: chirpctl COMMAND"},
      {{"scna"}, "Try scan"},
      {{"scan"}, "FILE is missing"},
      {{"scan", folder_.path("no.wav")}, "no.wav: No such file"},
      {{"scan", raw, "--sample-rate=1M"}, "format is not given"},
      {{"scan", raw, "--format=cu8"}, "sample-rate is not given"},
      {{"scan", raw, "--json", "--csv"}, "--csv and --json"},
      {{"scan", "-", "--format=cu8", "--sample-rate=1M", "--annotate"}, "--annotate needs"},
      {{"scan", raw, "--json", "--table"}, "--json and --table"},
      {{"scan", raw, "--format=cu8", "--sample-rate=1M", "--backend=cpu", "--config", huge},
       "huge.conf:2: chirp-rates"},
      {{"scan", raw, "--config", two}, "with --stream"},
      {{"scan", raw, "--config", two, "--stream=attic"}, "roof-fast, roof-slow or mast"},
      {{"feed", raw, "--to=5555"}, "to \"5555\""},
      {{"feed", raw, "--config", two, "--stream=mast"}, "cannot be fed"},
      {{"status", "--timeout=0"}, "timeout \"0\""},
      {{"demo", "--threads=-1"}, "threads \"-1\""},
      {{"synth", raw}, "--force"},
      {{"synth", "-", "--chirps=1:2:3"}, "five parts"},
      {{"synth", "-", "--chirps=0:1:600k:0:0"}, "\"600k\", which is too high"},
      {{"synth", "-", "--chirps=0:1:0:0:0", "--duration=0.5"}, "ends before"},
      {{"synth", "-", "--bursts=0:1ms:0:0:102"}, "not ones and zeros"},
      {{"synth", "-", "--bursts=0:0.001:0:0"}, "WIDTH \"0.001\""},
      {{"synth", "-", "--dispersed=0:1:50:0"}, "center-freq must"},
      {{"synth", "-", "--dispersed=0:1:5000:0", "--center-freq=10M"}, "is smeared over"},
      {{"synth", "-", "--echoes=0:0"}, "waveform is not given"},
      {{"synth", "-", "--targets=5:1:0"}, "needs pulses"},
      {{"synth", "-", "--frames=2"}, "need detector range-doppler"},
      {{"synth", folder_.path("b.wav"), "--format=ci8"}, "WAV cannot hold"},
  };
  for (const auto& [words, phrase] : cases) {
    const Outcome outcome = run(words);
    EXPECT_EQ(outcome.status, 2) << phrase;
    EXPECT_EQ(outcome.out, "");
    EXPECT_PRED_FORMAT2(IsSubstring, phrase, outcome.err);
  }
  EXPECT_EQ(read_file(raw), "1234");
}

TEST_F(Scan, AFullDiskIsAFailure) {
  chirpctl::ChildProcess scan(Words{CHIRPD_BIN_DIR "/chirpctl", "scan", synth("a.wav")} + search_,
                              {.out = "/dev/full", .err = folder_.path("err")});
  EXPECT_EQ(scan.wait(kPatience), 1);
  EXPECT_PRED_FORMAT2(IsSubstring, "No space left", read_file(folder_.path("err")));
  EXPECT_EQ(run({"synth", "/dev/full"}).status, 1);
}

TEST_F(Scan, EveryCommandHasItsHelp) {
  const std::string overview = run({"--help"}).out;
  for (const std::string name : {"demo", "scan", "feed", "watch", "status", "synth", "bench"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, name, overview);
    const Outcome help = run({name, "--help"});
    EXPECT_EQ(help.status, 0);
    EXPECT_PRED_FORMAT2(IsSubstring, "Usage: chirpctl " + name, help.out);
  }
}

TEST_F(Scan, TheLoraExampleFindsASweepAtSf7) {
  const std::string path = folder_.path("a.cu8");
  ASSERT_EQ(run({"synth", path, "--format=cu8", "--sample-rate=1.024M", "--duration=0.1",
                 "--chirps=50ms:1.024ms:0:122.0703125M:0, 70ms:10ms:200k:0:-6"})
                .status,
            0);
  const Events found = run({"scan", path, "--backend=cpu",
                            "--config=" CHIRPD_SOURCE_DIR "/config/examples/lora.conf"})
                           .events("detection");
  ASSERT_EQ(found.size(), 1U);
  EXPECT_NEAR(found[0].number("chirp_rate_hz_s"), 122.07e6, 5e6);
  EXPECT_NEAR(found[0].number("freq_hz"), 868.3e6, 62.5e3);
}

TEST_F(Scan, TheDaemonAcceptsEveryExample) {
  int files = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(CHIRPD_SOURCE_DIR "/config/examples")) {
    if (entry.path().extension() != ".conf") continue;
    const Outcome check =
        Program("chirpd", {"--check", "--backend=cpu", "--config", entry.path()}).finish();
    EXPECT_EQ(check.status, 0) << check.err;
    ++files;
  }
  EXPECT_GE(files, 3);
}

TEST_F(Scan, ARealSigmfRecordingNeedsNoSettings) {
  const std::string path = CHIRPD_SOURCE_DIR "/../shared/recordings/beacon.sigmf-meta";
  if (!std::filesystem::exists(path)) GTEST_SKIP() << path << " is absent";
  const Outcome outcome = run({"scan", path, "--backend=cpu", "--fft-size=1024"});
  EXPECT_EQ(outcome.events("start").at(0).number("center_freq"), 832'344'126);
  EXPECT_EQ(outcome.events("start").at(0).text("time"), "2025-11-15T17:34:32.232000000Z");
  EXPECT_EQ(outcome.events("end").at(0).integer("samples"), 512'000);
}

}  // namespace
}  // namespace chirpd::test
