#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <iterator>

#include "config/settings.hpp"
#include "daemon/settings.hpp"
#include "dsp/core/errors.hpp"
#include "dsp/core/settings/text.hpp"
#include "tools/bench/burst/burst_benchmark.hpp"
#include "tools/bench/chirp/chirp_benchmark.hpp"
#include "tools/bench/dedispersion/dedispersion_benchmark.hpp"
#include "tools/bench/drift/drift_benchmark.hpp"
#include "tools/bench/limits.hpp"
#include "tools/bench/pulse/pulse_benchmark.hpp"
#include "tools/bench/range_doppler/radar_benchmark.hpp"
#include "tools/bench/report.hpp"
#include "tools/bench/selection.hpp"
#include "tools/bench/sensitivity/brute_force.hpp"
#include "tools/bench/sensitivity/curve.hpp"
#include "tools/bench/workloads.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::chirpctl {
namespace {

using bench::Trial;
using bench::Watched;

/// A workload that is measured at several sizes has an entry for each, under one name.
struct Workload {
  std::string_view name;
  void (*measure)(const Trial&);  ///< Throws dsp::SettingError where the back end cannot run it.
  bool also_on_one_core = false;  ///< Even where the back end is a GPU.
};

template <auto Prepare, auto... Size>
void measure(const Trial& trial) {
  trial.time(Prepare(Size..., trial.backend));
}

void measure_chirp(const Trial& trial) {
  trial.time(bench::chirp_benchmark(trial.options, trial.backend));
}

void measure_limits(const Trial& trial) {
  for (const bench::Benchmark& limit : bench::limit_benchmarks(trial.backend)) trial.time(limit);
}

constexpr auto kUsualWorkloads = std::to_array<Workload>({
    {"chirp", measure_chirp},
    {"pulse", measure<bench::pulse_benchmark, 4096>},
    {"pulse", measure<bench::pulse_benchmark, 32768>},
    {"envelope", measure<bench::envelope_benchmark>, true},
    {"burst", bench::measure_burst, true},
    {"fmcw", bench::measure_fmcw, true},
    {"pulsed", bench::measure_pulsed},
    {"viewer", measure<bench::viewer_benchmark, Watched::one_rate>},
    {"viewer", measure<bench::viewer_benchmark, Watched::rates>},
    {"viewer", measure<bench::viewer_benchmark, Watched::envelope>},
    {"viewer", measure<bench::viewer_benchmark, Watched::wide_envelope>},
    {"viewer", measure<bench::viewer_benchmark, Watched::dms>},
    {"viewer", measure<bench::viewer_benchmark, Watched::fmcw>},
});

/// These run only when named, and only on the chosen back end.
constexpr auto kSystemWorkloads = std::to_array<Workload>({
    {"busy", bench::measure_busy},
    {"channels", measure<bench::channels_benchmark, 2>},
    {"channels", measure<bench::channels_benchmark, 8>},
    {"dedispersion", bench::measure_dedispersion},
    {"angles", bench::measure_angles},
    {"drift", bench::measure_drift},
    {"encode", bench::measure_encode},
    {"limits", measure_limits},
    {"scaling", bench::measure_scaling},
    {"scan", bench::measure_scan},
    {"udp", bench::measure_udp},
    {"ingest", bench::measure_ingest},
    {"latency", bench::measure_latency},
    {"events", bench::measure_events},
    {"nats", bench::measure_nats},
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
          "--rates is given. These run only when named: {}. The last four start a real chirpd, "
          "and nats needs nats-server. "
          "chirpctl bench sensitivity measures how weak a signal they find, and has a --help of "
          "its own. chirpctl bench scoreboard counts how often one signal is one event, and has a "
          "--help of its own. chirpctl bench objects scores how well a radar follows things, and "
          "has a --help of its own.\n\n"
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
                      "none named it runs them all. sub-bands compares incoherent dedispersion "
                      "with brute force instead.\n\n{}\n\n"
                      "  chirpctl bench sensitivity dispersed lfm --signals 5000",
                      dsp::alternatives(cases), bench::kSensitivityTerms),
          with_output_options({{"signals", "N", "Sent at each SNR, from 20 to 1M. Default: 1000."},
                               {"seed", "N", "Picks the noise and the signals. Default: 1."}}),
          {dsp::Topic::backend}};
}

