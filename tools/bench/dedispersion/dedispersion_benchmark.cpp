#include "tools/bench/dedispersion/dedispersion_benchmark.hpp"

#include <algorithm>
#include <cmath>
#include <complex>
#include <memory>
#include <numbers>
#include <random>

#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/pulse/design.hpp"
#include "dsp/detectors/pulse/incoherent/engine.hpp"
#include "tools/bench/whole_search.hpp"

namespace chirpd::bench {
namespace {

namespace incoherent = dsp::incoherent;
using Kind = dsp::SampleFormat::Kind;

constexpr int kSkyChannels = 1024;
constexpr int kSkyDms = 2000;
constexpr double kSkyDmStep = 0.05;  ///< Just under a spectrum of sweep.
constexpr double kBurstDm = 60;
constexpr Unit kSpectra{"spectra_per_s", "kspectra/s", 1e3};
constexpr Unit kSignalSeconds{"signal_s_per_s", "times real time", 1};

/// 400 MHz at 1.4 GHz, every 64 us.
dsp::Search spectra_search(double max_width) {
  dsp::Search search;
  search.input = {.format = {Kind::signed_integer, 8, false},
                  .sample_rate_hz = 15625,
                  .center_freq_hz = 1400e6,
                  .channels = kSkyChannels,
                  .channel_hz = 400e6 / kSkyChannels};
  search.threshold.value = 1e-5;
  search.detector = dsp::PulseSearch{
      .dm = dsp::BankRange{0, (kSkyDms - 1) * kSkyDmStep, kSkyDmStep}, .max_width{max_width}};
  return search;
}

/// The sum of eight bytes, which is about Gaussian, with a deviation of 1.
float quick_noise(std::mt19937_64& random) {
  constexpr std::uint64_t kEvenBytes = 0x00FF00FF00FF00FF;
  const std::uint64_t bytes = random();
  const std::uint64_t pairs = (bytes & kEvenBytes) + (bytes >> 8 & kEvenBytes);
  const auto sum = static_cast<int>(pairs * 0x0001000100010001 >> 48);
  return static_cast<float>(sum - 1020) / 209.0F;
}

/// One block of pixels on the back end, with a burst in it.
class TransformWorkload {
 public:
  static constexpr int kBurstTime = 700;

  explicit TransformWorkload(const dsp::Backend& backend)
      : design(incoherent::make_design(spectra_search(8), backend)),
        engine(make_engine(design, backend)) {
    const incoherent::Ring& ring = engine->arrays().tiers[0].ring;
    std::mt19937_64 random(1);
    std::vector<float> pixels(ring.pitch);
    for (int channel = 0; channel < kSkyChannels; ++channel) {
      std::ranges::generate(pixels, [&] { return quick_noise(random); });
      pixels[design.block() + kBurstTime - lag(kBurstDm, channel)] += 1;
      std::copy(pixels.begin(), pixels.end() - ring.length, pixels.begin() + ring.length);
      engine->write<float>(ring.pixels + std::int64_t{channel} * ring.pitch, pixels);
    }
  }

  [[nodiscard]] int lag(double dm, int channel) const {
    const double exact = design.bands.last_delay(dm) - dm * design.bands.delay(channel);
    return incoherent::kLead + static_cast<int>(std::lround(exact));
  }

  /// The time of the highest sum at the burst's DM, in rows of `width`.
  [[nodiscard]] int burst_time(int width) const {
    std::vector<float> row(design.block());
    engine->read<float>(row,
                        engine->arrays().outer_rows + std::lround(kBurstDm / kSkyDmStep) * width);
    return static_cast<int>(std::ranges::max_element(row) - row.begin()) - incoherent::kSpan;
  }

  [[nodiscard]] static Score score(int time) { return {1, time == kBurstTime ? 1 : 0}; }

