#include "io/system/worker.hpp"

#include <pthread.h>

#include <condition_variable>
#include <deque>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

namespace chirpd::io {

struct Worker::Backlog {
  std::string thread_name;
  std::size_t capacity = 0;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> waiting;
  std::function<void()> alarm;
  Clock::time_point alarm_due;
  bool busy = false;
  bool closed = false;

  void run() {
    pthread_setname_np(pthread_self(), thread_name.c_str());
    std::unique_lock lock(mutex);
    while (!closed) {
      if (!waiting.empty()) {
        std::function<void()> work = std::move(waiting.front());
        waiting.pop_front();
        perform(work, lock);
      } else if (!alarm) {
        changed.wait(lock);
      } else if (const Clock::time_point due = alarm_due; Clock::now() < due) {
        changed.wait_until(lock, due);
      } else {
        std::function<void()> work = std::exchange(alarm, nullptr);
        perform(work, lock);
      }
    }
  }

  void perform(std::function<void()>& work, std::unique_lock<std::mutex>& lock) {
    busy = true;
    lock.unlock();
    work();
    work = nullptr;  // What it holds may call add() as it goes.
    lock.lock();
    busy = false;
    changed.notify_all();
  }
};

Worker::Worker(const char* thread_name, std::size_t capacity)
    : backlog_(std::make_shared<Backlog>()) {
  backlog_->capacity = capacity;
  backlog_->thread_name = std::string(thread_name).substr(0, 15);
}

/// With the lock held.
void Worker::wake_thread() {
  if (!thread_.joinable()) thread_ = std::thread([backlog = backlog_] { backlog->run(); });
  backlog_->changed.notify_all();
}

Worker::~Worker() {
  std::ignore = finish({});
  if (thread_.joinable()) thread_.join();
}

bool Worker::add(std::function<void()> work) {
  const std::lock_guard lock(backlog_->mutex);
  if (backlog_->closed || backlog_->waiting.size() >= backlog_->capacity) return false;
  wake_thread();
  backlog_->waiting.push_back(std::move(work));
  return true;
}

void Worker::set_alarm(Clock::time_point due, std::function<void()> work) {
  const std::lock_guard lock(backlog_->mutex);
  if (backlog_->closed) return;
  wake_thread();
  backlog_->alarm.swap(work);
  backlog_->alarm_due = due;
}

bool Worker::wait_until_idle(Clock::time_point deadline) {
  std::unique_lock lock(backlog_->mutex);
  return backlog_->changed.wait_until(
      lock, deadline, [this] { return backlog_->waiting.empty() && !backlog_->busy; });
}

bool Worker::finish(Clock::time_point deadline) {
  std::deque<std::function<void()>> dropped;  // Destroyed once the lock is free.
  std::unique_lock lock(backlog_->mutex);
  backlog_->changed.wait_until(lock, deadline,
                               [this] { return backlog_->waiting.empty() && !backlog_->busy; });
  backlog_->closed = true;
  dropped.swap(backlog_->waiting);
  backlog_->changed.notify_all();
  return !backlog_->busy;
}

}  // namespace chirpd::io
