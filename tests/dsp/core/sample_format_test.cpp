#include "dsp/core/sample_format.hpp"

#include <gtest/gtest.h>

#include <random>

namespace chirpd::dsp {
namespace {

std::string canonical(std::string_view name) {
  const auto format = parse_sample_format(name);
  return format ? to_string(*format) : "refused";
}

TEST(SampleFormat, EverySigmfTypeSurvivesARoundTrip) {
  for (const std::string domain : {"c", "r"}) {
    for (const char* type : {"f32", "f64", "i32", "i16", "u32", "u16"}) {
      for (const char* order : {"_le", "_be"}) {
        EXPECT_EQ(canonical(domain + type + order), domain + type + order);
      }
    }
    for (const char* type : {"i8", "u8"}) EXPECT_EQ(canonical(domain + type), domain + type);
  }
}

TEST(SampleFormat, OtherSpellingsMeanTheSigmfType) {
  EXPECT_EQ(canonical("FC32"), "cf32_le");
  EXPECT_EQ(canonical("sc16"), "ci16_le");
  EXPECT_EQ(canonical("cs16"), "ci16_le");
  EXPECT_EQ(canonical("cs8"), "ci8");
  EXPECT_EQ(canonical("cu8_le"), "cu8");
}

TEST(SampleFormat, NearMissesAreRefused) {
  for (const char* name : {"", "c", "_le", "cf33", "cf16", "ci64", "f32", "cf32_", "cf32_le_le"}) {
    EXPECT_EQ(canonical(name), "refused") << name;
  }
}

TEST(SampleFormat, WhateverIsAcceptedHasAStableName) {
  const std::vector<std::string> parts{"c", "r", "f", "i", "u", "s", "8", "16", "32", "_le", "_be"};
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 50000; ++trial) {
    std::string name;
    for (auto count = random() % 6; count > 0; --count) name += parts[random() % parts.size()];
    if (const auto format = parse_sample_format(name)) {
      ++accepted;
      EXPECT_EQ(parse_sample_format(to_string(*format)), format) << name;
    }
  }
  EXPECT_GT(accepted, 50);
}

}  // namespace
}  // namespace chirpd::dsp
