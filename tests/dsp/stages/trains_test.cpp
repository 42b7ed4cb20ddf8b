#include "dsp/stages/groups/trains.hpp"

#include <gmock/gmock.h>

#include <algorithm>
#include <random>

#include "tests/dsp/scene.hpp"

namespace chirpd::dsp::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

class Trains : public testing::Test {
 protected:
  static constexpr double kSampleRateHz = 20e6;

  void add_pulse(double time_s, double width_s = 2e-6, double offset_hz = 1e6) {
    pulses.push_back(
        {.sample = std::llround(time_s * kSampleRateHz),
         .samples = std::llround(width_s * kSampleRateHz),
         .estimate = PulseEstimate{.offset_hz = offset_hz, .freq_hz = offset_hz, .dm = {}}});
  }
  double draw() { return std::uniform_real_distribution()(random); }

  /// Returns how many it sent. `jitter_s` is the most by which an interval is off.
  int add_emitter(const std::vector<double>& intervals_s, double missing, double jitter_s = 0) {
    int sent = 0;
    double time_s = 1e-3 * draw();
    for (std::size_t i = 0; time_s < 0.5; ++i) {
      time_s += intervals_s[i % intervals_s.size()] + jitter_s * (2 * draw() - 1);
      if (draw() < missing) continue;
      add_pulse(time_s);
      ++sent;
    }
    return sent;
  }

  /// The last report of each, from the shortest period up.
  std::vector<Train> trains() {
    Search search;
    search.input.sample_rate_hz = kSampleRateHz;
    search.detector = PulseSearch{};
    TrainGrouper grouper(search, plan_search(search, choose_backend({.kind = BackendKind::cpu})));
    std::ranges::sort(pulses, {}, &Detection::sample);
    std::vector<Train> found;
    for (std::size_t i = 0; i < pulses.size(); ++i) {
      pulses[i].track = i + 1;
      pulses[i].final = true;
      Findings findings{pulses[i]};
      grouper.pass(findings, {.at_break = i + 1 == pulses.size()});
      EXPECT_EQ(std::get<Detection>(findings.at(0)), pulses[i]);
      for (const Finding& finding : findings) {
        const auto* group = std::get_if<Group>(&finding);
        if (group != nullptr && group->final) found.push_back(std::get<Train>(group->facts));
      }
    }
    std::ranges::sort(found, {}, &Train::period_s);
    return found;
  }

  std::mt19937_64 random{seed_in_this_round(1)};
  std::vector<Detection> pulses;
};

TEST_F(Trains, TwoEmittersOnOneFrequencyAreToldApartWithPulsesMissing) {
  const int fixed = add_emitter({1.03e-3}, 0.1);
  const int staggered = add_emitter({1.1e-3, 1.7e-3, 1.3e-3}, 0.1);
  auto found = trains();
  ASSERT_EQ(found.size(), 2);
  EXPECT_THAT(found[0].intervals_s, Pointwise(DoubleNear(1e-7), {1.03e-3}));
  EXPECT_NEAR(found[0].count, fixed, 0.05 * fixed);
  std::ranges::sort(found[1].intervals_s);
  EXPECT_THAT(found[1].intervals_s, Pointwise(DoubleNear(1e-7), {1.1e-3, 1.3e-3, 1.7e-3}));
  EXPECT_NEAR(found[1].count, staggered, 0.05 * staggered);
}

TEST_F(Trains, AJitteredIntervalIsOneTrain) {
  const int sent = add_emitter({1e-3}, 0.05, 1e-4);
  const auto found = trains();
  ASSERT_EQ(found.size(), 1);
  EXPECT_NEAR(found[0].period_s, 1e-3, 2e-5);
  EXPECT_NEAR(found[0].jitter_s, 5.8e-5, 1e-5);
  EXPECT_NEAR(found[0].count, sent, 0.1 * sent);
}

TEST_F(Trains, AFloodOfRandomPulsesMakesNone) {
  for (int i = 0; i < 20'000; ++i)
    add_pulse(0.2 * draw(), 1e-6 * (1 + 3 * draw()), 16e6 * (draw() - 0.5));
  EXPECT_EQ(trains().size(), 0);
}

}  // namespace
}  // namespace chirpd::dsp::test
