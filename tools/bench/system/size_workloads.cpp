#include <fmt/core.h>
#include <unistd.h>

#include <fstream>
#include <sstream>

#include "dsp/core/settings/text.hpp"
#include "dsp/cuda/backend.hpp"
#include "tools/bench/system/bursts.hpp"
#include "tools/bench/whole_search.hpp"
#include "tools/bench/workloads.hpp"
#include "tools/chirpctl/client/json_object.hpp"
#include "tools/chirpctl/process/interrupt.hpp"
#include "tools/chirpctl/process/private_daemon.hpp"

namespace chirpd::bench {
namespace {

using namespace chirpctl;

constexpr double kNominalRateHz = 1e6;

/// `times` the length of the `chirp` workload's.
Bursts recording_for(const Trial& trial, int times) {
  const std::int64_t frames = cells_for(trial.backend) / Bursts::kBins / 256;
  return {{times * frames, 128}, trial.backend.kind};
}

/// One detector, which searches a recording some number of times over with no break.
class Replay {
 public:
  Replay(const Bursts& bursts, int trials, const dsp::Backend& backend)
      : bursts_(bursts),
        trials_(trials),
        detector_(dsp::make_detector(Bursts::search(trials, kNominalRateHz), backend)) {}

  [[nodiscard]] double cells() const { return static_cast<double>(bursts_.samples() * trials_); }

  [[nodiscard]] Result time(const std::string& name, std::int64_t plays, int passes) const {
    const Contender contender(name, &bursts_, [this, plays] { return play(plays); });
    return time_in_turns({"", {}, kCells, cells() * static_cast<double>(plays), {contender}},
                         passes)
        .front();
  }

 private:
  [[nodiscard]] Bursts::Found play(std::int64_t plays) const {
    Bursts::Found found{plays};
    for (const dsp::Detection& one : search_whole(*detector_, bursts_.bytes(), plays))
      found.samples.push_back(one.sample);
    return found;
  }

  const Bursts& bursts_;
  int trials_;
  std::unique_ptr<dsp::Detector> detector_;
};

/// Resident on the host, less what is free on the GPU. Only a change in it means anything.
double memory_mark(const Trial& trial) {
  double mapped_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  const std::size_t free = trial.on_gpu() ? dsp::cuda::free_device_bytes(trial.backend.device) : 0;
  return resident_pages * static_cast<double>(::sysconf(_SC_PAGESIZE)) - static_cast<double>(free);
}

/// Runs `chirpctl scan` once. The time is the one that it reports, which leaves out its start.
std::pair<double, Bursts::Found> run_one_scan(const std::vector<std::string>& words) {
  const PrivateFolder folder;
  ChildProcess scan(words, {.out = folder.file("out"), .err = folder.file("log")});
  std::optional<int> status;
  while (!(status = scan.wait(std::chrono::milliseconds(50)))) {
    if (interrupted()) throw std::runtime_error("interrupted");
  }
  std::ostringstream text;
  text << std::ifstream(folder.file("log")).rdbuf();
  const std::string log = text.str();
  constexpr std::string_view kBefore = "searched in ";
  const std::size_t at = log.rfind(kBefore);
  if (status != 0 || at == std::string::npos) {
    std::string problem = "chirpctl scan failed.";
    for (const std::string_view line : dsp::split(log, '\n')) problem.append("\n  ").append(line);
    throw std::runtime_error(problem);
  }
  const std::size_t from = at + kBefore.size();
  const double seconds =
      dsp::Bounds{dsp::Unit::seconds, 0, 1e9}.parse(log.substr(from, log.find('\n', from) - from));
  Bursts::Found found;
  std::ifstream events(folder.file("out"));
  for (std::string line; std::getline(events, line);) {
    const auto event = JsonObject::parse(line);
    if (event && event->text("type") == "detection")
      found.samples.push_back(event->integer("sample"));
  }
  return {seconds, found};
}

}  // namespace

void measure_scan(const Trial& trial) {
  constexpr int kRates = 1024;
  // Long enough that loading the GPU's kernels, at their first use, hardly counts.
  const Bursts bursts = recording_for(trial, trial.on_gpu() ? 3 : 1);
  const Replay alone(bursts, kRates, trial.backend);
  const Result baseline = alone.time("the detector alone", 1, trial.options.passes);

  const PrivateFolder folder;
  const std::string_view samples(reinterpret_cast<const char*>(bursts.bytes().data()),
                                 bursts.bytes().size());
  std::vector<std::string> words = trial.backend_flags();
  words.insert(
      words.begin(),
      {"/proc/self/exe", "scan", folder.write("samples.bin", samples), "--json", "--config",
       folder.write("scan.conf", settings_text(Bursts::search(kRates, kNominalRateHz)))});
  Result ours{"chirpctl scan", 0, {}};
  std::vector<double> seconds;
  for (int pass = 0; pass < trial.options.passes; ++pass) {
    const auto [took_s, found] = run_one_scan(words);
    seconds.push_back(took_s);
    if (ours.score.perfect()) ours.score = bursts.score(found);
  }
  ours.per_s = alone.cells() / quantile(seconds, 0.5);
  trial.show({fmt::format("a cached file of {} MiB, {} rates", samples.size() >> 20U, kRates),
              {{"rates", kRates}, {"samples", bursts.samples()}},
              kCells,
              0,
              {}},
             {ours, baseline});
}

void measure_scaling(const Trial& trial) {
  constexpr int kRates = 256;
  constexpr int kTimes = 10;
  const int passes = trial.options.passes;
  const Bursts bursts = recording_for(trial, 1);
  const auto benchmark = [&](const char* what, int rates, int plays) {
    return Benchmark{fmt::format("{} times the {}", kTimes, what),
                     {{"rates", rates}, {"samples", plays * bursts.samples()}},
                     kCells,
                     0,
                     {}};
  };
  const Replay replay(bursts, kRates, trial.backend);
  const Result usual = replay.time("at the usual size", 1, passes);
  const double before = memory_mark(trial);
  Result longer = replay.time("chirpd", kTimes, passes);
  longer.notes = {{"memory_growth_bytes", memory_mark(trial) - before}};
  trial.show(benchmark("samples", kRates, kTimes), {longer, usual});
  trial.show(benchmark("rates", kTimes * kRates, 1),
             {Replay(bursts, kTimes * kRates, trial.backend).time("chirpd", 1, passes), usual});
}

}  // namespace chirpd::bench
