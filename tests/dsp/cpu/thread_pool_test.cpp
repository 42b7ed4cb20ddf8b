#include "dsp/cpu/thread_pool.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <chrono>
#include <stdexcept>

namespace chirpd::dsp::cpu {
namespace {

TEST(ThreadPool, RunsEachIndexOnceWhetherItsWorkersAreAwakeOrAsleep) {
  for (const int workers : {1, 2, 5}) {
    ThreadPool pool(workers);
    for (int count = 0; count < 300; ++count) {
      if (count % 30 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
      std::vector<int> calls(count);
      pool.run(count, [&](std::int64_t index, int worker) {
        calls[index] += worker < workers ? 1 : 2;
        if (index % 64 == 0) std::this_thread::yield();
      });
      ASSERT_EQ(std::ranges::count(calls, 1), count);
    }
  }
}

TEST(ThreadPool, PassesOnWhatAnyTaskThrowsAndThenRunsTheNextLoopWhole) {
  for (const int workers : {1, 4}) {
    ThreadPool pool(workers);
    for (int failing = 0; failing < 40; ++failing) {
      const auto fail = [&](std::int64_t index, int /*worker*/) {
        std::this_thread::yield();
        if (index == failing) throw std::range_error("failed");
      };
      EXPECT_THROW(pool.run(40, fail), std::range_error);
      std::atomic<int> calls = 0;
      pool.run(40, [&](std::int64_t /*index*/, int /*worker*/) { ++calls; });
      ASSERT_EQ(calls, 40);
    }
  }
}

}  // namespace
}  // namespace chirpd::dsp::cpu