  incoherent::Design design;
  std::unique_ptr<incoherent::Engine> engine;
};

Benchmark transform_benchmark(const Trial& trial) {
  const auto workload = std::make_shared<const TransformWorkload>(trial.backend);
  const int block = workload->design.block();
  const int repeats = trial.on_gpu() ? 128 : 2 * trial.backend.threads;
  Benchmark benchmark{"the DM transform alone, 1024 channels, 2000 DMs",
                      {{"channels", kSkyChannels}, {"dms", kSkyDms}, {"transform_only", 1}},
                      kSpectra,
                      1.0 * block * repeats,
                      {}};
  const incoherent::Arrays& arrays = workload->engine->arrays();
  benchmark.contenders.emplace_back("chirpd", workload, [&own = *workload, &arrays, repeats] {
    for (int i = 0; i < repeats; ++i) transform(*own.engine, own.design.tiers[0], 0, 1);
    return own.burst_time(arrays.tiers[0].outer_width);
  });
  if constexpr (dsp::cuda::kBuilt) {
    if (!trial.on_gpu()) return benchmark;
    std::vector<incoherent::Term> terms;
    for (const double dm : workload->design.tiers[0].dms) {
      for (int channel = 0; channel < kSkyChannels; ++channel)
        terms.push_back({channel, -incoherent::kSpan - workload->lag(dm, channel)});
    }
    const incoherent::Ring& ring = arrays.tiers[0].ring;
    for (const auto& [name, kernel] :
         brute_force_kernels({ring.pixels, ring.pitch, block, ring.length, nullptr, kSkyChannels,
                              arrays.outer_rows, block, kSkyDms},
                             terms)) {
      benchmark.contenders.emplace_back(name, workload,
                                        [&own = *workload, run = kernel, repeats, block] {
                                          run(repeats);
                                          return own.burst_time(block);
                                        });
    }
  }
  return benchmark;
}

/// 8-bit samples with one burst, which are searched `plays` times over without a break.
struct SkyTile {
  SkyTile(std::size_t size, int its_plays, const dsp::Backend& backend)
      : memory(size, backend.kind), plays(its_plays) {}

  void set(std::size_t index, float deviations) const {
    memory.bytes()[index] = static_cast<std::byte>(
        static_cast<int>(std::clamp(12 * deviations, -127.0F, 127.0F) + 128.5F) - 128);
  }

  /// Interference is reported at DM 0.
  [[nodiscard]] Score score(const std::vector<dsp::Detection>& detections) const {
    Score result{.sent = plays};
    for (const dsp::Detection& found : detections) {
      const double dm = std::get<dsp::PulseEstimate>(found.estimate).dm.value();
      if (dm != 0) ++(std::abs(dm - kBurstDm) < 2 ? result.found : result.strays);
    }
    return result;
  }

