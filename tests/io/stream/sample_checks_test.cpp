#include "io/stream/sample_checks.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <functional>
#include <random>

#include "io/stream/source_watch.hpp"
#include "tests/io/recorded_stream.hpp"

namespace chirpd::io {
namespace {

using testing::HasSubstr;

dsp::SampleFormat format(const std::string& name) { return *dsp::parse_sample_format(name); }

/// 16 KiB of Gaussian noise, limited at full scale.
std::vector<std::byte> noise(const std::string& name, double rms, double full_scale = 1) {
  std::mt19937 random(1);
  std::normal_distribution<double> normal(0, rms);
  std::vector<std::byte> bytes;
  const auto add = [&bytes](auto value) {
    for (const std::byte byte : std::as_bytes(std::span(&value, 1))) bytes.push_back(byte);
  };
  while (bytes.size() < 16 << 10) {
    const double x = std::clamp(normal(random), -1.0, 1 - 1e-9) * full_scale;
    if (name == "cf32") add(static_cast<float>(x));
    if (name == "cf64") add(x);
    if (name == "ci32") add(static_cast<std::int32_t>(std::floor(x * 0x1p31)));
    if (name == "ci16") add(static_cast<std::int16_t>(std::floor(x * 32768)));
    if (name == "cu16") add(static_cast<std::uint16_t>(x * 32768 + 32768));
    if (name == "ci8") add(static_cast<std::int8_t>(std::floor(x * 128)));
    if (name == "cu8") add(static_cast<std::uint8_t>(x * 128 + 128));
  }
  return bytes;
}

std::string advice(std::span<const std::byte> bytes, dsp::SampleFormat as, bool radar = false) {
  const std::optional<Diagnosis> found = diagnose(bytes, as, radar);
  return found ? found->advice : "";
}

TEST(SampleChecks, EachCommonFormatIsKnownWhenReadAsAnother) {
  for (const char* actual : {"cf32", "ci16", "ci8", "cu8"}) {
    for (const double rms : {0.01, 0.05, 0.2}) {
      const std::vector<std::byte> bytes = noise(actual, rms);
      for (const std::string presumed : {"cf32", "ci16", "ci8", "cu8"}) {
        if (presumed == actual) continue;
        EXPECT_EQ(likelier_format(bytes, format(presumed)), format(actual))
            << actual << " as " << presumed << " at " << rms;
      }
    }
  }
  EXPECT_EQ(likelier_format(noise("ci16", 0.0005), format("ci8")), format("ci16"));
  EXPECT_THAT(advice(pattern(4096), format("cf32")), HasSubstr("do not look like"));
}

TEST(SampleChecks, RightSamplesDrawNoComplaintAtAnyLevel) {
  for (const char* name : {"cf32", "cf64", "ci32", "ci16", "cu16", "ci8", "cu8"}) {
    for (const double rms : {1e-15, 1e-4, 0.001, 0.004, 0.02, 0.1, 0.35}) {
      EXPECT_EQ(advice(noise(name, rms), format(name)), "") << name << " at " << rms;
    }
  }
  EXPECT_EQ(advice(noise("cf32", 0.2, 3e4), format("cf32")), "");
  for (const char* name : {"cf32", "ci16", "ci8"}) {
    EXPECT_EQ(advice(std::vector<std::byte>(4096), format(name)), "");
  }
}

TEST(SampleChecks, ClippingIsTheGaussianTailAndIsNotTakenForAnotherFormat) {
  const double tail = std::erfc(1 / std::sqrt(2.0));
  for (const char* name : {"cf32", "ci32", "ci16", "ci8", "cu8"}) {
    EXPECT_NEAR(clipped_share(noise(name, 1), format(name)), tail, 0.03) << name;
    for (const double rms : {1, 30}) {
      EXPECT_THAT(advice(noise(name, rms), format(name)), HasSubstr("clipping")) << name;
    }
  }
  EXPECT_NEAR(clipped_share(noise("ci16", 1, 1.0 / 16), format("ci16")), tail, 0.03);
}

TEST(SampleChecks, NamesSamplesThatAreRealInEachOrderOfLanes) {
  using Rule = std::int16_t (*)(std::int16_t);
  for (const Rule q_of : {+[](std::int16_t i) { return i; },
                          +[](std::int16_t i) { return static_cast<std::int16_t>(3 - i); },
                          +[](std::int16_t /*i*/) { return std::int16_t{7}; }}) {
    for (const std::size_t lanes : {1, 2, 4}) {
      const std::vector<std::byte> bytes = noise("ci16", 0.05);
      std::vector<std::int16_t> values(bytes.size() / 2);
      std::memcpy(values.data(), bytes.data(), bytes.size());
      for (std::size_t i = 0; i < values.size(); ++i) {
        if (i / lanes % 2 == 1) values[i] = q_of(values[i - lanes]);
      }
      EXPECT_THAT(advice(std::as_bytes(std::span(values)), kCi16, lanes > 1), HasSubstr("I and Q"));
    }
  }
  EXPECT_EQ(advice(noise("ci16", 0.05), kCi16, true), "");
  EXPECT_EQ(advice(noise("ci8", 0.002), format("ci8")), "");
}

/// The seconds that are found lost in ten minutes of messages of 10 ms.
double lost_s(const std::function<double(double)>& arrival_s) {
  LossMeter meter;
  std::mt19937 random(1);
  std::exponential_distribution<double> delay_s(50);
  double latest_s = 0;
  double sum_s = 0;
  for (int i = 1; i <= 60'000; ++i) {
    latest_s = std::max(latest_s, arrival_s(i * 0.01) + delay_s(random));
    sum_s += meter.add(latest_s, i * 0.01);
  }
  return sum_s;
}

TEST(LossMeter, AddsUpWhatIsDroppedAndNotWhatIsLate) {
  EXPECT_NEAR(lost_s([](double t) { return t + (t > 20 ? 0.1 : 0) + (t > 300 ? 2 : 0); }), 2.1,
              0.03);
  EXPECT_NEAR(lost_s([](double t) { return t + 0.055 * std::floor(t / 30); }), 19 * 0.055, 0.2);
  EXPECT_NEAR(lost_s([](double t) { return t * 1.1; }), 60, 2);
  for (const double drift : {-3e-4, 0.0, 3e-4}) {
    EXPECT_EQ(lost_s([=](double t) { return t * (1 + drift); }), 0);
  }
  EXPECT_EQ(lost_s([](double t) { return t < 20 ? t : std::max(t, 23 + (t - 20) * 0.9); }), 0);
  EXPECT_EQ(lost_s([](double t) { return std::ceil(t / 0.7) * 0.7; }), 0);
}

/// The first complaint about two minutes of signal in messages of 10 ms, which arrive in order.
std::optional<double> measure(const std::function<double(double)>& arrival_s) {
  RateMeter meter;
  double latest_s = 0;
  for (int i = 1; i <= 12'000; ++i) {
    latest_s = std::max(latest_s, arrival_s(i * 0.01));
    if (const std::optional<double> ratio = meter.add(latest_s, i * 0.01)) return ratio;
  }
  return std::nullopt;
}

TEST(RateMeter, MeasuresARateThatIsMoreThanTwoPercentOff) {
  std::mt19937 random(1);
  std::uniform_real_distribution<double> jitter_s(0, 0.005);
  const auto at = [&](double ratio) {
    return measure([&](double t) { return t / ratio + jitter_s(random); });
  };
  for (const double ratio : {0.1, 0.5, 0.975, 1.025, 2.0}) {
    EXPECT_NEAR(at(ratio).value_or(1), ratio, 0.002);
  }
  for (const double ratio : {0.985, 1.0, 1.015}) EXPECT_EQ(at(ratio), std::nullopt);
}

TEST(RateMeter, BurstsPausesAndBacklogsAreNoWrongRate) {
  for (const double burst_s : {0.1, 0.7, 1.9, 2.0, 3.0, 4.5, 10.0}) {
    EXPECT_EQ(measure([=](double t) {
                const double sent_s = std::ceil(t / burst_s) * burst_s;
                return sent_s - (sent_s - t) / 100;
              }),
              std::nullopt)
        << burst_s;
  }
  EXPECT_EQ(measure([](double t) { return t < 20 ? t : t + 3; }), std::nullopt);
  EXPECT_EQ(measure([](double t) { return t < 20 ? t : std::max(t, 23 + (t - 20) * 0.9); }),
            std::nullopt);
}

/// The log after 30 s in which messages of 100 samples come ten times a second.
std::string watch(const Start& start, bool held_back, std::int64_t missing = 0) {
  RecordedStream out;
  std::string log;
  SourceWatch watch(out, [&log](std::string_view line) { log.append(line).append("\n"); });
  watch.mark(start);
  const std::vector<std::byte> bytes = noise("ci16", 0.05);
  for (int i = 0; i < 300; ++i) {
    if (missing > 0) watch.mark(Gap{Gap::Cause::sender, 0, missing});
    watch.samples(std::span(bytes).subspan(i % 40 * 400, 400));
    watch.arrived(SourceWatch::Clock::time_point(std::chrono::milliseconds(100 * i)), held_back);
  }
  EXPECT_EQ(out.bytes.size(), 300 * 400);
  return log;
}

TEST(SourceWatch, NamesAMistakeOnceAndAllowsForRadarsGapsAndBeingHeldBack) {
  const Start fast{.layout = {kCi16, 2000}, .anchor = {}};
  EXPECT_THAT(watch(fast, false), testing::MatchesRegex("[^\n]* 1000 a second, 50.0% [^\n]*\n"));
  EXPECT_EQ(watch(fast, true), "");
  EXPECT_EQ(watch(fast, false, 100), "");
  Start radar = fast;
  radar.cadence = {10, 10, 0.005, 0.1};
  EXPECT_EQ(watch(radar, false), "");
  radar.cadence->frame_period_s = 0.05;
  EXPECT_THAT(watch(radar, false), HasSubstr("check frame-period"));
  EXPECT_THAT(watch({.layout = {kCu8, 2000}, .anchor = {}}, false),
              testing::MatchesRegex("the samples look like ci16_le[^\n]*\n"));
}

}  // namespace
}  // namespace chirpd::io