std::vector<dsp::Backend> backends_for(const Workload& workload, const dsp::Backend& chosen) {
  if (chosen.kind == dsp::BackendKind::cpu ? chosen.threads == 1 : !workload.also_on_one_core) {
    return {chosen};
  }
  return {dsp::choose_backend({.kind = dsp::BackendKind::cpu, .threads = 1}), chosen};
}

int run_speed(std::span<const std::string> args) {
  bench::Names names = bench::names_in(kUsualWorkloads);
  const config::Command command = speed_command(names);
  std::ranges::copy(bench::names_in(kSystemWorkloads), std::back_inserter(names));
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
  const dsp::Backend chosen = chosen_backend(daemon::load_settings(line));
  bool correct = true;
  const auto run = [&](const Workload& workload, const dsp::Backend& backend) {
    const auto show = [&](const bench::Benchmark& benchmark, const auto& results) {
      const bench::Report report(workload.name, benchmark, backend, results);
      print_result(as_table ? report.text() : report.json());
      flush_results();
      correct = correct && report.correct();
      if (interrupted()) throw std::runtime_error("interrupted");
    };
    workload.measure({options, backend, show});
  };
  bool measured = false;
  for (const Workload& workload : kUsualWorkloads) {
    if (!bench::selects(line, workload.name)) continue;
    for (const dsp::Backend& backend : backends_for(workload, chosen)) {
      try {
        run(workload, backend);
        measured = true;
      } catch (const dsp::SettingError& error) {
        // A small card that cannot hold one workload still shows the others.
        if (!line.operands.empty() || !measured) throw;
        warn(fmt::format("{} is left out: {}", workload.name, error.what()));
      }
    }
  }
  for (const Workload& workload : kSystemWorkloads) {
    if (line.operands.empty() || !bench::selects(line, workload.name)) continue;
    catch_interrupts();  // They leave files and programs to be cleared away.
    run(workload, chosen);
  }
  return correct ? 0 : 1;
}

int run_sensitivity(std::span<const std::string> args) {
  const auto cases = bench::sensitivity_cases();
  bench::Names names = bench::names_in(cases);
  names.emplace_back("sub-bands");
  const auto line = bench::parse_with_names(sensitivity_command(names), args, names, "case");
  if (line.reply) return reply(*line.reply);
  const bool as_table = wants_table(line);
  const int signals = config::count_option<int>(line, "signals", 20, 1e6).value_or(1000);
  const int seed = config::count_option<int>(line, "seed", 0, 1e9).value_or(1);
  const dsp::Backend backend = chosen_backend(daemon::load_settings(line));
  if (as_table) print_result(fmt::format("{}\n", bench::kSensitivityTerms));
  for (const bench::SensitivityCase& each : cases) {
    if (!bench::selects(line, each.name)) continue;
    const bench::Curve curve = bench::measure_curve(each, backend, signals, seed);
    print_result(as_table ? '\n' + bench::curve_text(each, backend, curve)
                          : bench::curve_json(each, backend, curve));
    flush_results();
  }
  for (const bench::SubBandCase& each : bench::kSubBandCases) {
    if (!bench::selects(line, "sub-bands")) break;
    const auto score = bench::compare_with_brute_force(each, backend, signals, seed);
    print_result(bench::describe_score(each, score, !as_table));
    flush_results();
  }
  return 0;
}

}  // namespace

int run_bench(std::span<const std::string> args) {
  if (!args.empty() && args[0] == "sensitivity") return run_sensitivity(args.subspan(1));
  if (!args.empty() && args[0] == "scoreboard") return run_scoreboard(args.subspan(1));
  if (!args.empty() && args[0] == "objects") return run_objects_bench(args.subspan(1));
  return run_speed(args);
}

}  // namespace chirpd::chirpctl
