#include "daemon/check/load_trial.hpp"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "daemon/check/miniature.hpp"
#include "daemon/check/search_timer.hpp"

namespace chirpd::daemon {
namespace {

using Basis = StreamLoad::Basis;
using Steady = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr Seconds kShortestTurn(0.1);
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

/// A bank that is too large to search in the time is timed in growing parts, since the cost is
/// that of the noise floor and so much a trial.
void time_job(const Job& job, Steady::time_point end, Board& board) {
  const Miniature miniature(job.search, job.plan, job.backend);
  const double factor = miniature.factor();
  const auto left_s = [end] { return Seconds(end - Steady::now()).count(); };
  const auto time = [&](std::int64_t count, double seconds) {
    const auto on_call = [&](double signal_s) {
      const std::lock_guard lock(board.mutex);
      board.busy_stream = job.stream;
      board.busy_since = Steady::now();
      board.busy_signal_s = signal_s / factor;
    };
    return time_search(miniature.with_trials(count), job.backend, std::min(seconds, kSteadyS),
                       on_call);
  };
  const auto post = [&](bool whole, double wall_s, double cpu_s) {
    const std::lock_guard lock(board.mutex);
    board.loads[job.stream] = {whole && factor == 1 ? Basis::timed : Basis::scaled, wall_s * factor,
                               cpu_s * factor};
  };

  const std::int64_t trials = job.plan.trials;
  const double slow_cells_per_s = job.backend.kind == dsp::BackendKind::cuda ? 1e10 : 2e8;
  if (trials == 1 || job.plan.radar ||
      miniature.warm_up_cells() < slow_cells_per_s * left_s() / 4) {
    const SearchCost cost = time(job.plan.trials, left_s() / 2);
    return post(true, cost.wall_s, cost.cpu_s);
  }
  const SearchCost one = time(1, left_s() / 8);
  SearchCost cost = one;
  for (std::int64_t count = 1; count < trials;) {
    const double fitting = static_cast<double>(count) * left_s() / (2 * cost.shortest_run_s);
    // One trial is a small part of the cost, so the second bank may be far larger than the first.
    const auto next = std::min(trials, std::max(static_cast<std::int64_t>(std::min(fitting, 1e9)),
                                                std::int64_t{count == 1 ? 17 : 0}));
    if (next < std::min(2 * count, trials)) break;
    count = next;
    cost = time(count, left_s() / 2);
    const auto whole = [&](double of_one, double of_some) {
      // The floor can be no more than most of a larger bank's cost, whatever disturbed its timing.
      const double each = std::max(of_some - of_one, of_some / 8) / static_cast<double>(count - 1);
      return of_some + each * static_cast<double>(trials - count);
    };
    post(count == trials, whole(one.wall_s, cost.wall_s), whole(one.cpu_s, cost.cpu_s));
  }
}

void time_jobs(const std::vector<Job>& jobs, Steady::time_point end, Board& board) {
  for (std::size_t i = 0; i < jobs.size() && (i == 0 || Steady::now() < end); ++i) {
    const Seconds share = Seconds(end - Steady::now()) / static_cast<double>(jobs.size() - i);
    const auto turn = std::chrono::duration_cast<Steady::duration>(std::max(share, kShortestTurn));
    try {
      time_job(jobs[i], Steady::now() + turn, board);
    } catch (const std::exception& error) {
      const std::lock_guard lock(board.mutex);
      board.loads[jobs[i].stream].problem = error.what();
    }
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

/// For a stream that time did not allow: by the most similar search that it did.
void liken(const Job& job, const std::vector<Job>& others, std::vector<StreamLoad>& loads) {
  const auto apart = [](std::int64_t a, std::int64_t b) {
    return std::abs(std::log(static_cast<double>(a) / static_cast<double>(b)));
  };
  double nearest = std::numeric_limits<double>::infinity();
  for (const Job& other : others) {
    const StreamLoad known = loads[other.stream];
    const double distance = apart(job.plan.trials, other.plan.trials) +
                            apart(job.plan.frame_samples, other.plan.frame_samples) / 4;
    if ((known.basis != Basis::timed && known.basis != Basis::scaled) || distance >= nearest ||
        other.search.detector.index() != job.search.detector.index()) {
      continue;
    }
    nearest = distance;
    const double ratio = work_of(job.search, job.plan) / work_of(other.search, other.plan);
    loads[job.stream] = {Basis::likened, known.wall_s * ratio, known.cpu_s * ratio};
  }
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
    Job job{index, stream.settings.search(stream.settings.source.samples), *stream.search,
            stream.backend};
    const auto twin =
        std::ranges::find_if(jobs, [&](const Job& other) { return costs_the_same(job, other); });
    if (twin == jobs.end()) {
      jobs.push_back(std::move(job));
    } else {
      twin_of[index] = twin->stream;
    }
  }
  // The most work first, but those last that may use up the time in being set up.
  std::ranges::stable_sort(jobs, {}, [](const Job& job) {
    return std::pair(job.plan.host_bytes > (std::size_t{512} << 20), -job.plan.cells_per_s);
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
  for (const Job& job : jobs) {
    if (trial.streams[job.stream].basis == Basis::unknown) liken(job, jobs, trial.streams);
  }
  for (const auto& [stream, twin] : twin_of) trial.streams[stream] = trial.streams[twin];
  return trial;
}

}  // namespace chirpd::daemon
