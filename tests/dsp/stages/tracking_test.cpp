// The parts that a tracker is built from.
#include <gtest/gtest.h>

#include <cmath>
#include <numbers>
#include <random>
#include <utility>
#include <vector>

#include "dsp/stages/band_cuts.hpp"
#include "dsp/stages/frequency_index.hpp"
#include "dsp/stages/line_filter.hpp"

namespace chirpd::dsp::test {
namespace {

TEST(FrequencyIndex, FindsWhatALookAtEveryItemFinds) {
  std::mt19937 random(1);
  for (const int bins : {16, 1000, 1 << 20}) {
    std::uniform_real_distribution<double> bin(-3.0 * bins, 3.0 * bins);
    const auto reach = [&] { return bins * std::exp2(1.0 - static_cast<double>(random() % 14)); };
    FrequencyIndex index(bins);
    for (int round = 0; round < 20; ++round) {
      index.clear(1U << (round % 14));
      std::vector<std::pair<double, double>> items;
      for (int item = 0; item < 50; ++item) {
        items.emplace_back(bin(random), reach());
        index.add(item, items.back().first, items.back().second);
      }
      const double at = bin(random);
      const double around = reach();
      std::vector<int> expected;
      for (int item = 0; item < 50; ++item) {
        if (std::abs(std::remainder(items[item].first - at, bins)) <= items[item].second + around)
          expected.push_back(item);
      }
      EXPECT_EQ(index.near(at, around), expected) << bins;
    }
  }
}

TEST(BandCuts, PartsAreEvenAndNoItemReachesOutOfItsOwn) {
  constexpr int kBins = 20000;
  constexpr int kParts = 20;
  constexpr int kItems = 400;
  std::mt19937 random(1);
  std::uniform_real_distribution<double> bin(-3.0 * kBins, 3.0 * kBins);
  std::uniform_real_distribution<double> share(0, 1);
  BandCuts::Marks marks(kBins);
  for (int round = 0; round < 32; ++round) {
    marks.clear();
    BandCuts::Marks probes(kBins);  // Four within the reach of each item.
    for (int item = 0; item < kItems; ++item) {
      const double at = bin(random);
      const double reach = std::exp2(round % 16) * share(random);
      marks.add(at, reach);
      for (const double side : {-1.0, -0.5, 0.5, 1.0}) probes.add(at + side * reach, 0);
    }
    BandCuts cuts;
    cuts.add(marks);
    std::vector<int> starts;
    marks.share_out(kParts, starts);
    std::vector<BandCuts::Cells> parts;
    cuts.cut(starts, parts);
    std::vector<int> times_taken(kItems);
    for (const BandCuts::Cells& part : parts) {
      std::vector<int> expected;
      marks.each_in(part, [&](int item) {
        ++times_taken.at(item);
        expected.insert(expected.end(), 4, item);
      });
      std::vector<int> probed;
      probes.each_in(part, [&](int probe) { probed.push_back(probe / 4); });
      ASSERT_EQ(probed, expected) << round;
      EXPECT_LE(expected.size() / 4, round % 16 < 4 ? kItems / kParts + 6 : kItems);
    }
    EXPECT_EQ(times_taken, std::vector(kItems, 1)) << round;
  }
}

TEST(LineFilter, WithNoRandomWalkGivesTheLeastSquaresLine) {
  constexpr double kVague = 1e9;
  LineFilter line{.position_variance = kVague, .rate_variance = kVague};
  double time = 0;
  for (const double position : {1, 2, 6}) {
    line = line.at(time++, 0, 0);
    line.update({position - line.position, 0, 1, kVague});
  }
  EXPECT_NEAR(line.rate, 2.5, 1e-5);
  EXPECT_NEAR(line.position, 5.5, 1e-5);
  EXPECT_NEAR(line.rate_variance, 0.5, 1e-5);
  EXPECT_NEAR(line.position_variance, 5.0 / 6, 1e-5);
}

TEST(LineFilter, CostsHalfTheSquareOfADepartureInDeviations) {
  const LineFilter line{.position_variance = 3, .rate_variance = 8};
  EXPECT_NEAR(line.cost({0, 0, 1, 1}, 6), 0, 1e-12);
  EXPECT_NEAR(line.cost({4, 9, 1, 1}, 6), (4 + 9) / 2.0, 1e-12);
  EXPECT_NEAR(line.cost({0, 0, 1, 1}, 3), std::numbers::ln2, 1e-12);
}

}  // namespace
}  // namespace chirpd::dsp::test
