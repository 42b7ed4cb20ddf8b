#include <fmt/core.h>

#include <array>

#include "config/settings.hpp"
#include "daemon/settings.hpp"
#include "dsp/core/errors.hpp"
#include "dsp/core/settings/text.hpp"
#include "tools/bench/busy_benchmark.hpp"
#include "tools/bench/encode_benchmark.hpp"
#include "tools/bench/limits.hpp"
#include "tools/bench/report.hpp"
#include "tools/bench/selection.hpp"
#include "tools/bench/sensitivity/curve_report.hpp"
#include "tools/bench/system/system_workloads.hpp"
#include "tools/bench/workloads.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::chirpctl {
namespace {

void time_and_show(const Trial& trial, const bench::Benchmark& benchmark) {
  trial.show(benchmark, bench::time_in_turns(benchmark, trial.options.passes));
}

void measure_limits(const Trial& trial) {
  for (const bench::Benchmark& benchmark : bench::limit_benchmarks(trial.backend))
    time_and_show(trial, benchmark);
}

void measure_busy(const Trial& trial) {
  for (const bench::Busy band : bench::kBusyBands)
    time_and_show(trial, bench::busy_benchmark(band, trial.backend));
}

void measure_encode(const Trial& trial) { time_and_show(trial, bench::encode_benchmark()); }

struct SystemWorkload {
  std::string_view name;
  void (*measure)(const Trial&);
};

constexpr auto kSystemWorkloads = std::to_array<SystemWorkload>({
    {"busy", measure_busy},
    {"encode", measure_encode},
    {"limits", measure_limits},
    {"scaling", measure_scaling},
    {"scan", measure_scan},
    {"ingest", measure_ingest},
    {"latency", measure_latency},
    {"events", measure_events},
});

config::Command speed_command(const bench::Names& workloads) {
  return {
      "chirpctl bench",
      "[WORKLOAD...] [options]",
      fmt::format(
          "Measures whole detectors on noise with a few signals in it, and checks that they "
          "find them. On a GPU they run beside a plain cuFFT chain; on the CPU they run on one "
          "thread and then on all. It exits with 1 if a signal is missed or invented.\n\n"
          "WORKLOAD is {}. With none named it runs them all, or only chirp if --points or "
          "--rates is given. These run only when named: {}. The last three start a real chirpd. "
          "chirpctl bench sensitivity measures how weak a signal they find, and has a --help of "
          "its own. "
          "chirpctl bench scoreboard counts how often one signal is one event, and has a --help of "
          "its own.\n\n"
          "  chirpctl bench\n"
          "  chirpctl bench chirp --backend cpu --points 1024 --rates 32",
          dsp::alternatives(workloads), dsp::alternatives(bench::names_in(kSystemWorkloads))),
      with_output_options(bench::Options::descriptions()),
      {dsp::Topic::backend}};
}

config::Command sensitivity_command(const bench::Names& cases) {
  return {"chirpctl bench sensitivity",
          "[CASE...] [options]",
          fmt::format("Measures the probability of detection against SNR beside an ideal "
                      "detector's, and the loss where each finds 50% and 90%. CASE is {}. With "
                      "none named it runs them all.\n\n{}\n\n"
                      "  chirpctl bench sensitivity dispersed lfm --signals 5000",
                      dsp::alternatives(cases), bench::kSensitivityTerms),
          with_output_options(bench::SensitivityOptions::descriptions()),
          {dsp::Topic::backend}};
}

std::vector<dsp::Backend> backends_for(const bench::Workload& workload,
                                       const dsp::Backend& chosen) {
  if (chosen.kind == dsp::BackendKind::cpu ? chosen.threads == 1 : !workload.also_on_one_core) {
    return {chosen};
  }
  return {dsp::choose_backend({.kind = dsp::BackendKind::cpu, .threads = 1}), chosen};
}

bool show(const bench::Report& report, bool as_table) {
  print_result(as_table ? report.text() : report.json());
  flush_results();
  return report.correct();
}

bool measure(const bench::Workload& workload, const bench::Options& options,
             const dsp::Backend& backend, bool as_table) {
  const bench::Benchmark benchmark = workload.prepare(options, backend);
  return show({workload.name, benchmark, backend, bench::time_in_turns(benchmark, options.passes)},
              as_table);
}

bool measure(const SystemWorkload& workload, const bench::Options& options,
             const dsp::Backend& backend, bool as_table) {
  catch_interrupts();  // They leave files and programs to be cleared away.
  bool correct = true;
  workload.measure(
      {options, backend, [&](const bench::Benchmark& benchmark, const auto& results) {
         correct = show({workload.name, benchmark, backend, results}, as_table) && correct;
         if (interrupted()) throw std::runtime_error("interrupted");
       }});
  return correct;
}

int run_speed(std::span<const std::string> args) {
  bench::Names names = bench::names_in(bench::workloads());
  const config::Command command = speed_command(names);
  for (const SystemWorkload& workload : kSystemWorkloads) names.push_back(workload.name);
  config::CommandLine line = bench::parse_with_names(command, args, names, "workload");
  if (line.reply) return reply(*line.reply);
  const bool as_table = wants_table(line);
  const bench::Options options(line);
  if (line.has("points") || line.has("rates") || line.has("samples")) {
    if (line.operands.empty()) line.operands = {"chirp"};
    if (!bench::selects(line, "chirp")) {
      throw config::Error(
          "--points, --rates and --samples size the chirp workload, which is not named.");
    }
  }
  const dsp::Backend chosen =
      dsp::choose_backend(dsp::backend_request(daemon::load_settings(line).values));
  bool correct = true;
  bool measured = false;
  for (const bench::Workload& workload : bench::workloads()) {
    if (!bench::selects(line, workload.name)) continue;
    for (const dsp::Backend& backend : backends_for(workload, chosen)) {
      try {
        correct = measure(workload, options, backend, as_table) && correct;
        measured = true;
      } catch (const dsp::SettingError& error) {
        // A small card that cannot hold one workload still shows the others.
        if (!line.operands.empty() || !measured) throw;
        warn(fmt::format("{} is left out: {}", workload.name, error.what()));
      }
    }
  }
  for (const SystemWorkload& workload : kSystemWorkloads) {
    if (line.operands.empty() || !bench::selects(line, workload.name)) continue;
    correct = measure(workload, options, chosen, as_table) && correct;
  }
  return correct ? 0 : 1;
}

int run_sensitivity(std::span<const std::string> args) {
  const auto cases = bench::sensitivity_cases();
  const bench::Names names = bench::names_in(cases);
  const auto line = bench::parse_with_names(sensitivity_command(names), args, names, "case");
  if (line.reply) return reply(*line.reply);
  const bool as_table = wants_table(line);
  const bench::SensitivityOptions options(line);
  const dsp::Backend backend =
      dsp::choose_backend(dsp::backend_request(daemon::load_settings(line).values));
  if (as_table) print_result(fmt::format("{}\n", bench::kSensitivityTerms));
  for (const bench::SensitivityCase& each : cases) {
    if (!bench::selects(line, each.name)) continue;
    const bench::Curve curve = bench::measure_curve(each, backend, options.signals, options.seed);
    print_result(as_table ? '\n' + bench::curve_text(each, backend, curve)
                          : bench::curve_json(each, backend, curve));
    flush_results();
  }
  return 0;
}

}  // namespace

int run_bench(std::span<const std::string> args) {
  if (!args.empty() && args[0] == "sensitivity") return run_sensitivity(args.subspan(1));
  if (!args.empty() && args[0] == "scoreboard") return run_scoreboard(args.subspan(1));
  return run_speed(args);
}

}  // namespace chirpd::chirpctl
