#pragma once

#include <cstdint>
#include <exception>
#include <mutex>

#include "dsp/cpu/thread_pool.hpp"

namespace chirpd::dsp::pulse {

/// As ThreadPool::run(), for tasks that use a back end and so may throw. Unless it is `shared`, the
/// caller does them all.
template <class Task>
void run_throwing(cpu::ThreadPool& pool, bool shared, std::int64_t count, const Task& task) {
  if (!shared) {
    for (std::int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  std::mutex failing;
  std::exception_ptr failure;
  pool.run(count, [&](std::int64_t index, int worker) {
    try {
      task(index, worker);
    } catch (...) {
      const std::lock_guard lock(failing);
      failure = std::current_exception();
    }
  });
  if (failure) std::rethrow_exception(failure);
}

}  // namespace chirpd::dsp::pulse