  dsp::SampleMemory memory;
  int plays;
};

/// The interference is 4% of the channels keyed at random, and 4 bursts at DM 0 each second.
void fill_spectra(const SkyTile& tile, const dsp::Input& input, bool crowded) {
  const auto bands = incoherent::SubBands::given_by(input);
  const auto spectra = static_cast<std::int64_t>(tile.memory.bytes().size() / kSkyChannels);
  std::vector<std::int64_t> arrivals(kSkyChannels);
  for (int channel = 0; channel < kSkyChannels; ++channel)
    arrivals[channel] = spectra / 2 + std::llround(kBurstDm * bands.delay(channel));
  std::mt19937_64 random(2);
  for (std::int64_t t = 0; t < spectra; ++t) {
    const float shared = crowded && t % 4096 == 999 ? 3 : 0;
    const float keyed = crowded && random() % 10 == 0 ? 6 : 0;
    for (int channel = 0; channel < kSkyChannels; ++channel) {
      const float burst = t >= arrivals[channel] && t < arrivals[channel] + 4 ? 0.25F : 0;
      tile.set(t * kSkyChannels + channel,
               quick_noise(random) + burst + shared + (channel % 100 < 4 ? keyed : 0));
    }
  }
}

/// The interference is a carrier as strong as the noise, a keyed one, a spark, and 2% of ripple at
/// 100 Hz. The burst is an impulse, which has one frequency at each instant.
void fill_voltages(const SkyTile& tile, const dsp::Input& input, bool crowded) {
  constexpr double kTurn = 2 * std::numbers::pi;
  constexpr int kStretch = 256;  // Over which frequencies and gains are steady.
  const auto samples = static_cast<std::int64_t>(tile.memory.bytes().size() / 4);
  const double scale = dsp::pulse::kDispersion * kBurstDm;
  std::mt19937_64 random(3);
  std::complex<double> burst = 0.06;
  std::complex<double> carrier = 1.4;
  std::complex<double> keyed = 0.5;
  const std::complex<double> carrier_step = std::polar(1.0, kTurn * 0.125);
  const std::complex<double> keyed_step = std::polar(1.0, kTurn * -0.3);
  for (std::int64_t first = 0; first < samples; first += kStretch) {
    const double time_s = static_cast<double>(2 * first - samples) / 2 / input.sample_rate_hz;
    const double hz = 1 / std::sqrt(time_s / scale + std::pow(input.center_freq_hz, -2));
    const double cycles = (hz - input.center_freq_hz) / input.sample_rate_hz;
    const std::complex<double> step = std::polar(1.0, kTurn * cycles);
    const double spark = first >> 14 == 100 ? 1.5 : 1;
    const double gain = crowded ? spark * (1 + 0.01 * std::sin(kTurn * 100 * time_s)) : 1;
    for (std::int64_t n = first; n < first + kStretch; ++n) {
      std::complex<double> signal = std::abs(cycles) < 0.5 ? burst *= step : 0;
      if (crowded)
        signal +=
            (carrier *= carrier_step) + (keyed *= keyed_step) * ((n >> 21) % 5 == 0 ? 1.0 : 0.0);
      for (int part = 0; part < 4; ++part) {
        const double own = part % 2 == 0 ? signal.real() : signal.imag();
        tile.set(4 * n + part, static_cast<float>(gain * (quick_noise(random) + own)));
      }
    }
  }
}

void add_searches(Benchmark& benchmark, const dsp::Search& search, const dsp::Backend& backend,
                  std::int64_t samples, int plays) {
  const WholeSearch detector(search, backend);
  benchmark.sizes = {{"channels", detector.plan().pulses.value().sub_bands.value().channels},
                     {"dms", detector.plan().trials},
                     {"transform_only", 0}};
  for (const bool crowded : {true, false}) {
    const auto tile =
        std::make_shared<const SkyTile>(samples * search.input.sample_bytes(), plays, backend);
    (search.input.holds_spectra() ? fill_spectra : fill_voltages)(*tile, search.input, crowded);
    benchmark.contenders.emplace_back(crowded ? "among interference" : "on noise", tile,
                                      [=] { return detector(tile->memory.bytes(), plays); });
  }
}

}  // namespace

void measure_dedispersion(const Trial& trial) {
  trial.time(transform_benchmark(trial));

  constexpr int kTileSpectra = 1 << 15;
  int plays = trial.on_gpu() ? 8 : 1;
  Benchmark benchmark{"8-bit spectra, 1024 channels, 2000 DMs, widths to 256",
                      {},
                      kSpectra,
                      1.0 * kTileSpectra * plays,
                      {}};
  add_searches(benchmark, spectra_search(256), trial.backend, kTileSpectra, plays);
  trial.time(benchmark);

  constexpr int kTileSamples = 1 << 26;
  plays = trial.on_gpu() ? 24 : 2;
  dsp::Search search = spectra_search(1);
  search.input = {{Kind::signed_integer, 8}, 400e6, 1400e6, 2};
  search.detector = dsp::PulseSearch{
      .dm = dsp::BankRange{0, 1000, {}}, .min_width{1e-3, true}, .max_width{32e-3, true}};
  benchmark = {"400 MHz of ci8 in two polarisations, DM 0 to 1000, 1 to 32 ms",
               {},
               kSignalSeconds,
               plays * (kTileSamples / search.input.sample_rate_hz),
               {}};
  add_searches(benchmark, search, trial.backend, kTileSamples, plays);
  trial.time(benchmark);
}

}  // namespace chirpd::bench
