// The astronomers' formats, written here value by value from their descriptions.
#include <gtest/gtest.h>

#include <algorithm>
#include <bit>
#include <filesystem>
#include <random>

#include "tests/io/formats/reading.hpp"

namespace chirpd::io {
namespace {

using Codes = std::vector<unsigned>;
using Gaps = std::map<std::size_t, std::int64_t>;
using Keys = std::map<std::string, std::string>;
using testing::IsSubstring;

class SkyFiles : public testing::Test {
 protected:
  Codes codes(std::size_t count, unsigned bits) {
    Codes made(count);
    for (unsigned& code : made) code = static_cast<unsigned>(random_() % (1ULL << bits));
    return made;
  }

  unsigned one_of(std::initializer_list<unsigned> values) {
    return std::data(values)[random_() % values.size()];
  }

  static std::string packed(const Codes& values, unsigned bits, bool high_first = false) {
    std::string bytes(values.size() * bits / 8, '\0');
    for (std::size_t i = 0; i < values.size() * bits; ++i) {
      const std::size_t at = high_first ? i ^ (8 - bits) : i;
      bytes[at / 8] =
          static_cast<char>(bytes[at / 8] | (values[i / bits] >> i % bits & 1U) << at % 8);
    }
    return bytes;
  }

  /// What a code becomes. `levels` are for fewer than 8 bits.
  static std::string unpacked(unsigned code, unsigned bits, const std::vector<int>& levels) {
    return bits < 8 ? test::number(static_cast<unsigned>(levels[code]), 1)
                    : test::number(code, static_cast<int>(bits / 8));
  }

  static std::vector<int> offset_binary(unsigned bits) {
    if (bits < 4) return bits == 1 ? std::vector{-32, 32} : std::vector{-40, -12, 12, 40};
    std::vector<int> levels(16);
    for (int code = 0; code < 16; ++code) levels[code] = 8 * (code - 8);
    return levels;
  }

  static std::vector<int> signed_nibbles() {
    std::vector<int> levels = offset_binary(4);
    std::rotate(levels.begin(), levels.begin() + 8, levels.end());
    return levels;
  }

  static std::string filterbank(const std::map<std::string, unsigned>& whole, double step_mhz) {
    const auto word = [](const std::string& text) { return test::number(text.size(), 4) + text; };
    std::string header = word("HEADER_START") + word("source_name") + word("B0329+54");
    for (const auto& [key, value] : whole) header += word(key) + test::number(value, 4);
    for (const auto& [key, value] : std::map<std::string, double>{
             {"fch1", 1400}, {"foff", step_mhz}, {"tsamp", 0.25}, {"tstart", 60000.5}}) {
      header += word(key) + test::number(std::bit_cast<std::uint64_t>(value), 8);
    }
    return header + word("HEADER_END");
  }

  static std::string cards(Keys keys) {
    keys.merge(Keys{{"NBITS", "8"},
                    {"NPOL", "4"},
                    {"OBSNCHAN", "1"},
                    {"TBIN", "1E-06"},
                    {"OBSBW", "1.0 / MHz"},
                    {"OBSFREQ", "'1400.0  '"},
                    {"STT_IMJD", "60000"},
                    {"STT_SMJD", "3600"},
                    {"PKTSIZE", "8"}});
    std::string text;
    const auto add = [&](std::string card) { text += card.append(80 - card.size(), ' '); };
    for (const auto& [key, value] : keys)
      add((key + "       ").substr(0, 8).append("= ").append(value));
    add("END");
    if (keys.contains("DIRECTIO")) text.append(-text.size() % 512, '\0');
    return text;
  }

  static std::string dada(Keys keys) {
    keys.merge(Keys{{"HDR_SIZE", "512"},
                    {"NBIT", "8"},
                    {"TSAMP", "0.5"},
                    {"FREQ", "1400"},
                    {"BW", "8"},
                    {"UTC_START", "2026-03-01-12:00:00"}});
    std::string text = "# by hand\r\n";
    for (const auto& [key, value] : keys)
      text.append(key).append("\t ").append(value) += " # a remark\r\n";
    return text.append(512 - text.size(), '\0');
  }

  struct Frames {
    unsigned bits = 8;
    unsigned log2_channels = 0;
    bool complex = false;
    bool legacy = false;

