#include "io/system/worker.hpp"

#include <gtest/gtest.h>

#include <future>
#include <vector>

namespace chirpd::io {
namespace {

Worker::Clock::time_point patiently() { return Worker::Clock::now() + std::chrono::minutes(2); }

TEST(Worker, FinishLetsWhatWaitsRunInOrder) {
  std::vector<int> done;
  Worker worker("test", 3);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(worker.add([&done, i] { done.push_back(i); }));
  ASSERT_TRUE(worker.finish(patiently()));
  EXPECT_EQ(done, (std::vector{0, 1, 2}));
  EXPECT_FALSE(worker.add([] {}));
}

TEST(Worker, BehindStuckWorkItRefusesWhenFullAndDropsAtTheDeadline) {
  std::promise<void> begun;
  std::promise<void> freed;
  bool ran = false;
  Worker worker("test", 1);
  worker.add([&] {
    begun.set_value();
    freed.get_future().wait();
  });
  begun.get_future().wait();
  EXPECT_TRUE(worker.add([&] { ran = true; }));
  EXPECT_FALSE(worker.add([&] { ran = true; }));
  EXPECT_FALSE(worker.finish(Worker::Clock::now()));
  freed.set_value();
  EXPECT_TRUE(worker.finish(patiently()));
  EXPECT_FALSE(ran);
}

TEST(Worker, AnAlarmReplacesTheOneBeforeAndIsNeverEarly) {
  std::promise<Worker::Clock::time_point> rang;
  Worker worker("test", 1);
  worker.set_alarm(patiently(), [] { FAIL(); });
  EXPECT_TRUE(worker.wait_until_idle(Worker::Clock::now()));
  const auto due = Worker::Clock::now() + std::chrono::milliseconds(20);
  worker.set_alarm(due, [&] { rang.set_value(Worker::Clock::now()); });
  EXPECT_GE(rang.get_future().get(), due);
}

}  // namespace
}  // namespace chirpd::io
