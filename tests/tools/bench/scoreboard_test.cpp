#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "tools/bench/scoreboard/verdict.hpp"

namespace chirpd::bench::scoreboard {
namespace {

using testing::ElementsAre;
using enum Outcome;

/// Two tones at once, 1000 Hz apart, and a fault at sample 5000.
Truth two_tones() {
  return {.signals = {{"tone", {{1000, 2000}, 0}, 50}, {"tone", {{1000, 2000}, 1000}, 50}},
          .slack = 10,
          .instants = {5000},
          .click_slack = 100};
}

Event at(std::int64_t begin, std::int64_t end, double position) {
  return {Locus{{begin, end}, position}};
}

std::vector<Outcome> fates(const Truth& truth, const std::vector<Event>& events) {
  std::vector<Outcome> outcomes;
  for (const auto& signal : judge(truth, events).signals) outcomes.push_back(signal.outcome);
  return outcomes;
}

TEST(Scoreboard, CountsTheReportsOfOneTrackAsOneEvent) {
  const Event track{{{1000, 1500}, 20}, {{1500, 2000}, -20}};
  EXPECT_THAT(fates(two_tones(), {track}), ElementsAre(once, missed));
  EXPECT_THAT(fates(two_tones(), {{track[0]}, {track[1]}}), ElementsAre(split, missed));
}

TEST(Scoreboard, TellsAWrongLengthFromARightOne) {
  EXPECT_THAT(fates(two_tones(), {at(1000, 1100, 0), at(800, 2200, 1000)}),
              ElementsAre(misfit, once));
}

TEST(Scoreboard, ATrackOnTwoSignalsMergesBoth) {
  const Event track{{{1000, 1500}, 0}, {{1500, 2000}, 1000}};
  EXPECT_THAT(fates(two_tones(), {track, at(1000, 2000, 0)}), ElementsAre(merged, merged));
}

TEST(Scoreboard, AnEventBetweenTwoSignalsIsInventedAndFindsNeither) {
  EXPECT_THAT(fates(two_tones(), {at(1000, 2000, 500)}), ElementsAre(missed, missed));
  EXPECT_THAT(judge(two_tones(), {at(1000, 2000, 500), at(2010, 2100, 0)}).events,
              ElementsAre(invented, invented));
}

TEST(Scoreboard, OnlyAShortEventAtAFaultIsAClick) {
  EXPECT_THAT(judge(two_tones(), {at(4950, 5050, 0), at(5000, 6000, 0)}).events,
              ElementsAre(click, invented));
}

TEST(Scoreboard, ALoudStretchTakesNoSignalWithinIt) {
  Truth truth = two_tones();
  truth.loud = {500, 5000};
  EXPECT_THAT(fates(truth, {at(500, 5000, 0), at(1000, 2000, 0)}), ElementsAre(once, missed));
}

TEST(Scoreboard, FollowsASweepAndComparesTrials) {
  const Truth truth{.signals = {{"sweep", {{0, 1000}, 0, 1, 50}, 10, 2}}};
  const std::vector<Event> events{
      {{{800, 1000}, 400, 0, 51}}, {{{800, 1000}, 0, 0, 50}}, {{{800, 1000}, 400, 0, 55}}};
  EXPECT_THAT(judge(truth, events).events, ElementsAre(unjudged, invented, invented));
}

TEST(Scoreboard, AnIntruderMayGoUnreportedButNotSplit) {
  Truth truth = two_tones();
  for (Sent& sent : truth.signals) sent.intruder = true;
  EXPECT_THAT(fates(truth, {at(1000, 1100, 0), at(1500, 1600, 0)}), ElementsAre(split, unjudged));
}

}  // namespace
}  // namespace chirpd::bench::scoreboard
