#include "daemon/check/load_trial.hpp"

#include <algorithm>
#include <cmath>
#include <condition_variable>
#include <ctime>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "daemon/check/busy_samples.hpp"

namespace chirpd::daemon {
namespace {

using Basis = StreamLoad::Basis;
using Steady = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

constexpr double kSteadyS = 0.12;  ///< Enough of a search's full batches to know its speed.

/// Times a new detector on busy_samples(): its warm-up, and then about `seconds` of ever larger
/// batches. `on_call` hears how many seconds of signal each call is about to search, and 0 before
/// the detector is made. Throws as dsp::make_detector does.
StreamLoad time_search(const dsp::Search& search, const dsp::Backend& backend, double seconds,
                       const std::function<void(double)>& on_call) {
  const auto now_s = [began = Steady::now()] { return Seconds(Steady::now() - began).count(); };
  on_call(0);
  const auto detector = dsp::make_detector(search, backend);
  const dsp::Plan& plan = detector->plan();
  const dsp::SampleMemory loop = busy_samples(search, plan, backend.kind);
  const double samples_per_s =
      plan.cadence ? plan.cadence->samples_per_s() : search.input.sample_rate_hz;
  dsp::Findings findings;
  std::size_t at = 0;
  double took_s = 0;
  const auto run = [&](std::int64_t samples) {
    const double signal_s = static_cast<double>(samples) / samples_per_s;
    on_call(signal_s);
    const double start_s = now_s();
    const std::clock_t start_ticks = std::clock();
    for (std::size_t left = samples * search.input.sample_bytes(); left > 0;) {
      const std::size_t part = std::min(left, loop.bytes().size() - at);
      detector->push(loop.bytes().subspan(at, part), findings);
      findings.clear();
      at = (at + part) % loop.bytes().size();
      left -= part;
    }
    detector->drain(findings);
    took_s = now_s() - start_s;
    const double cpu_s = static_cast<double>(std::clock() - start_ticks) / CLOCKS_PER_SEC;
    return StreamLoad{Basis::timed, took_s / signal_s, cpu_s / signal_s};
  };

  // A search may look ahead, and then its work starts only after the latency.
  const double lead_s = plan.warm_up_s + plan.latency_s;
  const std::int64_t lead = std::llround(lead_s * samples_per_s) + plan.frame_samples;
  run(lead);

  // Whole hops, and enough of them to hold an update of the noise floor, unless that takes long.
  constexpr double kLongS = 0.25;
  const double end_s = now_s() + seconds;
  const std::int64_t hops = std::max<std::int64_t>(lead / plan.hop_samples, 1);
  std::int64_t samples =
      plan.hop_samples * (took_s > kLongS ? std::min<std::int64_t>(hops, 8) : hops);
  StreamLoad cost = run(samples);
  while (now_s() + took_s < end_s) {
    const bool grow = took_s < seconds / 8;
    if (grow) samples *= 2;
    const StreamLoad next = run(samples);
    if (grow || next.wall_s < cost.wall_s) cost = next;
  }

  return cost;
}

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
      load = time_search(job.search, job.backend, std::min(share_s / 2, kSteadyS), on_call);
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