    /// Four frames make a second, which count from 2024.
    [[nodiscard]] std::string at(unsigned place, unsigned thread, const std::string& samples,
                                 bool invalid = false) const {
      const std::string rest(legacy ? 0 : 16, '\0');
      return test::number((invalid ? 1U << 31 : 0) | (legacy ? 1U << 30 : 0) | (60 + place / 4),
                          4) +
             test::number(48U << 24 | place % 4, 4) +
             test::number(log2_channels << 24 | (16 + rest.size() + samples.size()) / 8, 4) +
             test::number((complex ? 1U << 31 : 0) | (bits - 1) << 26 | thread << 16, 4) + rest +
             samples;
    }
  };

  test::Contents read(const std::string& bytes, const ReadOptions& options = {}) {
    return test::read_all(folder_.write("a.vdif", bytes), 61, options);
  }

  std::string refusal(const std::string& bytes, const ReadOptions& options = {}) {
    try {
      return read(bytes, options).warnings + " accepted";
    } catch (const RecordingError& error) {
      return error.what();
    }
  }

  static std::string start_of(const test::Contents& got) {
    return to_string(got.info.captures[0].time.value());
  }

  test::FreshFolder folder_;
  std::mt19937 random_{1};
};

TEST_F(SkyFiles, FilterbankSpectraRiseInFrequencyAtEveryDepth) {
  for (const unsigned bits : {1U, 2U, 4U, 8U, 16U, 32U}) {
    for (const double step_mhz : {0.5, -0.5}) {
      const Codes stored = codes(std::size_t{5} * 24, bits);
      const auto got =
          read(filterbank({{"nbits", bits}, {"nchans", 24}}, step_mhz) + packed(stored, bits));
      std::string wanted;
      for (std::size_t i = 0; i < stored.size(); ++i) {
        wanted += test::number(stored[step_mhz > 0 ? i : i / 24 * 24 + 23 - i % 24],
                               static_cast<int>(bits + 7) / 8);
      }
      EXPECT_EQ(got.bytes, wanted) << bits << " " << step_mhz;
      EXPECT_EQ(got.info.channel_hz, 0.5e6);
      EXPECT_EQ(got.info.sample_rate_hz, 4);
      EXPECT_EQ(got.info.captures[0].center_freq_hz, 1e6 * (1400 + 11.5 * step_mhz));
      EXPECT_EQ(start_of(got), "2023-02-25T12:00:00.000000000Z");
    }
  }
}

TEST_F(SkyFiles, AFilterbanksProductsGiveTotalPower) {
  const auto floats = [](std::initializer_list<float> values) {
    std::string bytes;
    for (const float value : values) bytes += test::number(std::bit_cast<std::uint32_t>(value), 4);
    return bytes;
  };
  const std::string four = filterbank({{"nbits", 32}, {"nchans", 2}, {"nifs", 4}}, 1);
  EXPECT_EQ(read(four + floats({5, 6, 7, 8, -1, 1, 2, -2})).bytes, floats({12, 14}));
  EXPECT_EQ(read(four + floats({5, 6, 1, -1, -1, 1, 2, -2})).bytes, floats({5, 6}));
  EXPECT_EQ(
      read(filterbank({{"nbits", 8}, {"nchans", 2}, {"nifs", 2}}, -1) + "\xff\x01\xff\x02").bytes,
      floats({3, 510}));
}

TEST_F(SkyFiles, GuppiGivesACoarseChannelOfEveryAntennaWithNoSampleTwice) {
  for (int round = 0; round < 40; ++round) {
    const unsigned bits = one_of({2, 4, 8, 16});
    const std::size_t antennas = one_of({1, 3});
    const std::size_t run = one_of({2, 4});
    const std::size_t overlap = one_of({0, 2});
    const std::size_t channel = one_of({0, 1, 2});
    const std::size_t hop = 8 - overlap;
    const bool time_first = antennas == 1 && round % 2 == 0;
    const Codes sky = codes(antennas * 3 * 32 * run, bits);  // [antenna][channel][time][value]
    std::string file;
    for (std::size_t block = 0; block < 3; ++block) {
      Codes stored;
      for (std::size_t i = 0; i < antennas * 3 * 8; ++i) {
        const std::size_t time = block * hop + (time_first ? i / 3 : i % 8);
        const unsigned* values = &sky[((time_first ? i % 3 : i / 8) * 32 + time) * run];
        stored.insert(stored.end(), values, values + run);
      }
      const std::string bytes = packed(stored, bits, bits == 4);
      Keys keys{{"BLOCSIZE", std::to_string(bytes.size())},
                {"NBITS", std::to_string(bits)},
                {"NPOL", run == 2 ? "1" : "4"},
                {"NANTS", std::to_string(antennas)},
                {"OBSNCHAN", std::to_string(3 * antennas)},
                {"OVERLAP", std::to_string(overlap)},
                {"PKTFMT", time_first ? "'SIMPLE  '" : "'1SFA'"},
                {"OBSBW", "-3"},
                {"PIPERBLK", "5"},
                {"PKTIDX", std::to_string(10 + 5 * block)}};
      if (round % 3 == 0) keys["DIRECTIO"] = "1";
      file += cards(keys) + bytes + std::string(round % 6 == 0 ? -bytes.size() % 512 : 0, '\0');
    }
    std::string wanted;
    for (std::size_t time = 0; time < 2 * hop + 8; ++time) {
      for (std::size_t i = 0; i < antennas * run; ++i) {
        wanted += unpacked(sky[((i / run * 3 + channel) * 32 + time) * run + i % run], bits,
                           bits == 2 ? std::vector{40, 12, -12, -40} : signed_nibbles());
      }
    }
    const auto got = read(file, {channel});
    ASSERT_EQ(got.bytes, wanted) << round;
    EXPECT_EQ(got.warnings, "");
    EXPECT_EQ(got.info.coarse_channels, 3U);
    EXPECT_EQ(got.info.lower_sideband, true);
    EXPECT_NEAR(got.info.captures[0].center_freq_hz.value(),
                1401e6 - 1e6 * static_cast<double>(channel), 1e-3);
    EXPECT_EQ(start_of(got),
              overlap == 0 ? "2023-02-25T01:00:00.000016000Z" : "2023-02-25T01:00:00.000012000Z");
  }
}

TEST_F(SkyFiles, AMissingGuppiBlockIsAGapWhateverPktidxCounts) {
  const auto blocks = [&](std::initializer_list<int> indices) {
    std::string file;
    for (const int index : indices) {
      file += cards({{"BLOCSIZE", "64"}, {"PKTIDX", std::to_string(index)}}) + std::string(64, 'x');
    }
    return file;
  };
  // A block has 8 packets, or 16 samples.
  EXPECT_EQ(read(blocks({0, 8, 32})).missing, (Gaps{{128, 32}}));
  EXPECT_EQ(test::read_piped(blocks({0, 24, 32})).missing, (Gaps{{64, 32}}));
  EXPECT_EQ(read(blocks({0, 0, 0})).bytes.size(), 192U);
  const auto in_samples = read(blocks({160, 176, 208}));
  EXPECT_EQ(in_samples.missing, (Gaps{{128, 16}}));
  EXPECT_EQ(start_of(in_samples), "2023-02-25T01:00:00.000160000Z");
  EXPECT_PRED_FORMAT2(IsSubstring, "PKTIDX", refusal(blocks({0, 8, 0})));
}

TEST_F(SkyFiles, DadaGivesACoarseChannelInEitherOrderFromItsOffset) {
  for (int round = 0; round < 40; ++round) {
    const unsigned bits = one_of({1, 2, 4, 8, 16, 32});
    const std::size_t parts = one_of({1, 2});
    const std::size_t channel = one_of({0, 3});
    const bool last = round % 2 == 0;
    const Codes stored = codes(parts * 5 * 8, bits);
    const auto got = read(dada({{"NBIT", std::to_string(bits)},
                                {"NDIM", std::to_string(parts)},
                                {"NPOL", "2"},
                                {"NCHAN", "4"},
                                {"ORDER", last ? "TFP" : "TPF"},
                                {"BW", "-8"},
                                {"OBS_OFFSET", std::to_string(100 * parts * bits)}}) +
                              packed(stored, bits),
                          {channel});
    std::string wanted;
    for (std::size_t i = 0; i < 10 * parts; ++i) {
      const std::size_t side = i / parts % 2;
      const std::size_t signal = last ? 2 * channel + side : 4 * side + channel;
      wanted += unpacked(stored[(i / parts / 2 * 8 + signal) * parts + i % parts], bits,
                         bits == 4 ? signed_nibbles() : offset_binary(bits));
    }
    ASSERT_EQ(got.bytes, wanted) << round;
    EXPECT_EQ(got.info.lower_sideband, true);
    EXPECT_EQ(got.info.captures[0].center_freq_hz,
              (parts == 1 ? 1404e6 : 1403e6) - 2e6 * static_cast<double>(channel));
    EXPECT_EQ(start_of(got), "2026-03-01T12:00:00.000050000Z");
  }
}

TEST_F(SkyFiles, JoinedDadaFilesLoseTheirHeadersAndAMissingOneIsAGap) {
  const auto part = [](int offset, const std::string& samples, const char* freq = "1400") {
    return dada({{"FILE_SIZE", "4"}, {"OBS_OFFSET", std::to_string(offset)}, {"FREQ", freq}}) +
           samples;
  };
  const std::string joined = part(8, "abcd") + part(12, "efgh") + part(24, "ijklmn");
  for (const auto& got : {read(joined), test::read_piped(joined)}) {
    EXPECT_EQ(got.bytes, "abcdefghijklmn");
    EXPECT_EQ(got.missing, (Gaps{{8, 8}}));
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "OBS_OFFSET", refusal(part(8, "abcd") + part(8, "efgh")));
  EXPECT_PRED_FORMAT2(IsSubstring, "FREQ", refusal(part(0, "abcd") + part(4, "efgh", "1500")));
}

TEST_F(SkyFiles, VdifPairsTwoThreadsInWhateverOrderTheirFramesCome) {
  for (int round = 0; round < 40; ++round) {
    const Frames frames{one_of({1, 2, 4, 8, 16}), one_of({0, 2}), round % 2 == 0, round % 3 == 0};
    const std::size_t parts = frames.complex ? 2 : 1;
    const std::size_t instant = parts << frames.log2_channels;
    const std::size_t channel = frames.log2_channels;
    std::vector<std::string> pieces;
    std::string wanted;
    for (unsigned place = 2; place < 10; ++place) {
      const std::array both{codes(64 * instant, frames.bits), codes(64 * instant, frames.bits)};
      pieces.push_back(frames.at(place, 3, packed(both[0], frames.bits)));
      pieces.push_back(frames.at(place, 7, packed(both[1], frames.bits)));
      for (std::size_t i = 0; i < 128 * parts; ++i) {
        wanted +=
            unpacked(both.at(i / parts % 2)[i / parts / 2 * instant + channel * parts + i % parts],
                     frames.bits, offset_binary(frames.bits));
      }
    }
    const bool shuffled = round % 4 < 2;  // In order, the frames can be counted for the rate.
    if (shuffled) std::ranges::shuffle(pieces, random_);
    std::string file;
    for (const std::string& piece : pieces) file += piece;
    const auto got = read(file, {channel, shuffled ? std::optional(256.0) : std::nullopt});
    ASSERT_EQ(got.bytes, wanted) << round;
    EXPECT_EQ(got.warnings, "");
    EXPECT_EQ(got.info.sample_rate_hz.value_or(256), 256);
    EXPECT_EQ(start_of(got), "2024-01-01T00:01:00.500000000Z");
  }
}

TEST_F(SkyFiles, InvalidMissingAndDamagedVdifFramesAreGapsOfTheirLength) {
  const Frames frames;
  std::string file = frames.at(0, 0, "........", true);
  for (const unsigned place : {1U, 2U, 3U, 6U, 7U, 8U}) {
    file += frames.at(place, 0, "aaaaaaaa", place == 2);
    file += place == 7 ? std::string(40, '\x11') : frames.at(place, 1, "bbbbbbbb");
  }
  const auto got = read(file);
  EXPECT_EQ(got.bytes.size(), 4U * 16);
  EXPECT_EQ(got.missing, (Gaps{{16, 8}, {32, 24}, {48, 32}}));
  EXPECT_EQ(start_of(got), "2024-01-01T00:01:00.250000000Z");
  for (const char* phrase : {"invalid", "damaged", "another thread"}) {
    EXPECT_PRED_FORMAT2(IsSubstring, phrase, got.warnings);
  }
  EXPECT_PRED_FORMAT2(IsSubstring, "too low", read(file, {0, 16}).warnings);
}

TEST_F(SkyFiles, VdifSignalsWithOneTuningAreOneCoarseChannel) {
  std::string file;
  for (unsigned place = 0; place < 8; ++place) file += Frames{8, 2}.at(place, 0, "abcdabcd");
  EXPECT_EQ(read(file).info.coarse_channels, 4U);
  EXPECT_EQ(test::read_piped(file).info.kind, "VDIF");
  const auto got = read(file, {1, {}, {{1e9}, {1e9, true}, {2e9}, {1e9, true}}});
  EXPECT_EQ(got.info.coarse_channels, 3U);
  EXPECT_EQ(got.info.lower_sideband, true);
  EXPECT_EQ(got.bytes.substr(0, 4), "bdbd");
  EXPECT_PRED_FORMAT2(IsSubstring, "names 1", refusal(file, {0, {}, {{1e9}}}));
  EXPECT_PRED_FORMAT2(IsSubstring, "no coarse channel 4", refusal(file, {4}));
  EXPECT_PRED_FORMAT2(IsSubstring, "sample-rate", refusal(file, {0, 7}));
}

TEST_F(SkyFiles, ARefusalNamesItsCause) {
  const std::vector<std::pair<std::string, const char*>> cases{
      {filterbank({{"nbits", 8}}, 1), "no nchans"},
      {filterbank({{"nbits", 8}, {"nchans", 1U << 29}}, 1), "268435456"},
      {filterbank({{"nbits", 2}, {"nchans", 3}}, 1), "whole bytes"},
      {filterbank({{"nbits", 8}, {"nchans", 1}, {"data_type", 2}}, 1), "time series"},
      {filterbank({{"nbits", 8}, {"nchans", 4}, {"novel", 2}}, 1), "novel"},
      {filterbank({{"nbits", 8}, {"nchans", 4}}, 0), "foff"},
      {cards({{"BLOCSIZE", "30"}}), "does not fit"},
      {cards({{"BLOCSIZE", "32"}, {"TBIN", "soon"}}), "TBIN"},
      {cards({{"BLOCSIZE", "4"}}) + "1234" + cards({{"BLOCSIZE", "8"}}), "another layout"},
      {dada({{"ORDER", "FTP"}, {"NCHAN", "2"}}), "ORDER"},
      {dada({{"INSTRUMENT", "CASPSR"}}), "CASPSR"},
      {dada({{"STATE", "Intensity"}}), "only voltages"},
      {Frames{3}.at(0, 0, "12345678"), "3 bits"},
      {Frames{}.at(0, 0, "12345678", true), "no valid"}};
  for (const auto& [bytes, phrase] : cases)
    EXPECT_PRED_FORMAT2(IsSubstring, phrase, refusal(bytes));
}

TEST_F(SkyFiles, ADamagedFileGivesWholeSamplesOrIsRefused) {
  int accepted = 0;
  for (const auto& seed :
       std::filesystem::directory_iterator(CHIRPD_SOURCE_DIR "/tests/fuzz/seeds/sky")) {
    const std::string sound = test::read_file(seed.path());
    for (int round = 0; round < 100; ++round) {
      std::string bytes = sound.substr(0, sound.size() - (round % 4 == 0 ? random_() % 20 : 0));
      bytes[random_() % bytes.size()] =
          static_cast<char>(round % 2 == 0 ? random_() : '0' + random_() % 10);
      try {
        const auto got = read(bytes);
        const std::size_t sample_bytes =
            got.info.format.value().bytes() * got.info.channels.value();
        EXPECT_EQ(got.bytes.size() % sample_bytes, 0U) << seed;
        EXPECT_LE(got.bytes.size(), 16 * bytes.size()) << seed;
        ++accepted;
      } catch (const RecordingError& error) {
        EXPECT_PRED_FORMAT2(IsSubstring, "a.vdif: ", error.what());
      }
    }
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace chirpd::io
