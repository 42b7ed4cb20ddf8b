#include "dsp/core/statistics.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <vector>

#include "dsp/front/median.hpp"
#include "dsp/front/ranked.hpp"

namespace chirpd::dsp {
namespace {

TEST(Statistics, TheTailOfTwoTermsFollowsItsClosedForm) {
  for (const double snr : {0.1, 1.0, 20.0, 299.0, 310.0, 1e6, 1e15}) {
    const double exact = std::log1p(2 * snr) - 2 * snr;
    EXPECT_NEAR(log_tail(snr, 2) / exact, 1, 1e-7) << snr;
    EXPECT_NEAR(snr_for_log_tail(exact, 2) / snr, 1, 1e-6) << snr;
  }
}

TEST(Statistics, TwoChannelsThatShareNoiseFollowTheirClosedForm) {
  // Their mean power is a mix of two exponentials, with the eigenvalues 1 ± correlation.
  for (const double correlation : {0.1, 0.5, 0.9}) {
    for (const double snr : {5.0, 20.0}) {
      const double high = (1 + correlation) / 2;
      const double low = 1 - high;
      const double tail = (high * std::exp(-snr / high) - low * std::exp(-snr / low)) / correlation;
      EXPECT_NEAR(snr_for_shared_tail(std::log(tail), 2, correlation) / snr, 1, 0.01);
    }
  }
}

TEST(Statistics, EveryRankIsThatOfTheSortedValues) {
  std::mt19937 random(1);
  for (const std::size_t count : {1, 2, 3, 17, 64, 200}) {
    for (const unsigned distinct : {1U, 3U, 1000000U}) {
      std::vector<float> values(count);
      for (float& value : values) value = static_cast<float>(random() % distinct) - 1;
      std::vector<float> sorted = values;
      std::ranges::sort(sorted);
      for (std::size_t rank = 0; rank < count; ++rank) {
        for (std::vector<float> given : {values, sorted})
          ASSERT_EQ(noise::ranked(given, rank), sorted[rank]) << count << " " << distinct;
      }
    }
  }
}

TEST(Statistics, SigmaIsGaussianAndAlwaysFinite) {
  EXPECT_NEAR(sigma_for_log_tail(std::log(1.349898e-3)), 3, 1e-6);
  for (const double sigma : {-3.0, 0.0, 8.0, 29.0, 34.0, 35.0, 1e4}) {
    EXPECT_NEAR(sigma_for_log_tail(log_tail_for_sigma(sigma)), sigma, 1e-5);
  }
  EXPECT_TRUE(std::isfinite(sigma_for_log_tail(0)));
  EXPECT_TRUE(std::isfinite(sigma_for_log_tail(log_tail(1e38, 1024))));
}

TEST(Statistics, TheSortingNetworkFindsTheMedianOfAnyCount) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 3200; ++trial) {
    const int count = 1 + trial % noise::kSortSize;
    std::vector<float> values(count);
    for (float& value : values) value = static_cast<float>(random() % 50) - 20;
    const auto median = noise::median_of<float>(count, [&](int i) { return values[i]; });
    std::sort(values.begin(), values.end());
    ASSERT_EQ(median, (values[(count - 1) / 2] + values[count / 2]) / 2);
  }
}

}  // namespace
}  // namespace chirpd::dsp
