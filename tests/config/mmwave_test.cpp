#include "config/mmwave.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <random>
#include <sstream>

#include "config/mmwave_json.hpp"
#include "tests/config/loading.hpp"

namespace chirpd::config {
namespace {

using test::kAnySamples;
using test::refused;
using test::Words;

const Words kSensor{"% Two transmitters in turn",
                    "flushCfg",
                    "dfeDataOutputMode 1",
                    "channelCfg 15 5 0",
                    "adcCfg 2 1",
                    "adcbufCfg -1 0 1 1 1",
                    "profileCfg 0 77 30.1 7 61.9 0 0 60 1 128 2500 0 0 30",
                    "chirpCfg 0 0 0 0 0 0 0 1",
                    "chirpCfg 1 1 0 0 0 0 0 4",
                    "frameCfg 0 1 64 0 33.333 1 0",
                    "bpmCfg -1 0 0 1",
                    "lvdsStreamCfg -1 0 1 0",
                    "guiMonitor -1 1 0 0 0 0 0",
                    "sensorStart"};

/// kSensor, with one line replaced. Lines count from 1.
std::string sensor(std::size_t number = 0, const std::string& line = "") {
  std::string text;
  for (std::size_t i = 0; i < kSensor.size(); ++i)
    text += (i + 1 == number ? line : kSensor[i]) + "\n";
  return text;
}

dsp::Search search_of(std::string_view text, Words flags = {}) {
  const test::ScratchFolder folder;
  flags.push_back("--radar-config=" + folder.write("ti.cfg", text));
  const StreamSettings stream = test::load(flags).streams.at(0);
  return stream.search(stream.samples());
}

dsp::RangeDopplerSearch radar_of(const dsp::Search& search) {
  return std::get<dsp::RangeDopplerSearch>(search.detector);
}

TEST(Mmwave, ASensorsFileGivesTheWholeSearch) {
  const dsp::Search search = search_of(sensor());
  // The slope is 1242 steps, and the middle of the samples is 7 us + 25.6 us into the ramp.
  EXPECT_EQ(search.input, (dsp::Input{dsp::parse_sample_format("ci16").value(), 2.5e6,
                                      78.9548089504e9, 8, true}));
  EXPECT_EQ(radar_of(search), (dsp::RangeDopplerSearch{.pulses = 64,
                                                       .pulse_samples = 128,
                                                       .pulse_period_s = 184e-6,
                                                       .frame_period_s = 33.333e-3,
                                                       .slope_hz_s = 59.9634647369e12,
                                                       .layout = dsp::PulseLayout::dca1000_two_lane,
                                                       .transmitters = 2,
                                                       .firing_order = std::vector{1U, 4U}}));
}

// TI gives the steps as 48.279 kHz/us, and 36.21 kHz/us at 60 GHz.
TEST(Mmwave, TheSlopeIsCutToAWholeNumberOfTheSensorsSteps) {
  const auto slope_of = [](const std::string& start_ghz, const std::string& mhz_us) {
    return radar_of(search_of(sensor(7, "profileCfg 0 " + start_ghz + " 30 7 62 0 0 " + mhz_us +
                                            " 1 128 2500 0 0 30")))
        .slope_hz_s.value();
  };
  EXPECT_NEAR(slope_of("77", "2.4"), 49 * 48.279e9, 1e8);
  EXPECT_NEAR(slope_of("81", "-2.4"), -49 * 48.279e9, 1e8);
  EXPECT_NEAR(slope_of("60", "2.4"), 66 * 36.21e9, 1e8);
  EXPECT_TRUE(refused([&] { return slope_of("77", "0.04"); }, {"does not sweep"}));
}

TEST(Mmwave, TheBufferSetsTheLanesAndTheOrderOfIAndQ) {
  const dsp::Search four = search_of(sensor(6, "adcbufCfg 0 0 0 1"));
  EXPECT_EQ(radar_of(four).layout, dsp::PulseLayout::dca1000_four_lane);
  EXPECT_FALSE(four.input.swap_iq);
  EXPECT_EQ(search_of(sensor(13, "channelCfg 3 5 0\nadcbufCfg 0 0 0 1")).input.channels, 8)
      << "lanes with no receiver are stored too";
  std::string real = sensor(6, "adcbufCfg -1 1 1 1 1");
  real.replace(real.find("adcCfg 2 1"), 10, "adcCfg 2 0");
  EXPECT_FALSE(search_of(real).input.format.complex);
  EXPECT_FALSE(search_of(real).input.swap_iq);
  EXPECT_TRUE(
      refused([] { return search_of(sensor(6)); }, {"ti.cfg", "no adcbufCfg", "Set layout"}));
  EXPECT_FALSE(search_of(sensor(6), {"--layout=dca1000-2lane"}).input.swap_iq);
}

TEST(Mmwave, SettingsBeatItAndAnotherDetectorsSectionSkipsIt) {
  const test::ScratchFolder folder;
  folder.write("ti.cfg", sensor());
  const Settings settings =
      test::load({"--swap-iq=off", "--config",
                  folder.write("site.conf",
                               "radar-config = ti.cfg\nframe-period = 1\n[stream.a]\n"
                               "[stream.b]\ndetector = pulse\nlisten = "
                               "ipc://b\n[stream.c]\nradar-config = none\nlisten = ipc://c")});
  EXPECT_EQ(std::get<dsp::RangeDopplerSearch>(settings.streams[0].search(kAnySamples).detector)
                .frame_period_s,
            1);
  EXPECT_FALSE(settings.streams[0].get<dsp::Input>().swap_iq);
  EXPECT_EQ(settings.streams[0].origins.by_name.at("slope").line, 7);
  EXPECT_EQ(settings.streams[1].samples(), dsp::SampleFacts{});
  EXPECT_EQ(settings.streams[2].search(kAnySamples).detector, dsp::DetectorSearch{});
}

TEST(Mmwave, AFileReadsTheSameHoweverItWasSavedAndWhateverElseItSetsUp) {
  std::string windows = "\ufeff";
  for (const std::string& line : kSensor) windows += "\t" + line + "  % note\r\n\r\n";
  for (const std::string& text :
       {windows, sensor(4, "CHANNELCFG\t15\u00a0+5  0 0 0"),
        sensor(10, "frameCfg 0 1 64.0 0 128 33.333 1 0"), sensor(12, "lvdsStreamCfg -1 0 0 0"),
        sensor(1, "chirpCfg 0 9 3 1 1 1 1 7"),
        sensor(13, "profileCfg 1 60 1 1 1 0 0 1 1 1 1 0 0 30\nchirpCfg 2 2 1 9 0 0 0 2"),
        sensor() + "sensorStop\nflushCfg"}) {
    EXPECT_EQ(search_of(text), search_of(sensor())) << text;
  }
}

TEST(Mmwave, WhatCannotBeHonouredIsRefusedWithItsLine) {
  const std::vector<std::tuple<std::size_t, std::string, std::string>> cases{
      {3, "dfeDataOutputMode 3", "advanced frames"},
      {3, "dfeDataOutputMode 2", "continuous wave"},
      {4, "channelCfg 15 5 1", "cascade"},
      {4, "channelCfg 0 5 0", "rxChannelEn"},
      {5, "adcCfg 0 1", "12-bit"},
      {5, "adcCfg 1 1", "14-bit"},
      {5, "adcCfg 2 3", "adcOutputFmt"},
      {6, "adcbufCfg -1 1 1 1 1", "adcCfg on line 5"},
      {7, "profileCfg 0 77 30 7 62 0 0 60 1 128 2500 0 0", "has 13 values, and takes 14"},
      {7, "profileCfg 0 77 30 7 61,9 0 0 60 1 128 2500 0 0 30", "\"61,9\" for its rampEndTime"},
      {7, "profileCfg 0 nan 30 7 62 0 0 60 1 128 2500 0 0 30", "startFreq"},
      {7, "profileCfg 0 77 30 7 62 0 0 0 1 128 2500 0 0 30", "does not sweep"},
      {7, "profileCfg 0 77 30 7 62 0 0 60 1 12.8 2500 0 0 30", "whole number"},
      {9, "chirpCfg 1 1 2 0 0 0 0 4", "profile 2"},
      {9, "chirpCfg 1 1 1 0 0 0 0 4\nprofileCfg 1 77 30 7 62 0 0 9 1 128 2500 0 0 30",
       "second profile"},
      {9, "chirpCfg 1 1 0 0 0 5.5 0 4", "idleTimeVar"},
      {9, "chirpCfg 1 2000000000 0 0 0 0 0 4", "endIdx"},
      {10, "frameCfg 0 2 64 0 33 1 0", "chirp 2"},
      {10, "frameCfg 0 1 64 0 10 1 0", "take 11.776 ms"},
      {11, "bpmCfg -1 1 0 1", "binary phase"},
      {12, "lvdsStreamCfg -1 1 1 0", "header"},
      {12, "lvdsStreamCfg -1 0 4 0", "chirp parameters"},
      {12, "lvdsStreamCfg -1 0 1 1", "results"},
      {12, "setProfileCfg enable ADC enable", "headers"},
      {13, "subFrameCfg 0 0 0 1 128 80 0 1 1 80", "advanced frames"},
      {13, "ddmPhaseShiftAntOrder 0 2 3 1", "Doppler-division"},
      {13, "clutterRemoval -1 2", "enabled"},
      {13, "compRangeBiasAndRxChanPhase", "no values"},
      {2, "chirpComnCfg 8 0 0 256 4 28 0", "xWRL"},
  };
  for (const auto& [number, line, phrase] : cases) {
    const std::string text = sensor(number, line);
    EXPECT_TRUE(refused([&] { return search_of(text); },
                        {"ti.cfg:" + std::to_string(number) + ": ", phrase}));
  }
  EXPECT_TRUE(refused([] { return search_of(sensor() + kSensor[9]); },
                      {":15:", "after sensorStart on line 14"}));
  EXPECT_TRUE(refused([] { return search_of(sensor(10)); }, {"ti.cfg: there is no frameCfg"}));
  EXPECT_TRUE(refused([] { return test::load_file("\nradar-config = gone.cfg"); },
                      {"site.conf:2: radar-config", "No such file"}));
}

TEST(Mmwave, AnyFrameKeepsItsBytesAndItsTime) {
  std::mt19937 random(6);
  for (int i = 0; i < 100; ++i) {
    const auto pick = [&](int most) {
      return 1 + static_cast<int>(random() % static_cast<unsigned>(most));
    };
    const int mask = pick(15), samples = pick(900), idle_us = pick(200), loops = pick(255);
    const int turns = pick(3), chirps = turns * pick(4), first = pick(400);
    std::ostringstream text;
    text << "channelCfg " << mask << " 7 0\nadcCfg 2 2\nadcbufCfg -1 0 0 1 1\nprofileCfg 2 81 "
         << idle_us << " 5 100 0 0 -20 1 " << samples << " 10000 0 0 30\nframeCfg " << first << ' '
         << first + chirps - 1 << ' ' << loops << " 0 1000 1 0\n";
    for (int k = 0; k < chirps; ++k)
      text << "chirpCfg " << first + k << ' ' << first + k << " 2 0 0 0 0 " << (1 << (k % turns))
           << '\n';
    const dsp::Search search = search_of(text.str());
    const dsp::RangeDopplerSearch radar = radar_of(search);
    EXPECT_EQ(radar.transmitters, turns) << text.str();
    EXPECT_EQ(radar.frame_samples() * search.input.channels,
              loops * chirps * samples * std::popcount(static_cast<unsigned>(mask)));
    EXPECT_NEAR(radar.pulses * radar.pulse_period_s, loops * chirps * (idle_us + 100) * 1e-6,
                1e-12);
    EXPECT_NEAR(search.input.center_freq_hz,
                81e9 + radar.slope_hz_s.value() * (5e-6 + samples / 2e7), 1);
  }
}

TEST(Mmwave, ADamagedFileIsReadOrRefusedWithItsName) {
  constexpr std::string_view kLetters = "0123456789 .-+e%\n\r\t\xff";
  std::mt19937 random(7);
  int accepted = 0;
  for (int i = 0; i < 3000; ++i) {
    std::string text = sensor();
    for (int edit = 0; edit <= i % 3; ++edit) {
      text.replace(random() % text.size(), random() % 3, 1, kLetters[random() % kLetters.size()]);
    }
    try {
      EXPECT_GE(parse_mmwave_config(text, "ti.cfg").size(), 10U);
      ++accepted;
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("ti.cfg:")) << error.what();
    }
  }
  EXPECT_GT(accepted, 100);
}

TEST(Mmwave, ClutterRemovalAndTheRangeBiasAreFollowed) {
  for (const char* line : {"clutterRemoval -1 1", "clutterRemoval 1"})
    EXPECT_EQ(radar_of(search_of(sensor(13, line))).clutter, dsp::Clutter::mean);
  EXPECT_EQ(radar_of(search_of(sensor(13, "clutterRemoval -1 0"))).clutter, dsp::Clutter::none);
  EXPECT_EQ(radar_of(search_of(sensor(13, "clutterRemoval -1 1"), {"--clutter=none"})).clutter,
            dsp::Clutter::none);
  const std::string biased = sensor(13, "compRangeBiasAndRxChanPhase 0.0625 1 0 -1 0");
  EXPECT_EQ(radar_of(search_of(biased)).range_bias_m, 0.0625);
  EXPECT_EQ(radar_of(search_of(biased, {"--range-bias=-2 m"})).range_bias_m, -2);
}

TEST(Mmwave, GainsGoByTheSensorsTransmittersAndPlacesByTheOrderOfFiring) {
  std::string gains = "compRangeBiasAndRxChanPhase 0";
  for (int pair = 1; pair <= 12; ++pair) gains += " " + std::to_string(pair) + " -0.5";
  const auto radar = radar_of(search_of(sensor(
      13, gains + "\nchannelCfg 9 5 0\nantGeometry0 0 -3 -4 -7 0 0\nantGeometry1 -1 -1 0 0 0 0\n"
                  "antPhaseRot 1 -1 1 1")));
  EXPECT_EQ(radar.receivers, (std::vector{1, 4}));
  EXPECT_EQ(radar.antennas.value().places,
            (std::vector<dsp::Antenna>{{0, 1}, {3, 1}, {4, 0}, {7, 0}}));
  EXPECT_EQ(radar.calibration,
            (std::vector<std::complex<double>>{{1, -0.5}, {-4, 0.5}, {9, -0.5}, {12, -0.5}}));
}

TEST(Mmwave, GainsOfOneLeaveABoardsInversionsAndShortGeometryIsRefused) {
  std::string ones = "compRangeBiasAndRxChanPhase 0";
  for (int pair = 0; pair < 12; ++pair) ones += " 1 0";
  EXPECT_FALSE(radar_of(search_of(sensor(13, ones))).calibration);
  EXPECT_THROW(search_of(sensor(13, "antGeometry0 0 -1 -2 -3 -4 -5 -6 -7")), Error);
  EXPECT_THROW(search_of(sensor(13, "antGeometry0 0 -1 -2\nantGeometry1 0 0 0")), Error);
}

/// The same sensor as kSensor.
const std::string kStudio = R"({"mmWaveDevices": [{
  "rfConfig": {
    "waveformType": "legacyFrameChirp", "rlBpmChirps": [],
    "rlChanCfg_t": {"rxChannelEn": "0xF", "txChannelEn": "0x5", "cascading": 0},
    "rlAdcOutCfg_t": {"fmt": {"b2AdcBits": 2, "b2AdcOutFmt": 1}},
    "rlProfiles": [{"rlProfileCfg_t": {"profileId": 0, "startFreqConst_GHz": 77.0,
      "idleTimeConst_usec": 30.1, "adcStartTimeConst_usec": 7, "rampEndTime_usec": 61.9,
      "freqSlopeConst_MHz_usec": 59.9634647369, "numAdcSamples": 128,
      "digOutSampleRate": 2500.0}}],
    "rlChirps": [
      {"rlChirpCfg_t": {"chirpStartIdx": 0, "chirpEndIdx": 0, "profileId": 0, "txEnable": "0x1",
        "startFreqVar_MHz": 0, "freqSlopeVar_KHz_usec": 0, "idleTimeVar_usec": 0,
        "adcStartTimeVar_usec": 0}},
      {"rlChirpCfg_t": {"chirpStartIdx": 1, "chirpEndIdx": 1, "profileId": 0, "txEnable": "0x4",
        "startFreqVar_MHz": 0, "freqSlopeVar_KHz_usec": 0, "idleTimeVar_usec": 0,
        "adcStartTimeVar_usec": 0}}],
    "rlFrameCfg_t": {"chirpStartIdx": 0, "chirpEndIdx": 1, "numLoops": 64, "numFrames": 8,
      "framePeriodicity_msec": 33.333}},
  "rawDataCaptureConfig": {
    "rlDevDataFmtCfg_t": {"iqSwapSel": 1, "chInterleave": 1},
    "rlDevDataPathCfg_t": {"transferFmtPkt0": "0x1", "transferFmtPkt1": "0x0"}}}]})";

