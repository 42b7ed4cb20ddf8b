#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace chirpd::dsp::cpu {

/// A parallel loop that allocates nothing. The calling thread is worker 0, and the rest sleep
/// unless one loop closely follows another. Each starts on its own share of the indices, so that it
/// finds in its cache what it left there in the last loop, and then helps the others.
class ThreadPool {
 public:
  explicit ThreadPool(int workers);
  ~ThreadPool();

  [[nodiscard]] int workers() const { return static_cast<int>(threads_.size()) + 1; }

  /// Calls `task(index, worker)` for each index below `count`. Unless the loop is `shared`, the
  /// caller does them all. If tasks throw, so does this, once the workers have left the loop; some
  /// indices may then be left out.
  template <class Task>
  void run(std::int64_t count, const Task& task, bool shared = true) {
    run(count, shared, &task, [](const void* erased, std::int64_t index, int worker) {
      (*static_cast<const Task*>(erased))(index, worker);
    });
  }

 private:
  using Call = void (*)(const void*, std::int64_t, int);

  struct alignas(64) Share {
    std::atomic<std::int64_t> next = 0;
    std::int64_t end = 0;
  };

  void run(std::int64_t count, bool shared, const void* task, Call call);
  void work(int worker);
  void serve(int worker);
  void stop();

  std::vector<Share> shares_;
  std::mutex mutex_;  ///< Only for going to sleep, and for failing.
  std::condition_variable opened_;
  std::condition_variable emptied_;
  std::atomic<std::uint64_t> loop_ = 0;  ///< Counts the loops.
  std::atomic<bool> open_ = false;       ///< Workers may still join this loop.
  std::atomic<bool> stopping_ = false;
  std::atomic<int> busy_ = 0;
  const void* task_ = nullptr;
  Call call_ = nullptr;
  std::exception_ptr failure_;
  std::vector<std::thread> threads_;
};

}  // namespace chirpd::dsp::cpu
