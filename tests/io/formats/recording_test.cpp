#include "io/formats/recording.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "io/formats/wav/wav.hpp"
#include "io/formats/waveform_file.hpp"
#include "tests/io/formats/reading.hpp"

namespace chirpd::io {
namespace {

using testing::IsSubstring;

dsp::RecordedWaveform read_waveform(const std::string& path) {
  const Warn quiet = [](std::string_view) {};
  return read_waveform_aloud(path, quiet, quiet);
}

TEST(Recording, ARawFileIsAllSamplesAndSaysNothingUnderAnOrdinaryName) {
  const test::FreshFolder folder;
  for (const std::string bytes : {"", "abc", "RIFF, but no more like WAV than that"}) {
    const test::Contents contents = test::read_all(folder.write("größe 433.92M.bin", bytes), 5);
    EXPECT_EQ(contents.bytes, bytes);
    EXPECT_FALSE(contents.info.format);
    EXPECT_FALSE(contents.info.sample_rate_hz);
    EXPECT_EQ(test::read_piped(bytes).bytes, bytes);
  }
}

TEST(Recording, LargeReadsGiveEveryByteInOrder) {
  const test::FreshFolder folder;
  std::string bytes((std::size_t{7} << 20) + 3, 'x');
  for (std::size_t at = 0; at < bytes.size(); at += 97) bytes[at] = static_cast<char>(at % 251);
  const std::string path = folder.write("a.bin", bytes);
  // The file ends within the first, a middle and the last part of a shared read.
  for (const std::size_t block : {(std::size_t{2} << 20) + 1, std::size_t{5} << 20,
                                  std::size_t{7} << 20, std::size_t{8} << 20}) {
    EXPECT_TRUE(test::read_all(path, block).bytes == bytes) << block;
  }
}

TEST(Recording, ProgressFollowsTheReading) {
  const test::FreshFolder folder;
  const auto recording = open_recording(folder.write("a.bin", std::string(40, 'x')));
  EXPECT_EQ(recording->progress(), 0);
  std::array<std::byte, 10> buffer{};
  ASSERT_EQ(recording->read(buffer), 10U);
  EXPECT_EQ(recording->progress(), 0.25);
}

TEST(Recording, OtherContainersAreRefusedByName) {
  const test::FreshFolder folder;
  const std::vector<std::array<const char*, 3>> cases{
      {"a.sigmf", "r/", "SigMF archive"},
      {"a.bin", "\x93NUMPY\x01", "NumPy"},
      {"a.cu8.GZ", "", "gzip"},
      {"a.bin", "\x1f\x8b\x08", "gzip"},
      {"a.rf64", "samples", "RF64"},
      {"a.wav", "RIFX....WAVE", "big-endian"},
      {"a.WAV", "samples", "RIFF and WAVE"},
      {"a.bin", "fLaC", "FLAC"},
      {"a.vdif", "one frame", "VDIF"},
      {"a.bin", "\xfd\x37zXZ", "an xz file"},
  };
  for (const auto& [name, bytes, phrase] : cases) {
    const std::string refusal = test::refusal_of(folder.write(name, bytes));
    EXPECT_PRED_FORMAT2(IsSubstring, phrase, refusal);
    EXPECT_PRED_FORMAT2(IsSubstring, name, refusal);
  }
}

TEST(Recording, FormatsWithHeadersAmongTheirSamplesAreKnownUnderAnyNameAndInAPipe) {
  const test::FreshFolder folder;
  const std::vector<std::pair<std::string, const char*>> cases{
      {std::string("\0\0\0\x0cHEADER_START", 16), "SIGPROC"},
      {"SIMPLE  = T" + std::string(69, ' ') + "BITPIX  = 8" + std::string(99, ' '), "FITS"},
      {test::number(0xa1b2c3d4, 4) + test::number(0x40002, 4), "a pcap file"},
      {test::number(0x4d3cb2a1, 4) + test::number(0x4000200, 4), "a pcap file"},
      {test::number(0x0a0d0d0a, 4) + test::number(28, 4) + test::number(0x1a2b3c4d, 4), "pcapng"}};
  for (const auto& [bytes, phrase] : cases) {
    for (const char* name : {"a.ci8", "a.raw", "a"}) {
      EXPECT_PRED_FORMAT2(IsSubstring, phrase, test::refusal_of(folder.write(name, bytes)));
    }
    EXPECT_THROW(test::read_piped(bytes), RecordingError) << phrase;
  }
}

TEST(Recording, QuietConstantAndPeriodicSamplesAreNotTakenForHeaders) {
  const test::FreshFolder folder;
  std::mt19937 random(1);
  std::normal_distribution<double> normal;
  for (int i = 0; i < 300; ++i) {
    // I lies near a value and Q near 0, so that a sample reads as the length of a short frame.
    const int bytes_each = 1 + i % 2;
    const double level = 5 + static_cast<double>(random() % 60);
    const double noise = 0.15 * (i % 5);
    std::string bytes;
    for (int n = 0; n < 3000; ++n) {
      const double tone = i % 3 == 0 ? std::cos(n * M_PI / 2) : 0;
      for (const double value : {level + tone, 0.0}) {
        bytes += test::number(
            static_cast<std::uint64_t>(std::lround(value + noise * normal(random))), bytes_each);
      }
      if (bytes_each == 1) bytes += test::number(0, 2);
    }
    ASSERT_TRUE(test::read_all(folder.write("a.fil", bytes)).bytes == bytes) << i;
  }
  for (const std::string& bytes : {std::string(5000, 'x'), "\n\r\r\n" + std::string(99, '\r')}) {
    EXPECT_EQ(test::read_piped(bytes).bytes, bytes);
  }
}

TEST(Recording, WhatCannotBeOpenedIsNamedWithTheCause) {
  const test::FreshFolder folder;
  EXPECT_PRED_FORMAT2(IsSubstring, "a.bin: No such file", test::refusal_of(folder.path("a.bin")));
  EXPECT_PRED_FORMAT2(IsSubstring, "folder", test::refusal_of(folder.path("")));
}

std::string npy(const std::string& type, const std::string& shape, int version = 1,
                const std::string& fortran = "False") {
  const std::string header =
      "{'descr': " + type + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }   \n";
  return "\x93NUMPY" + test::number(static_cast<unsigned>(version), 2) +
         test::number(header.size(), version == 1 ? 2 : 4) + header;
}

TEST(Npy, TheHeaderGivesFormatChannelsAndLength) {
  const test::FreshFolder folder;
  const std::string bytes = "0123456789abcdef";
  const std::vector<std::tuple<std::string, const char*, int>> cases{
      {npy("'<c8'", "(2,)"), "cf32_le", 1},           {npy("'>c16'", "(1,)", 2), "cf64_be", 1},
      {npy("'<f4'", "(1, 4)", 3, "True"), "rf32", 1}, {npy("'>i2'", "(2L, 4L)"), "ri16_be", 4},
      {npy("'|u1'", "(2, 1, 8)"), "ru8", 8},          {npy("\"<f8\"", "(2,)"), "rf64", 1}};
  for (const auto& [header, format, channels] : cases) {
    const test::Contents contents = test::read_all(folder.write("a.npy", header + bytes), 3);
    EXPECT_EQ(contents.info.format, dsp::parse_sample_format(format)) << header;
    EXPECT_EQ(contents.info.channels, channels) << header;
    EXPECT_EQ(contents.bytes, bytes);
    EXPECT_EQ(contents.warnings, "");
    EXPECT_EQ(test::read_piped(header + bytes).bytes, bytes);
  }
  const auto warnings = [&](const char* shape) {
    return test::read_all(folder.write("a.npy", npy("'<i2'", shape) + bytes)).warnings;
  };
  EXPECT_PRED_FORMAT2(IsSubstring, "truncated", warnings("(9,)"));
  EXPECT_PRED_FORMAT2(IsSubstring, "is not read", warnings("(7,)"));
  EXPECT_PRED_FORMAT2(IsSubstring, "format ci16_le and channels 1", warnings("(4, 2)"));
}

TEST(Npy, WhatIsNotSupportedIsRefusedByName) {
  const test::FreshFolder folder;
  const std::vector<std::pair<std::string, const char*>> cases{
      {npy("'<i8'", "(2,)"), "'<i8'"},
      {npy("'|O'", "(2,)"), "'|O'"},
      {npy("[('re', '<i2'), ('im', '<i2')]", "(2,)"), "records"},
      {npy("'<c8'", "(2, 2, 2)"), "3 axes"},
      {npy("'<c8'", "(2, 5000)"), "5000 channels"},
      {npy("'<c8'", "(9, 2)", 1, "True"), "Fortran order"},
      {npy("'<c8'", "(-1,)"), "tuple of lengths"},
      {npy("'<c8'", "(9223372036854775807,)"), "2^62"},
      {npy("'<c8'", "(2,)", 4), "version 4"},
      {npy("'<c8'", "(2,)" + std::string(70'000, ' '), 2), "65536 bytes"}};
  for (const auto& [header, phrase] : cases) {
    EXPECT_PRED_FORMAT2(IsSubstring, phrase, test::refusal_of(folder.write("a.npy", header)));
  }
}

TEST(Npy, ADamagedHeaderIsRefusedOrGivesNoMoreThanTheFileHolds) {
  const test::FreshFolder folder;
  const std::string whole = npy("'<i2'", "(2, 3)") + "0123456789ab";
  constexpr std::string_view kLetters = "019(),':<c \xff";
  std::mt19937 random(1);
  int accepted = 0;
  for (int i = 0; i < 400; ++i) {
    std::string file = whole;
    file[random() % file.size()] = kLetters[random() % kLetters.size()];
    if (i % 4 == 0) file.resize(random() % file.size());
    try {
      EXPECT_LE(test::read_all(folder.write("a.npy", file)).bytes.size(), 12U);
      ++accepted;
    } catch (const RecordingError& error) {
      EXPECT_PRED_FORMAT2(IsSubstring, "a.npy: ", error.what());
    }
  }
  EXPECT_GT(accepted, 50);
}

TEST(WaveformFile, ARawOneHasItsExtensionForAFormatAndSigmfItsOwn) {
  const test::FreshFolder folder;
  const std::string bytes("\x40\xc0\x00\x20", 4);
  using Samples = std::vector<std::complex<float>>;
  EXPECT_EQ(read_waveform(folder.write("a.CI8", bytes)),
            (dsp::RecordedWaveform{folder.path("a.CI8"), {{0.5F, -0.5F}, {0, 0.25F}}, {}}));
  EXPECT_EQ(read_waveform(folder.write("a.ri8", bytes)).samples, (Samples{0.5F, -0.5F, 0, 0.25F}));
  EXPECT_EQ(read_waveform(folder.write("a.npy", npy("'|i1'", "(4,)") + bytes)).samples,
            (Samples{0.5F, -0.5F, 0, 0.25F}));
  folder.write("b.sigmf-data", bytes);
  const auto stated = read_waveform(folder.write(
      "b.sigmf-meta", R"({"global": {"core:datatype": "ci8", "core:sample_rate": 48000}})"));
  EXPECT_EQ(stated.samples, (Samples{{0.5F, -0.5F}, {0, 0.25F}}));
  EXPECT_EQ(stated.sample_rate_hz, 48000);
}

TEST(WaveformFile, AWrongOneIsRefusedWithTheCause) {
  const test::FreshFolder folder;
  std::filesystem::resize_file(folder.write("huge.cf32", ""), std::uintmax_t{1} << 36);
  std::filesystem::resize_file(folder.write("long.ri8", ""), dsp::kMaxWaveformSamples + 1);
  folder.write("two.sigmf-data", "abcd");
  const std::vector<std::pair<std::string, const char*>> cases{
      {folder.write("a.bin", "abcdefgh"), "format as the extension"},
      {folder.write("a", "abcdefgh"), "format as the extension"},
      {folder.write("a.cf32", "abcdefghi"), "9 bytes are not whole samples"},
      {folder.write("cut.wav", wav_header("cut.wav", {}, 8000, 800) + "abcdefgh"), "truncated"},
      {folder.write("b.cf32", ""), "no samples"},
      {folder.write("two.sigmf-meta",
                    R"({"global": {"core:datatype": "ci8", "core:num_channels": 2}})"),
       "one channel"},
      {folder.path("huge.cf32"), "16777216 samples"},
      {folder.path("long.ri8"), "16777216 samples"},
      {folder.path("gone.cf32"), "No such file"},
      {"-", "standard input"}};
  for (const auto& [path, phrase] : cases) {
    try {
      static_cast<void>(read_waveform(path));
      ADD_FAILURE() << path;
    } catch (const RecordingError& error) {
      EXPECT_PRED_FORMAT2(IsSubstring, phrase, error.what());
    }
  }
}

}  // namespace
}  // namespace chirpd::io
