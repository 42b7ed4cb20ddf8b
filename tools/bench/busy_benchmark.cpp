#include <algorithm>
#include <cmath>
#include <memory>

#include "tools/bench/whole_search.hpp"
#include "tools/bench/workloads.hpp"
#include "tools/synth/busy_bands.hpp"
#include "tools/synth/ci16_recording.hpp"

namespace chirpd::bench {
namespace {

struct BusySearch {
  std::string name;
  double sample_rate_hz;
  dsp::DetectorSearch detector;
  synth::Signal (*signals)(std::int64_t, std::mt19937_64&);
};

/// One tile of ci16, which is searched over and over without a break.
struct BusyTile {
  dsp::SampleMemory memory;
  bool crowded;

  BusyTile(const synth::Signal& samples, bool is_crowded, dsp::BackendKind kind)
      : memory(samples.size() * synth::Ci16Recording::kFormat.bytes(), kind), crowded(is_crowded) {
    constexpr float kNoiseCounts = 100;  // Leaves 50 dB for the signals.
    auto* out = reinterpret_cast<std::int16_t*>(memory.bytes().data());
    for (const auto value : samples) {
      *out++ = static_cast<std::int16_t>(std::lrint(kNoiseCounts * value.real()));
      *out++ = static_cast<std::int16_t>(std::lrint(kNoiseCounts * value.imag()));
    }
  }

  [[nodiscard]] Score score(int detections) const {
    return crowded ? Score{.unchecked = detections} : Score{.strays = detections};
  }
};

Benchmark busy_benchmark(const BusySearch& busy, const dsp::Backend& backend) {
  dsp::Search search;
  search.input = {synth::Ci16Recording::kFormat, busy.sample_rate_hz, 1420e6};
  search.reporting.max_events_per_s = 1e9;
  search.detector = busy.detector;
  const WholeSearch detector(search, backend);
  const dsp::Plan& plan = detector.plan();

  const bool gpu = backend.kind == dsp::BackendKind::cuda;
  const std::int64_t samples = gpu || plan.trials == 1 ? 1 << 22 : 1 << 20;
  const int repeats = gpu ? 4 : 1;
  Benchmark benchmark{busy.name,
                      {{"trials", plan.trials}, {"frame_samples", plan.frame_samples}},
                      kSamples,
                      static_cast<double>(samples * repeats),
                      {}};
  std::mt19937_64 random(1);
  const synth::Signal quiet = synth::noise(samples, random);
  synth::Signal crowd = busy.signals(samples, random);
  std::ranges::transform(crowd, quiet, crowd.begin(), std::plus());
  for (const bool crowded : {true, false}) {
    const auto tile = std::make_shared<BusyTile>(crowded ? crowd : quiet, crowded, backend.kind);
    benchmark.contenders.emplace_back(crowded ? "busy" : "noise", tile, [=] {
      return static_cast<int>(detector(tile->memory.bytes(), repeats).size());
    });
  }
  return benchmark;
}

}  // namespace

void measure_busy(const Trial& trial) {
  const std::vector<BusySearch> searches{
      {"chirp, 257 rates, packets in 2% of the band", 20e6,
       dsp::ChirpSearch{.rates_hz_s = dsp::BankRange{-128e7, 128e7, 1e7}}, synth::packet_band},
      {"chirp, 65536 points, 3000 keyed carriers", 1e6,
       dsp::ChirpSearch{.fft_size = synth::kKeyedBins}, synth::keyed_carriers},
      {"burst, packets in 2% of the band", 20e6, dsp::BurstSearch{}, synth::packet_band},
      {"envelope, three radars", 20e6, dsp::PulseSearch{}, synth::three_radars},
      {"pulse, 256 DMs, three radars", 2.5e6,
       dsp::PulseSearch{.dm = dsp::BankRange{1, 256, 1}, .max_width{512}}, synth::three_radars}};
  for (const BusySearch& busy : searches) trial.time(busy_benchmark(busy, trial.backend));
}

}  // namespace chirpd::bench
