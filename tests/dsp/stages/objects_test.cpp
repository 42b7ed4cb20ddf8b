#include "dsp/stages/groups/objects.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <random>

#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

class Objects : public testing::Test {
 protected:
  static constexpr std::int64_t kFrameSamples = 1000;
  static constexpr double kDegrees = 180 / std::numbers::pi;

  /// Each frame has new points, anywhere in a box that lies along its way.
  struct Mover {
    Vector3 start;
    Vector3 velocity;
    int points = 1;
    double length_m = 0;
    double width_m = 0;
    int last_frame = 1000;
  };

  struct Report : Object {
    bool final = false;
  };

  Objects() { plan.radar = {0.15, 100, 0.3, 9.7, 0.05, 0.25}; }

  double within(double half) { return std::uniform_real_distribution(-half, half)(random); }
  [[nodiscard]] Vector3 place_of(const Mover& mover, std::int64_t frame) const {
    return mover.start + static_cast<double>(frame) * plan.radar->frame_period_s * mover.velocity;
  }

  void add_point(const Vector3& place, double velocity_m_s) {
    const auto error = [&](double size) { return size * std::normal_distribution()(random); };
    TargetEstimate target{.range_m = length(place) + error(0.01),
                          .velocity_m_s = std::remainder(velocity_m_s + error(0.02),
                                                         2 * plan.radar->max_velocity_m_s)};
    if (plan.radar->azimuth_resolution > 0)
      target.azimuth_deg = kDegrees * std::atan2(place[0], place[1]) + error(0.3);
    if (plan.radar->elevation_resolution > 0)
      target.elevation_deg = kDegrees * std::asin(place[2] / length(place)) + error(1);
    findings.emplace_back(Detection{.track = ++tracks, .snr_db = 25, .estimate = target});
  }

  void play(const std::vector<Mover>& movers, int first, int end, int false_points = 0) {
    for (int frame = first; frame < end; ++frame) {
      for (const Mover& mover : movers) {
        const Matrix3 way = axes_of(1 / length(mover.velocity) * mover.velocity);
        for (int i = 0; i < mover.points && frame <= mover.last_frame; ++i) {
          const Vector3 place =
              place_of(mover, frame) +
              Vector3{{within(mover.length_m / 2), within(mover.width_m / 2), 0}} * way;
          add_point(place, dot(place, mover.velocity) / length(place));
        }
      }
      for (int i = 0; i < false_points; ++i) {
        const double azimuth = within(1);
        add_point((50 + within(50)) * Vector3{{std::sin(azimuth), std::cos(azimuth), 0}},
                  within(100));
      }
      pass({.samples = kFrameSamples,
            .frame = RadarFrame{frame, frame * kFrameSamples, kFrameSamples}});
    }
  }

  void pass(const Progress& progress) {
    if (!grouper) grouper.emplace(Search{{}, {}, {}, {}, RangeDopplerSearch{}}, plan);
    const std::size_t detections = findings.size();
    grouper->pass(findings, progress);
    for (const Finding& finding : std::span(findings).subspan(detections)) {
      const auto& group = std::get<Group>(finding);
      std::vector<Report>& own = reports[group.name];
      EXPECT_TRUE(own.empty() || !own.back().final);
      own.push_back({std::get<Object>(group.facts), group.final});
    }
    findings.clear();
  }

  /// The last reports of those that have not ended.
  [[nodiscard]] std::vector<Report> living() const {
    std::vector<Report> last;
    for (const auto& [name, own] : reports) {
      if (!own.back().final) last.push_back(own.back());
    }
    return last;
  }

  void expect_on(const Report& report, const Mover& mover, double metres, double speed) const {
    const Vector3 place = place_of(mover, report.frame);
    const Object::Ground& ground = report.ground.value();
    EXPECT_LT(std::hypot(ground.x_m - place[0], ground.y_m - place[1]), metres);
    EXPECT_LT(std::hypot(ground.vx_m_s - mover.velocity[0], ground.vy_m_s - mover.velocity[1]),
              speed);
  }

