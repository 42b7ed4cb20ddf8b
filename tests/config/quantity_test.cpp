#include "config/quantity.hpp"

#include <gtest/gtest.h>

#include <cmath>
#include <random>
#include <tuple>
#include <vector>

namespace chirpd::config {
namespace {

TEST(Quantity, TakesExponentsPrefixesAndItsOwnUnitExactly) {
  const std::vector<std::tuple<const char*, Unit, double>> cases{
      {"2.4M", Unit::sample_rate, 2400000},
      {"2.4e6", Unit::sample_rate, 2400000},
      {" 2.4 MHz ", Unit::sample_rate, 2400000},
      {"2.4\u00a0MHZ", Unit::sample_rate, 2400000},
      {"2.4 MS/s", Unit::sample_rate, 2400000},
      {"250Ksps", Unit::sample_rate, 250000},
      {"433.92M", Unit::hertz, 433920000},
      {"1.001k", Unit::hertz, 1001},
      {"1.42ghz", Unit::hertz, 1420000000},
      {"+.5E+1k", Unit::hertz, 5000},
      {"\u22125.", Unit::hertz, -5},
      {"20 mHz", Unit::hertz, 0.02},
      {"-2MHz/s", Unit::chirp_rate, -2e6},
      {"60 MHz/us", Unit::chirp_rate, 6e13},
      {"50m", Unit::chirp_rate, 0.05},
      {"184us", Unit::seconds, 184e-6},
      {"184 \u00b5s", Unit::seconds, 184e-6},
      {"5ms", Unit::seconds, 0.005},
      {"2min", Unit::seconds, 120},
      {"40/s", Unit::per_second, 40},
      {"10k / s", Unit::per_second, 10000},
      {"1/h", Unit::per_second, 1.0 / 3600},
      {"2/DAY", Unit::per_second, 2.0 / 86400},
      {"64MiB", Unit::bytes, 67108864},
      {"64mib", Unit::bytes, 67108864},
      {"64mb", Unit::bytes, 64000000},
      {"4Ki", Unit::count, 4096},
      {"4k", Unit::count, 4000},
      {"75%", Unit::ratio, 0.75},
      {"14 dB", Unit::decibels, 14},
  };
  for (const auto& [text, unit, value] : cases)
    EXPECT_EQ(parse_quantity(text, unit), value) << text;
}

TEST(Quantity, RefusesWhatIsNotOneFiniteNumber) {
  for (const char* text : {"", "nan", "inf", "-", ".", "M", "1e", "0x10", "2,4M", "1 000", "1.2.3",
                           "--1", "1e999", "1e99999999999999", "5 s", "5 MM", "1Mi"}) {
    EXPECT_THROW(static_cast<void>(parse_quantity(text, Unit::hertz)), BadValue) << text;
  }
}

TEST(Quantity, RefusesAnMThatCouldMeanTwoThings) {
  const std::vector<std::pair<const char*, Unit>> cases{
      {"2.4m", Unit::sample_rate},  {"2.4msps", Unit::sample_rate}, {"433mhz", Unit::hertz},
      {"2mhz/s", Unit::chirp_rate}, {"5m", Unit::seconds},          {"5MS", Unit::seconds}};
  for (const auto& [text, unit] : cases) {
    EXPECT_THROW(static_cast<void>(parse_quantity(text, unit)), BadValue) << text;
  }
}

TEST(Quantity, IsWrittenWithAFittingPrefix) {
  EXPECT_EQ(format_quantity(2.4e6, Unit::sample_rate), "2.4 MS/s");
  EXPECT_EQ(format_quantity(-1000, Unit::hertz), "-1 kHz");
  EXPECT_EQ(format_quantity(0, Unit::hertz), "0 Hz");
  EXPECT_EQ(format_quantity(184e-6, Unit::seconds), "184 us");
  EXPECT_EQ(format_quantity(7200, Unit::seconds), "7200 s");
  EXPECT_EQ(format_quantity(1.0 / 3600, Unit::per_second), "1/h");
  EXPECT_EQ(format_quantity(67108864, Unit::bytes), "64 MiB");
}

TEST(Quantity, ReadsBackWhatItWrites) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> exponent(-15, 20);
  for (const Unit unit : {Unit::ratio, Unit::hertz, Unit::sample_rate, Unit::chirp_rate,
                          Unit::seconds, Unit::per_second, Unit::bytes, Unit::decibels}) {
    for (int i = 0; i < 200; ++i) {
      const double value = std::pow(10, exponent(random)) * (i % 2 == 0 ? 1 : -1);
      const std::string text = format_quantity(value, unit);
      EXPECT_NEAR(parse_quantity(text, unit) / value, 1, 1e-8) << text;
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
      EXPECT_TRUE(std::isfinite(parse_quantity(text, static_cast<Unit>(i % 9)))) << text;
      ++accepted;
    } catch (const BadValue& problem) {
      EXPECT_STRNE(problem.what(), "");
    }
  }
  EXPECT_GT(accepted, 100);
}

}  // namespace
}  // namespace chirpd::config
