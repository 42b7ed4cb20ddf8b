#include <fmt/format.h>
#include <malloc.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string>
#include <system_error>
#include <vector>

#include "config/command_line.hpp"
#include "config/settings.hpp"
#include "daemon/check/load_report.hpp"
#include "daemon/check/plan_report.hpp"
#include "daemon/daemon.hpp"
#include "daemon/settings.hpp"
#include "dsp/core/memory.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/formats/waveform_file.hpp"

namespace chirpd::daemon {
namespace {

constexpr int kDone = 0;
constexpr int kFailed = 1;
constexpr int kWrongSettings = 2;

config::Command command() {
  return {
      .name = "chirpd",
      .usage = "[settings]",
      .about =
          "Searches live samples from ZeroMQ for signals, and publishes what it finds as JSON "
          "events. Runs in the foreground until SIGTERM or SIGINT, and reads its settings again on "
          "SIGHUP. Exits with 0 when done, 1 after "
          "a failure and 2 for wrong settings.",
      .options = {{"check", "",
                   "Check the settings, print the plan, time each search briefly to tell whether "
                   "this machine will keep up, and exit."}},
      .topics = config::all_topics(),
  };
}

void say(std::string_view text) {
  std::fputs(fmt::format("chirpd: {}\n", dsp::printable_message(text)).c_str(), stderr);
}

/// No loop reads the signals any more, and stderr may be blocked.
int fail(std::string_view problem, int status) {
  sigset_t stop;
  sigemptyset(&stop);
  sigaddset(&stop, SIGTERM);
  sigaddset(&stop, SIGINT);
  pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
  say(problem);
  return status;
}

int print(const std::string& text) {
  if (std::fputs(text.c_str(), stdout) >= 0 && std::fflush(stdout) == 0) return kDone;
  std::perror("chirpd: cannot write to stdout");
  return kFailed;
}

/// libzmq aborts, in places, when it cannot have a descriptor.
void reserve_descriptors(std::size_t sources) {
  constexpr rlim_t kPerSource = 20;
  constexpr rlim_t kBeside = 96;
  const rlim_t needed = kBeside + kPerSource * sources;
  rlimit limit{};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  if (limit.rlim_max < needed) {
    throw std::runtime_error(
        fmt::format("{} open files are needed for these sources, and ulimit -Hn allows {}", needed,
                    limit.rlim_max));
  }
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

/// glibc gives each thread a heap that reserves 64 MiB, all of which counts against `ulimit -v`.
void share_one_heap_if_confined() {
#ifdef __GLIBC__
  rlimit limit{};
  if (getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) mallopt(M_ARENA_MAX, 1);
#endif
}

config::Settings settings_from(const config::CommandLine& line, const io::Warn& warn) {
  return load_settings(
      line, [&](const std::string& path) { return io::read_waveform_aloud(path, warn, warn); });
}

int serve(const config::CommandLine& line, const config::Settings& settings) {
  // Before the plan, since choosing the GPU starts threads.
  Daemon::block_signals();
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);  // A limit on the size of files acts as a full disk.
  const RunPlan plan = plan_run(settings);
  reserve_descriptors(plan.sources.size());

  Log log(STDERR_FILENO);
  const auto read_again = [&] {
    config::Settings next = settings_from(line, [&](std::string_view text) { log.write(text); });
    reserve_descriptors(sources_of(next).size());
    return next;
  };
  Daemon daemon(plan, Providers{detectors_on, read_again}, log);
  const Daemon::Outcome outcome = daemon.run();
  const int status = outcome.failed ? kFailed : kDone;
  if (outcome.abandoned) {
    log.flush();
    std::_Exit(status);
  }
  return status;
}

int check(const RunPlan& plan) {
  if (print(plan_report(plan)) != kDone) return kFailed;
  const LoadTrial trial = time_streams(plan, std::chrono::seconds(2));
  const int cores = dsp::choose_backend({.kind = dsp::BackendKind::cpu}).threads;
  const int status = print(load_report(plan, trial.streams, cores));
  if (trial.abandoned) std::_Exit(status);
  return status;
}

int run(const std::vector<std::string>& args) {
  const config::CommandLine line = config::parse_command_line(settings_table(), command(), args);
  if (line.reply) return print(*line.reply);
  share_one_heap_if_confined();
  const config::Settings settings = settings_from(line, say);
  if (!line.has("check")) return serve(line, settings);
  const RunPlan plan = plan_run(settings);
  for (const std::string& warning : plan.access.warnings) say("warning: " + warning);
  return check(plan);
}

}  // namespace
}  // namespace chirpd::daemon

int main(int argc, char** argv) {
  using namespace chirpd;
  using namespace chirpd::daemon;
  try {
    return run({argv + 1, argv + argc});
  } catch (const config::Error& error) {
    return fail(error.what(), kWrongSettings);
  } catch (const std::bad_alloc&) {
    return fail("this needs " + dsp::describe_exhaustion(), kFailed);
  } catch (const std::system_error& error) {
    const bool thread = error.code() == std::errc::resource_unavailable_try_again;
    return fail(thread ? "no more threads may start, or a stack needs " + dsp::describe_exhaustion()
                       : error.what(),
                kFailed);
  } catch (const std::exception& error) {
    return fail(error.what(), kFailed);
  }
}
