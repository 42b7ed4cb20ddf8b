#include "config/settings.hpp"
#include "tools/bench/options.hpp"
#include "tools/bench/report.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/console.hpp"

namespace chirpd::chirpctl {
namespace {

config::Command command() {
  return {
      "chirpctl bench",
      "[options]",
      "Measures the whole chirp detector on noise with a few signals in it, and checks that it "
      "finds them. On a GPU it runs beside a plain cuFFT chain; on the CPU it runs on one thread "
      "and then on all. It exits with 1 if a signal is missed or invented.\n\n"
      "  chirpctl bench\n"
      "  chirpctl bench --backend cpu --points 1024 --rates 32",
      with_output_options(bench::Options::descriptions()),
      {config::Topic::backend}};
}

bool measure(const bench::Options& options, const dsp::Backend& backend, bool as_table) {
  const bench::ChirpWorkload workload(options.bins, options.trials, backend);
  std::vector<bench::Contender> contenders{bench::detector_contender(workload, backend)};
  if (backend.kind == dsp::BackendKind::cuda) {
    const auto baselines = bench::cufft_contenders(workload, backend.device);
    contenders.insert(contenders.end(), baselines.begin(), baselines.end());
  }
  const bench::Report report(workload, backend, bench::race(workload, contenders, options.passes));
  print_result(as_table ? report.text() : report.json());
  flush_results();
  return report.correct();
}

}  // namespace

int run_bench(std::span<const std::string> args) {
  const config::CommandLine line = config::parse_command_line(command(), args);
  if (line.reply) return reply(*line.reply);
  const bool as_table = wants_table(line);
  const bench::Options options(line);
  const dsp::Backend backend = dsp::choose_backend(config::load_settings(line).backend);
  bool correct = true;
  if (backend.kind == dsp::BackendKind::cpu && backend.threads > 1) {
    correct = measure(options, dsp::choose_backend({.kind = backend.kind, .threads = 1}), as_table);
  }
  return measure(options, backend, as_table) && correct ? 0 : 1;
}

}  // namespace chirpd::chirpctl
