#include "io/formats/raw/file_name.hpp"

#include <gtest/gtest.h>

#include <random>

namespace chirpd::io {
namespace {

TEST(FileName, EachRecordersPatternIsRead) {
  struct Case {
    const char* name;
    const char* format;
    std::optional<double> rate_hz;
    std::optional<double> hz;
    bool timed;
  };
  const std::vector<Case> cases{
      {"gqrx_20260301_123015_433920000_1800000_fc.raw", "cf32", 1.8e6, 433.92e6, true},
      {"pass 1_20260301_123015_433920000_1800000_fc (2).RAW", "cf32", 1.8e6, 433.92e6, true},
      {"gqrx_20260301_123015_433920000_1800000_fc.bin", "", 1.8e6, 433.92e6, true},
      {"gqrx_20261301_123015_433920000_1800000_fc.cs16", "ci16", 1.8e6, 433.92e6, false},
      {"g001_433.92M_250k.cu8", "cu8", 250e3, 433.92e6, false},
      {"a-868.3MHz-1.024Msps.cs16", "ci16", 1.024e6, 868.3e6, false},
      {"SDRSharp_20260301_123015Z_137500000Hz_IQ.raw", "", {}, 137.5e6, true},
      {"SDRuno_20260301_123015Z_1125kHz.dat", "", {}, 1.125e6, true},
      {"HDSDR_20260301_123015_7255kHz_RF.dat", "", {}, 7.255e6, false},
      {"baseband_868300000Hz_12-30-15_01-03-2026.raw", "", {}, 868.3e6, false},
      {"audio_868300000Hz_12-30-15_01-03-2026.raw", "", {}, {}, false},
      {"HDSDR_20260301_123015Z_7255kHz_AF.raw", "", {}, {}, false},
      {"RTL-SDR-20260301_123015-433_92MHz-2_048MSps.cs8", "ci8", 2.048e6, 433.92e6, false},
      {"HackRF-20260301512-2_402GHz-10MSps-1_75MHz.complex16s", "ci8", 10e6, 2.402e9, false},
      {"USRP 868_300MHz 250KSps_door.complex", "cf32", 250e3, 868.3e6, false},
      {"2026-03-01_12-30-15_6000000SPS_1701300000Hz.s16", "ci16", 6e6, 1701.3e6, true},
      {"2026-03-01_12-30-14-1000_6000000SPS_137100000Hz.cs32", "ci32", 6e6, 137.1e6, true},
      {"g017_868M_1024k.cu8", "cu8", 1.024e6, 868e6, false},
      {"20260301_123015_868M_250k.cu8", "cu8", 250e3, 868e6, false},
      {"a.cfile", "cf32", {}, {}, false},
      {"a.complex16u", "cu8", {}, {}, false},
      {"a.complex32s", "ci16", {}, {}, false},
      {"a.complex32u", "cu16", {}, {}, false},
      {"a.f32", "", {}, {}, false},
      {"take-1_868MHz-2MSps.cs8", "ci8", {}, {}, false},
      {"2026-03-11_868MHz-2MSps.complex", "cf32", {}, {}, false},
      {"433,92MHz_1MHz_2MSps.cs8", "ci8", {}, {}, false},
      {"band_40m_48k.cf32", "cf32", {}, {}, false},
      {"tone_100k.cf32", "cf32", {}, {}, false},
      {"a_1M_2M_250k.cf32", "cf32", {}, {}, false},
      {"a_433.92M_250k.cu8/b.raw", "", {}, {}, false}};
  for (const Case& c : cases) {
    const RecordingInfo info = read_file_name(c.name, true).info;
    EXPECT_EQ(info.format, dsp::parse_sample_format(c.format)) << c.name;
    EXPECT_EQ(info.sample_rate_hz, c.rate_hz) << c.name;
    EXPECT_EQ(info.captures.at(0).center_freq_hz, c.hz) << c.name;
    EXPECT_EQ(info.captures.at(0).time,
              c.timed ? parse_timestamp("2026-03-01T12:30:15Z") : std::nullopt)
        << c.name;
  }
}

TEST(FileName, ADamagedNameNeverGivesAnotherFormatOrARateOfZero) {
  constexpr std::string_view kLetters = "0_.-kMzZ 9\xff";
  std::mt19937 random(1);
  for (int i = 0; i < 2000; ++i) {
    std::string stem = i % 2 == 0 ? "gqrx_20260301_123015_433920000_1_fc" : "g001_433.92M_1k";
    for (int k = 0; k < 2; ++k) stem[random() % stem.size()] = kLetters[random() % kLetters.size()];
    const RecordingInfo info = read_file_name(stem + ".raw", true).info;
    EXPECT_GT(info.sample_rate_hz.value_or(1), 0) << stem;
    EXPECT_TRUE(!info.format || stem.find("_fc") != stem.npos || stem.ends_with(" fc")) << stem;
  }
}

TEST(FileName, AKiwisWavHasAFrequencyOnlyIfItHoldsIAndQ) {
  for (const char* name : {"20260301T123015Z_77500_iq.wav", "20260301T123015Z_77500_my_roof_iq.wav",
                           "kiwi.example_2026-03-01T12_30_15Z_77.50_iq.wav"}) {
    const Capture capture = read_file_name(name, false).info.captures.at(0);
    EXPECT_EQ(capture.center_freq_hz, 77'500) << name;
    EXPECT_EQ(capture.time, (Timestamp{1'772'368'215, 0})) << name;
  }
  const NameFacts audio = read_file_name("20260301T123015Z_7074000_usb.wav", false);
  EXPECT_FALSE(audio.info.captures.at(0).center_freq_hz);
  EXPECT_PRED_FORMAT2(testing::IsSubstring, "demodulated", audio.caution);
}

/// Thousands of a unit, such as 433.92 for 433920.
std::string decimal(unsigned thousandths, const std::string& point) {
  std::string part = std::to_string(1000 + thousandths % 1000).substr(1);
  part.erase(part.find_last_not_of('0') + 1);
  return std::to_string(thousandths / 1000) + (part.empty() ? "" : point + part);
}

TEST(FileName, HoweverItsNumbersAreSpeltANameIsReadRightOrNotAtAll) {
  std::mt19937 random(1);
  const auto any = [&](std::initializer_list<const char*> choices) {
    return std::string(std::data(choices)[random() % choices.size()]);
  };
  const auto thousandths = [&](unsigned most) {
    const auto value = static_cast<unsigned>(1000 + random() % (1000 * most));
    return value - value % std::array{1U, 10U, 1000U}.at(random() % 3);
  };
  int read = 0;
  for (int i = 0; i < 5000; ++i) {
    const unsigned khz = thousandths(998);
    const unsigned rate_khz = thousandths(60);
    const std::string point = any({".", "_", ",", "-", "p"});
    const std::string gap = any({"_", "-", " "});
    std::array numbers{decimal(khz, point) + any({"M", "MHz"}), decimal(rate_khz, point) + "MSps"};
    if (i % 4 == 0) numbers[1] = std::to_string(rate_khz) + any({"k", "KSps", "000SPS"});
    if (i % 5 == 0) std::swap(numbers[0], numbers[1]);
    std::string name =
        any({"a", "take-2", "f", "2026-03-11", "20260301_123015", "USRP-20260301_123015"});
    name.append(name == "f" ? "" : gap).append(numbers[0]).append(gap).append(numbers[1]);
    name += any({"", "_2", " (copy)", "-1_75MHz"}) + any({".cs8", ".complex16s", ".bin"});
    const RecordingInfo info = read_file_name(name, true).info;
    ASSERT_EQ(info.captures.at(0).center_freq_hz.value_or(1e3 * khz), 1e3 * khz) << name;
    ASSERT_EQ(info.sample_rate_hz.value_or(1e3 * rate_khz), 1e3 * rate_khz) << name;
    read += info.sample_rate_hz ? 1 : 0;

    const std::string urh = "USRP-20260301_123015-" + decimal(khz, "_") + "MHz-" +
                            decimal(rate_khz, "_") + "MSps" + any({".cs16", "-1_75MHz.complex"});
    const RecordingInfo whole = read_file_name(urh, true).info;
    ASSERT_EQ(whole.captures.at(0).center_freq_hz, 1e3 * khz) << urh;
    ASSERT_EQ(whole.sample_rate_hz, 1e3 * rate_khz) << urh;
  }
  EXPECT_GT(read, 500);
}

}  // namespace
}  // namespace chirpd::io
