#include "dsp/cpu/thread_pool.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

namespace chirpd::dsp::cpu {
namespace {

/// A batch is a string of short loops, and waking from sleep takes as long as some of them do.
template <class Ready>
void await(std::mutex& mutex, std::condition_variable& changed, Ready ready) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::microseconds(100);
  while (!ready()) {
    if (std::chrono::steady_clock::now() < end) {
      std::this_thread::yield();
    } else {
      std::unique_lock lock(mutex);
      changed.wait(lock, ready);
    }
  }
}

}  // namespace

ThreadPool::ThreadPool(int workers) : shares_(std::max(workers, 1)) {
  try {
    for (int worker = 1; worker < workers; ++worker) {
      threads_.emplace_back([this, worker] { serve(worker); });
    }
  } catch (...) {
    stop();
    throw;
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  opened_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

// Indices go in runs that shorten towards the end, since taking one costs as much as a small task.
void ThreadPool::work(int worker) try {
  for (std::size_t i = 0; i < shares_.size(); ++i) {
    Share& share = shares_[(worker + i) % shares_.size()];
    for (std::int64_t left = 0; (left = share.end - share.next) > 0;) {
      const std::int64_t run = std::max<std::int64_t>(left / 4, 1);
      const std::int64_t first = share.next.fetch_add(run);
      const std::int64_t end = std::min(first + run, share.end);
      for (std::int64_t index = first; index < end; ++index) call_(task_, index, worker);
    }
  }
} catch (...) {
  const std::lock_guard lock(mutex_);
  failure_ = std::current_exception();
}

void ThreadPool::run(std::int64_t count, bool shared, const void* task, Call call) {
  if (!shared || count <= 1 || threads_.empty()) {
    for (std::int64_t index = 0; index < count; ++index) call(task, index, 0);
    return;
  }
  task_ = task;
  call_ = call;
  const std::int64_t shares = std::ssize(shares_);
  for (std::int64_t i = 0; i < shares; ++i) {
    shares_[i].next.store((i * count + shares - 1) / shares, std::memory_order_relaxed);
    shares_[i].end = ((i + 1) * count + shares - 1) / shares;
  }
  open_ = true;
  {
    const std::lock_guard lock(mutex_);
    ++loop_;
  }
  opened_.notify_all();
  work(0);
  // Only workers that have joined are waited for: one that comes late finds the loop closed.
  open_ = false;
  await(mutex_, emptied_, [this] { return busy_ == 0; });
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::serve(int worker) {
  for (std::uint64_t done = 0;;) {
    await(mutex_, opened_, [&] { return stopping_ || loop_ != done; });
    if (stopping_) return;
    done = loop_;
    ++busy_;  // Before it looks, so that a loop which it finds open cannot end without it.
    if (open_) work(worker);
    if (--busy_ == 0) {
      const std::lock_guard lock(mutex_);
      emptied_.notify_one();
    }
  }
}

}  // namespace chirpd::dsp::cpu
