#include "io/recording/recording.hpp"

#include <gtest/gtest.h>

#include "tests/io/recording/reading.hpp"

namespace chirpd::io {
namespace {

using testing::IsSubstring;

TEST(Recording, ARawFileIsAllSamplesAndSaysNothingWhateverItsName) {
  const test::ScratchFolder folder;
  for (const std::string bytes : {"", "abc", "RIFF, but no more like WAV than that"}) {
    const test::Contents contents = test::read_all(folder.write("größe 433.92M.cu8", bytes), 5);
    EXPECT_EQ(contents.bytes, bytes);
    EXPECT_FALSE(contents.info.format);
    EXPECT_FALSE(contents.info.sample_rate_hz);
    EXPECT_EQ(test::read_piped(bytes).bytes, bytes);
  }
}

TEST(Recording, ProgressFollowsTheReading) {
  const test::ScratchFolder folder;
  const auto recording = open_recording(folder.write("a.bin", std::string(40, 'x')));
  EXPECT_EQ(recording->progress(), 0);
  std::array<std::byte, 10> buffer{};
  ASSERT_EQ(recording->read(buffer), 10U);
  EXPECT_EQ(recording->progress(), 0.25);
}

TEST(Recording, OtherContainersAreRefusedByName) {
  const test::ScratchFolder folder;
  const std::vector<std::array<const char*, 3>> cases{
      {"a.sigmf", "r/", "SigMF archive"},
      {"a.bin", "\x93NUMPY\x01", "NumPy"},
      {"a.cu8.GZ", "", "gzip"},
      {"a.bin", "\x1f\x8b\x08", "gzip"},
      {"a.wav", "RF64....WAVE", "RF64"},
      {"a.wav", "RIFX....WAVE", "big-endian"},
      {"a.WAV", "samples", "RIFF and WAVE"},
      {"a.bin", "fLaC", "FLAC"},
      {"a.bin", "\xfd\x37zXZ", "an xz file"},
  };
  for (const auto& [name, bytes, phrase] : cases) {
    const std::string refusal = test::refusal_of(folder.write(name, bytes));
    EXPECT_PRED_FORMAT2(IsSubstring, phrase, refusal);
    EXPECT_PRED_FORMAT2(IsSubstring, name, refusal);
  }
}

TEST(Recording, WhatCannotBeOpenedIsNamedWithTheCause) {
  const test::ScratchFolder folder;
  EXPECT_PRED_FORMAT2(IsSubstring, "a.bin: No such file", test::refusal_of(folder.path("a.bin")));
  EXPECT_PRED_FORMAT2(IsSubstring, "folder", test::refusal_of(folder.path("")));
}

}  // namespace
}  // namespace chirpd::io