  Plan plan;
  std::mt19937_64 random{seed_in_this_round(1)};
  std::optional<ObjectGrouper> grouper;
  Findings findings;
  std::uint64_t tracks = 0;
  std::map<std::uint64_t, std::vector<Report>> reports;
};

TEST_F(Objects, ALorryIsOneObjectOfItsOwnSize) {
  const Mover lorry{{{-8, 40, 0}}, {{5, -6, 0}}, 15, 12, 2.5};
  play({lorry}, 0, 60);
  ASSERT_EQ(reports.size(), 1);
  const Report last = living().at(0);
  expect_on(last, lorry, 1.5, 2.5);
  EXPECT_GE(last.points, 14);
  EXPECT_NEAR(last.length_m, 12, 2);
  EXPECT_NEAR(last.ground->width_m, 2.5, 1);
  EXPECT_NEAR(last.ground->axis_deg, kDegrees * std::atan(5.0 / -6), 8);
}

TEST_F(Objects, CarsSideBySideAreTwo) {
  const Mover left{{{-1.75, 40, 0}}, {{0, -8, 0}}, 5, 4.5, 1.8};
  const Mover right{{{1.75, 40, 0}}, {{0, -8, 0}}, 5, 4.5, 1.8};
  play({left, right}, 0, 60);
  auto last = living();
  ASSERT_EQ(last.size(), 2);
  std::ranges::sort(last, {}, [](const Report& report) { return report.ground->x_m; });
  expect_on(last[0], left, 1, 2);
  expect_on(last[1], right, 1, 2);
}

TEST_F(Objects, WalkersWhoCrossKeepTheirNames) {
  const std::vector<Mover> walkers{{{{-3, 10, 0}}, {{1.5, 0, 0}}, 2, 0.4, 0.4},
                                   {{{3, 10.8, 0}}, {{-1.5, 0, 0}}, 2, 0.4, 0.4}};
  play(walkers, 0, 80);
  ASSERT_EQ(reports.size(), 2);
  for (int i = 0; i < 2; ++i) expect_on(living().at(i), walkers[i], 0.4, 1.5);
}

TEST_F(Objects, WalkersWhoPartBecomeTwo) {
  const std::vector<Mover> walkers{{{{0, 10, 0}}, {{-0.5, 1, 0}}}, {{{0.2, 10, 0}}, {{0.5, 1, 0}}}};
  play(walkers, 0, 80);
  EXPECT_EQ(living().size(), 2);
}

TEST_F(Objects, WithoutAnglesAFoldedVelocityFollowsFromTheRanges) {
  plan.radar->azimuth_resolution = 0;
  const std::vector<Mover> cars{{{{0, 5, 0}}, {{0, 33, 0}}}, {{{0, 90, 0}}, {{0, -14, 0}}, 4, 4}};
  play(cars, 0, 50);
  ASSERT_EQ(reports.size(), 2);
  for (int i = 0; i < 2; ++i) {
    const Report last = living().at(i);
    EXPECT_FALSE(last.ground);
    EXPECT_NEAR(last.range_m, place_of(cars[i], last.frame)[1], 1);
    EXPECT_NEAR(last.velocity_m_s, cars[i].velocity[1], 0.2);
  }
}

TEST_F(Objects, AVelocityThatPassesTheLimitRunsOn) {
  const Mover car{{{-5, 12, 0}}, {{15, 0, 0}}};  // From -5.8 to 14.4 m/s along the line of sight.
  play({car}, 0, 60);
  ASSERT_EQ(reports.size(), 1);
  for (const Report& report : std::span(reports.begin()->second).subspan(6))
    expect_on(report, car, 0.8, 2);
}

