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
  Findings findings{report(0, 6), report(10, 9), report(20, 5), report(30, 8)};
  limiter.pass(findings, {40, true});
  EXPECT_TRUE((findings == Findings{report(10, 9), report(30, 8),
                                    Overflow{Overflow::Cause::max_events, 0, 30, 2}}));
}

TEST(Limiter, SamplesRefillTheBucketUpToOneSecondsWorth) {
  Limiter limiter(two_a_second(), 1000);
  const auto passed = [&](std::int64_t elapsed) {
    Findings findings(5, report(0, 7));
    limiter.pass(findings, {elapsed});
    return std::erase_if(findings,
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
    Findings findings{next};
    limiter.pass(findings, {});
    out.insert(out.end(), findings.begin(), findings.end());
  }
  EXPECT_TRUE((out == Findings{open, report(20, 7)}));
}

TEST(Limiter, LossesAreAnnouncedWithinASecond) {
  Limiter limiter(two_a_second(), 1000);
  const Findings lost{Overflow{Overflow::Cause::candidates, 100, 50, 7}};
  Findings findings = lost;
  limiter.pass(findings, {999});
  EXPECT_TRUE(findings.empty());
  limiter.pass(findings, {1});
  EXPECT_TRUE(findings == lost);
}

}  // namespace
}  // namespace chirpd::dsp
