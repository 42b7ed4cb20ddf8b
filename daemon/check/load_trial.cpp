#include "daemon/check/load_trial.hpp"

#include <algorithm>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "daemon/check/search_timer.hpp"

namespace chirpd::daemon {
namespace {

using Basis = StreamLoad::Basis;
using Steady = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double kSteadyS = 0.12;  ///< Enough of a search's full batches to know its speed.

/// One search that is to be timed.
struct Job {
  std::size_t stream = 0;
  dsp::Search search;
  dsp::Plan plan;
  dsp::Backend backend;
};

/// Shared with a thread that may outlive its caller.
struct Board {
  std::mutex mutex;
  std::condition_variable finished;
  bool done = false;
  std::vector<StreamLoad> loads;
  std::size_t busy_stream = 0;
  Steady::time_point busy_since;
  double busy_signal_s = 0;  ///< What the detector has in hand since then; 0 while it is made.
};

void time_jobs(const std::vector<Job>& jobs, Steady::time_point end, Board& board) {
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    const Job& job = jobs[i];
    const auto on_call = [&](double signal_s) {
      const std::lock_guard lock(board.mutex);
      board.busy_stream = job.stream;
      board.busy_since = Steady::now();
      board.busy_signal_s = signal_s;
    };
    const double share_s =
        Seconds(end - Steady::now()).count() / static_cast<double>(jobs.size() - i);
    StreamLoad load;
    try {
      const SearchCost cost =
          time_search(job.search, job.backend, std::min(share_s / 2, kSteadyS), on_call);
      load = {Basis::timed, cost.wall_s, cost.cpu_s};
    } catch (const std::exception& error) {
      load.problem = error.what();
    }
    const std::lock_guard lock(board.mutex);
    board.loads[job.stream] = load;
  }
  const std::lock_guard lock(board.mutex);
  board.done = true;
  board.finished.notify_all();
}

/// Streams whose tuning alone differs cost the same.
bool costs_the_same(const Job& a, const Job& b) {
  dsp::Search retuned = a.search;
  retuned.input.center_freq_hz = b.search.input.center_freq_hz;
  return a.backend.device == b.backend.device && a.plan.cells_per_s == b.plan.cells_per_s &&
         retuned == b.search;
}

}  // namespace

LoadTrial time_streams(const RunPlan& plan, std::chrono::milliseconds limit) {
  const Steady::time_point began = Steady::now();
  const auto board = std::make_shared<Board>();
  std::vector<Job> jobs;
  std::map<std::size_t, std::size_t> twin_of;
  for (const StreamPlan& stream : plan.streams) {
    const std::size_t index = board->loads.size();
    board->loads.push_back({.problem = stream.search ? "there was no time for it"
                                                     : "its format or sample-rate is not set"});
    if (!stream.search) continue;
    Job job{index, stream.settings.search(stream.settings.samples()), *stream.search,
            stream.backend};
    const auto twin =
        std::ranges::find_if(jobs, [&](const Job& other) { return costs_the_same(job, other); });
    if (twin == jobs.end()) {
      jobs.push_back(std::move(job));
    } else {
      twin_of[index] = twin->stream;
    }
  }
  // The least work first, so that one slow search does not use up the time of all.
  std::ranges::sort(jobs, {}, [](const Job& job) {
    return job.plan.cells_per_s * (job.plan.warm_up_s + job.plan.latency_s);
  });
  std::thread worker([jobs, board, end = began + limit / 2] { time_jobs(jobs, end, *board); });
  std::unique_lock lock(board->mutex);
  LoadTrial trial;
  trial.abandoned = !board->finished.wait_until(lock, began + limit, [&] { return board->done; });
  trial.streams = board->loads;
  const std::size_t busy_stream = board->busy_stream;
  const double least_s =
      board->busy_signal_s > 0
          ? Seconds(Steady::now() - board->busy_since).count() / board->busy_signal_s
          : 0;
  lock.unlock();
  if (trial.abandoned) {
    worker.detach();
    if (StreamLoad& busy = trial.streams[busy_stream]; busy.basis == Basis::unknown) {
      busy = least_s > 1 ? StreamLoad{Basis::at_least, least_s}
                         : StreamLoad{.problem = "its first answer takes too long to wait for"};
    }
  } else {
    worker.join();
  }
  for (const auto& [stream, twin] : twin_of) trial.streams[stream] = trial.streams[twin];
  return trial;
}

}  // namespace chirpd::daemon
