#include "dsp/stages/limiter.hpp"

#include <gtest/gtest.h>

namespace chirpd::dsp {
namespace {

Reporting two_a_second() {
  Reporting reporting;
  reporting.max_events_per_s = 2;
  return reporting;
}

Detection report(std::int64_t sample, double sigma) {
  Detection detection;
  detection.final = true;
  detection.sample = sample;
  detection.samples = 10;
  detection.sigma = sigma;
  return detection;
}

TEST(Limiter, TheHighestSigmaGoesFirstAndTheRestIsCounted) {
  Limiter limiter(two_a_second(), 1000);
  std::vector reports{report(0, 6), report(10, 9), report(20, 5), report(30, 8)};
  Findings out;
  limiter.admit(40, reports, out);
  limiter.flush(out);
  EXPECT_TRUE((out == Findings{report(10, 9), report(30, 8),
                               Overflow{Overflow::Cause::max_events, 0, 30, 2}}));
}

TEST(Limiter, SamplesRefillTheBucketUpToOneSecondsWorth) {
  Limiter limiter(two_a_second(), 1000);
  const auto passed = [&](std::int64_t elapsed) {
    std::vector reports(5, report(0, 7));
    Findings out;
    limiter.admit(elapsed, reports, out);
    return std::erase_if(out,
                         [](const Finding& f) { return std::holds_alternative<Detection>(f); });
  };
  EXPECT_EQ(passed(0), 2);
  EXPECT_EQ(passed(499), 0);
  EXPECT_EQ(passed(2), 1);
  EXPECT_EQ(passed(100000), 2);
}

TEST(Limiter, ATrackThatWasPublishedAlwaysGetsItsLastReport) {
  Limiter limiter(two_a_second(), 1000);
  Detection open = report(0, 7);
  open.final = false;
  Findings out;
  for (const Detection& next : {open, open, report(20, 7)}) {
    std::vector reports{next};
    limiter.admit(0, reports, out);
  }
  EXPECT_TRUE((out == Findings{open, report(20, 7)}));
}

TEST(Limiter, LossesAreAnnouncedWithinASecond) {
  Limiter limiter(two_a_second(), 1000);
  limiter.suppress(Overflow::Cause::candidates, 100, 50, 7);
  std::vector<Detection> none;
  Findings out;
  limiter.admit(999, none, out);
  EXPECT_TRUE(out.empty());
  limiter.admit(1, none, out);
  EXPECT_TRUE((out == Findings{Overflow{Overflow::Cause::candidates, 100, 50, 7}}));
}

}  // namespace
}  // namespace chirpd::dsp