TEST_F(Objects, WithoutAnglesCarsAbreastAreToldApartByVelocity) {
  plan.radar->azimuth_resolution = 0;
  play({{{{0, 20, 0}}, {{0, 6, 0}}, 4, 4}, {{{0, 20, 0}}, {{0, 7.5, 0}}, 4, 4}}, 0, 30);
  EXPECT_EQ(reports.size(), 2);
}

TEST_F(Objects, ARoomIsFollowedByARadarThatFoldsAtAWalkingPace) {
  plan.radar = {0.044, 9, 0.125, 1, 0.1};
  const std::vector<Mover> things{{{{0, 1, 0}}, {{0, 1e-3, 0}}},
                                  {{{0, 2.5, 0}}, {{0, 1e-3, 0}}},
                                  {{{0, 8.9, 0}}, {{0, -1.3, 0}}}};
  play(things, 0, 35);
  ASSERT_EQ(reports.size(), 3);
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(living().at(i).velocity_m_s, things[i].velocity[1], 0.1);
}

TEST_F(Objects, HeightIsFollowedWhereThereIsAnElevation) {
  plan.radar->elevation_resolution = 0.5;
  const Mover drone{{{2, 15, 1}}, {{1, 1, 2}}};
  play({drone}, 0, 60);
  ASSERT_EQ(reports.size(), 1);
  EXPECT_NEAR(living().at(0).upright->z_m, place_of(drone, 59)[2], 0.7);
  EXPECT_NEAR(living().at(0).upright->vz_m_s, 2, 1.2);
}

TEST_F(Objects, OneThatVanishesCoastsForEightFramesAndEnds) {
  const Mover car{.start = {{0, 20, 0}}, .velocity = {{2, 5, 0}}, .last_frame = 29};
  play({car}, 0, 50);
  ASSERT_EQ(reports.size(), 1);
  const std::vector<Report>& own = reports.begin()->second;
  EXPECT_LE(own.front().frame, 4);
  EXPECT_EQ(own.back().frame, 37);
  EXPECT_EQ(own.back().frame - own.front().frame + 1, std::ssize(own));
  EXPECT_TRUE(own.back().final);
  EXPECT_EQ(own.back().points, 0);
  expect_on(own.back(), car, 0.8, 1.2);
}

TEST_F(Objects, AShortGapKeepsTheNameAndALongOneOrAnEndDoesNot) {
  const Mover car{{{0, 20, 0}}, {{2, 5, 0}}};
  play({car}, 0, 20);
  pass({.at_break = true, .goes_on = true});
  play({car}, 35, 50);
  EXPECT_EQ(reports.size(), 1);
  play({car}, 100, 110);
  EXPECT_EQ(reports.size(), 2);
  EXPECT_EQ(living().size(), 1);
  pass({.at_break = true});
  EXPECT_EQ(living().size(), 0);
}

TEST_F(Objects, AFloodOfFalsePointsMakesHardlyAnyAndHidesNone) {
  const Mover car{{{0, 20, 0}}, {{2, 5, 0}}, 4, 4, 1.5};
  play({car}, 0, 40, 200);
  EXPECT_LE(reports.size(), 3);  // Of 8000 false points, 0.08 may be expected to become objects.
  expect_on(living().at(0), car, 1.5, 2.5);
}

TEST_F(Objects, TheirNumberIsBounded) {
  plan.radar->max_range_m = 1e4;
  std::vector<Mover> crowd(kMaxObjectPoints + 100);
  for (std::size_t i = 0; i < crowd.size(); ++i)
    crowd[i] = {{{0, 5 + 4.0 * static_cast<double>(i), 0}}, {{0, i % 2 == 0 ? 1.0 : -3.0, 0}}};
  plan.radar->azimuth_resolution = 0;
  plan.radar->frame_period_s = 0.005;
  play(crowd, 0, 12);
  EXPECT_EQ(living().size(), kMaxObjects);
}

}  // namespace
}  // namespace chirpd::dsp::test
