// The CPU back end beside FFTW with VOLK, on one core. FFTW is under the GPL, so this program is
// built for measuring and never installed.
#include <fftw3.h>
#include <fmt/core.h>
#include <volk/volk.h>

#include <algorithm>
#include <cstdio>
#include <memory>
#include <volk/volk_alloc.hh>

#include "config/command_line.hpp"
#include "daemon/settings.hpp"
#include "tools/bench/burst/burst_benchmark.hpp"
#include "tools/bench/report.hpp"

namespace chirpd::bench {
namespace {

/// Converts a tile of frames, then takes each trial's chirp through all of them while it is cached.
class FftwChain {
 public:
  FftwChain(const ChirpWorkload& workload, int tile_frames)
      : workload_(workload),
        bins_(workload.bins()),
        tile_frames_(tile_frames),
        frames_(bins_ * tile_frames),
        product_(bins_),
        spectrum_(bins_),
        power_(bins_),
        plan_(fftwf_plan_dft_1d(workload.bins(), reinterpret_cast<fftwf_complex*>(product_.data()),
                                reinterpret_cast<fftwf_complex*>(spectrum_.data()), FFTW_FORWARD,
                                FFTW_MEASURE | FFTW_DESTROY_INPUT),
              fftwf_destroy_plan) {
    const auto table = workload.dechirp_table();
    table_.assign(table.begin(), table.end());
  }

  std::vector<Mark> pass() {
    std::vector<Mark> marks;
    const auto* samples = reinterpret_cast<const std::int16_t*>(workload_.samples().data());
    for (std::int64_t first = 0; first < workload_.frames(); first += tile_frames_) {
      const std::int64_t frames = std::min<std::int64_t>(tile_frames_, workload_.frames() - first);
      volk_16i_s32f_convert_32f(reinterpret_cast<float*>(frames_.data()),
                                samples + 2 * first * bins_, 1,
                                static_cast<unsigned>(2 * frames * bins_));
      for (int trial = 0; trial < workload_.trials(); ++trial) {
        for (std::int64_t frame = 0; frame < frames; ++frame) {
          volk_32fc_x2_multiply_32fc(product_.data(), &frames_[frame * bins_],
                                     &table_[trial * bins_], bins_);
          fftwf_execute(plan_.get());
          volk_32fc_magnitude_squared_32f(power_.data(), spectrum_.data(), bins_);
          add_hits(first + frame, trial, marks);
        }
      }
    }
    return marks;
  }

 private:
  void add_hits(std::int64_t frame, int trial, std::vector<Mark>& marks) const {
    // A loop that the compiler vectorises is quicker than VOLK's search for the maximum.
    int hits = 0;
    for (const float power : power_) hits += power >= threshold_ ? 1 : 0;
    for (unsigned bin = 0; hits > 0 && bin < bins_; ++bin) {
      if (power_[bin] >= threshold_)
        marks.push_back({frame, 1.0 * bin, workload_.rate_units(trial), power_[bin]});
    }
  }

  const ChirpWorkload& workload_;
  std::size_t bins_;
  int tile_frames_;
  float threshold_ = ChirpWorkload::threshold();
  volk::vector<lv_32fc_t> table_, frames_, product_, spectrum_;
  volk::vector<float> power_;
  std::unique_ptr<fftwf_plan_s, void (*)(fftwf_plan)> plan_;
};

int run(std::span<const std::string> args) {
  std::vector<config::Option> descriptions = Options::descriptions();
  descriptions.push_back({"burst", "", "Measure the burst detector, beside a plain spectrogram."});
  descriptions.push_back({"json", "", "Print a line of JSON."});
  const config::CommandLine line = config::parse_command_line(
      daemon::settings_table(),
      {"chirpd-fftw-bench", "[options]",
       "Measures the CPU back end beside FFTW with VOLK, on one core.", descriptions},
      args);
  if (line.reply) {
    fmt::print("{}", *line.reply);
    return 0;
  }
  const Options options(line);
  const dsp::Backend backend = dsp::choose_backend({.kind = dsp::BackendKind::cpu, .threads = 1});
  const bool burst = line.has("burst");
  const auto workload = std::make_shared<ChirpWorkload>(options.bins, burst ? 1 : options.trials,
                                                        backend, options.samples);
  Benchmark benchmark = (burst ? burst_benchmark : detector_benchmark)(workload, backend);
  for (const int tile_frames : {4, 16}) {
    const auto chain = std::make_shared<FftwChain>(*workload, tile_frames);
    benchmark.contenders.emplace_back(fmt::format("FFTW with VOLK, tiles of {}", tile_frames),
                                      workload, [chain] { return chain->pass(); });
  }
  const Report report(burst ? "burst" : "chirp", benchmark, backend,
                      time_in_turns(benchmark, options.passes));
  fmt::print("{}", line.has("json") ? report.json() : report.text());
  return report.correct() ? 0 : 1;
}

}  // namespace
}  // namespace chirpd::bench

int main(int argc, char** argv) {
  try {
    return chirpd::bench::run(std::vector<std::string>(argv + 1, argv + argc));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "chirpd-fftw-bench: %s\n", error.what());
    return 2;
  }
}
