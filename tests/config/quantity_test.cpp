#include "dsp/core/settings/quantity.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <tuple>
#include <vector>

namespace chirpd::config {
namespace {

TEST(Quantity, TakesExponentsPrefixesAndItsOwnUnitExactly) {
  const std::vector<std::tuple<const char*, dsp::Unit, double>> cases{
      {"2.4M", dsp::Unit::sample_rate, 2400000},
      {"2.4e6", dsp::Unit::sample_rate, 2400000},
      {" 2.4 MHz ", dsp::Unit::sample_rate, 2400000},
      {"2.4\u00a0MHZ", dsp::Unit::sample_rate, 2400000},
      {"2.4 MS/s", dsp::Unit::sample_rate, 2400000},
      {"250Ksps", dsp::Unit::sample_rate, 250000},
      {"433.92M", dsp::Unit::hertz, 433920000},
      {"1.001k", dsp::Unit::hertz, 1001},
      {"1.42ghz", dsp::Unit::hertz, 1420000000},
      {"+.5E+1k", dsp::Unit::hertz, 5000},
      {"\u22125.", dsp::Unit::hertz, -5},
      {"20 mHz", dsp::Unit::hertz, 0.02},
      {"-2MHz/s", dsp::Unit::chirp_rate, -2e6},
      {"60 MHz/us", dsp::Unit::chirp_rate, 6e13},
      {"50m", dsp::Unit::chirp_rate, 0.05},
      {"184us", dsp::Unit::seconds, 184e-6},
      {"184 \u00b5s", dsp::Unit::seconds, 184e-6},
      {"5ms", dsp::Unit::seconds, 0.005},
      {"2min", dsp::Unit::seconds, 120},
      {"40/s", dsp::Unit::per_second, 40},
      {"10k / s", dsp::Unit::per_second, 10000},
      {"1/h", dsp::Unit::per_second, 1.0 / 3600},
      {"2/DAY", dsp::Unit::per_second, 2.0 / 86400},
      {"64MiB", dsp::Unit::bytes, 67108864},
      {"64mib", dsp::Unit::bytes, 67108864},
      {"64mb", dsp::Unit::bytes, 64000000},
      {"4Ki", dsp::Unit::count, 4096},
      {"4k", dsp::Unit::count, 4000},
      {"75%", dsp::Unit::ratio, 0.75},
      {"14 dB", dsp::Unit::decibels, 14},
  };
  for (const auto& [text, unit, value] : cases)
    EXPECT_EQ(dsp::parse_quantity(text, unit), value) << text;
}

TEST(Quantity, RefusesWhatIsNotOneFiniteNumber) {
  for (const char* text : {"", "nan", "inf", "-", ".", "M", "1e", "0x10", "2,4M", "1 000", "1.2.3",
                           "--1", "1e999", "1e99999999999999", "5 s", "5 MM", "1Mi"}) {
    EXPECT_THROW(static_cast<void>(dsp::parse_quantity(text, dsp::Unit::hertz)), dsp::BadValue)
        << text;
  }
}

TEST(Quantity, RefusesAnMThatCouldMeanTwoThings) {
  const std::vector<std::pair<const char*, dsp::Unit>> cases{
      {"2.4m", dsp::Unit::sample_rate}, {"2.4msps", dsp::Unit::sample_rate},
      {"433mhz", dsp::Unit::hertz},     {"2mhz/s", dsp::Unit::chirp_rate},
      {"5m", dsp::Unit::seconds},       {"5MS", dsp::Unit::seconds}};
  for (const auto& [text, unit] : cases) {
    EXPECT_THROW(static_cast<void>(dsp::parse_quantity(text, unit)), dsp::BadValue) << text;
  }
}

TEST(Quantity, IsWrittenWithAFittingPrefix) {
  EXPECT_EQ(dsp::format_quantity(2.4e6, dsp::Unit::sample_rate), "2.4 MS/s");
  EXPECT_EQ(dsp::format_quantity(-1000, dsp::Unit::hertz), "-1 kHz");
  EXPECT_EQ(dsp::format_quantity(0, dsp::Unit::hertz), "0 Hz");
  EXPECT_EQ(dsp::format_quantity(184e-6, dsp::Unit::seconds), "184 us");
  EXPECT_EQ(dsp::format_quantity(7200, dsp::Unit::seconds), "7200 s");
  EXPECT_EQ(dsp::format_quantity(1.0 / 3600, dsp::Unit::per_second), "1/h");
  EXPECT_EQ(dsp::format_quantity(67108864, dsp::Unit::bytes), "64 MiB");
}

TEST(Quantity, ReadsBackWhatItWrites) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> exponent(-15, 20);
  for (const dsp::Unit unit :
       {dsp::Unit::ratio, dsp::Unit::hertz, dsp::Unit::sample_rate, dsp::Unit::chirp_rate,
        dsp::Unit::seconds, dsp::Unit::per_second, dsp::Unit::bytes, dsp::Unit::decibels}) {
    for (int i = 0; i < 200; ++i) {
      const double value = std::pow(10, exponent(random)) * (i % 2 == 0 ? 1 : -1);
      const std::string text = dsp::format_quantity(value, unit);
      EXPECT_NEAR(dsp::parse_quantity(text, unit) / value, 1, 1e-8) << text;
    }
  }
}

TEST(Quantity, AnyTextGivesAFiniteNumberOrARefusal) {
  constexpr std::string_view kLetters = "0123456789999..eE+-kMmiHzsB/% \xe2\x88\x92";
  std::mt19937 random(2);
  int accepted = 0;
  for (int i = 0; i < 5000; ++i) {
    std::string text(random() % 8, ' ');
    for (char& c : text) c = kLetters[random() % kLetters.size()];
    try {
      EXPECT_TRUE(std::isfinite(dsp::parse_quantity(text, static_cast<dsp::Unit>(i % 9)))) << text;
      ++accepted;
    } catch (const dsp::BadValue& problem) {
      EXPECT_STRNE(problem.what(), "");
    }
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace chirpd::config