const std::string kRecorder = R"({"DCA1000Config": {
  "dataLoggingMode": "raw", "lvdsMode": 2, "dataFormatMode": 3,
  "dataFormatConfig": {"MSBToggle": 0, "reorderEnable": 1}}})";

std::string changed(std::string text, std::string_view from, std::string_view to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(Mmwave, StudiosFileGivesWhatTheSameCommandsGive) {
  EXPECT_EQ(search_of(kStudio), search_of(sensor()));
  EXPECT_EQ(search_of("\ufeff\r\n" + kStudio), search_of(sensor()));
  for (const auto& [from, to, phrase] :
       {std::tuple{"legacyFrameChirp", "advancedFrameChirp", "advanced frames"},
        {"\"numLoops\"", "\"loops\"", "ti.cfg: rlFrameCfg_t has no numLoops"},
        {"\"0xF\"", "\"all\"", "rxChannelEn must be a number"},
        {"\"b2AdcBits\": 2", "\"b2AdcBits\": 0", "ti.cfg: adcCfg asks for 12-bit"},
        {"Pkt0\": \"0x1", "Pkt0\": \"0x9", "among the samples"},
        {"[{\n", "[{}, {\n", "cascade"},
        {"\"cascading\": 0", "\"cascading\" 0", "ti.cfg:4: this is not valid JSON"},
        {"mmWaveDevices", "mmWaveDeviceConfig", ".mmwave.json"},
        {"mmWaveDevices", "DCA1000Config", "recorder-config"}}) {
    const std::string text = changed(kStudio, from, to);
    EXPECT_TRUE(refused([&] { return search_of(text); }, {phrase}));
  }
}

TEST(Mmwave, TheRecordersFileGivesTheOrderThatItWrote) {
  const auto layout_of = [](const std::string& commands, const std::string& recorder) {
    const test::ScratchFolder folder;
    return radar_of(search_of(commands, {"--recorder-config=" + folder.write("cf.json", recorder)}))
        .layout;
  };
  using enum dsp::PulseLayout;
  const std::string four_lanes = changed(kRecorder, "Mode\": 2", "Mode\": 1");
  EXPECT_EQ(layout_of(sensor(), kRecorder), planar);
  EXPECT_EQ(layout_of(sensor(6), kRecorder), planar);
  EXPECT_EQ(layout_of(sensor(), changed(kRecorder, "reorderEnable", "other")), planar);
  EXPECT_EQ(layout_of(sensor(), changed(kRecorder, "Enable\": 1", "Enable\": 0")),
            dca1000_two_lane);
  EXPECT_EQ(layout_of(sensor(6, "adcbufCfg 0 0 0 1"), four_lanes), interleaved);
  for (const auto& refusal : {std::pair{four_lanes, "sets the sensor up for dca1000-2lane"},
                              {changed(kRecorder, "raw", "multi"), "multi mode"},
                              {changed(kRecorder, "Mode\": 3", "Mode\": 1"), "16 bits"},
                              {changed(kRecorder, "Toggle\": 0", "Toggle\": 1"), "MSBToggle"},
                              {kStudio, "has no DCA1000Config"}}) {
    EXPECT_TRUE(
        refused([&] { return layout_of(sensor(), refusal.first); }, {"cf.json: ", refusal.second}));
  }
}

TEST(Mmwave, DamagedJsonIsReadOrRefusedWithItsName) {
  constexpr std::string_view kLetters = "0123456789 .-e\"[]{},:x\xff";
  std::mt19937 random(8);
  int accepted = 0;
  for (int i = 0; i < 2000; ++i) {
    std::string text = i % 2 == 0 ? kStudio : kRecorder;
    text.replace(random() % text.size(), random() % 3, 1, kLetters[random() % kLetters.size()]);
    try {
      std::vector<Assignment> settings;
      if (i % 2 == 0) {
        settings = parse_mmwave_config(text, "ti.json");
      } else {
        apply_recorder_config(text, "ti.json", settings);
      }
      EXPECT_EQ(std::ranges::count(settings, "layout", &Assignment::name), 1);
      ++accepted;
    } catch (const Error& error) {
      EXPECT_TRUE(std::string_view(error.what()).starts_with("ti.json:")) << error.what();
    }
  }
  EXPECT_GT(accepted, 20);
}

}  // namespace
}  // namespace chirpd::config
