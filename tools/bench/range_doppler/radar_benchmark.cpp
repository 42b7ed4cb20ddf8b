#include "tools/bench/range_doppler/radar_benchmark.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/range_doppler/antennas.hpp"
#include "dsp/detectors/range_doppler/radar_detector.hpp"
#include "tools/synth/ci16_recording.hpp"
#include "tools/synth/signals.hpp"

namespace chirpd::bench {
namespace {

constexpr double kLightMS = 299'792'458;
constexpr double kTargetDb = 24;  ///< In each channel, after an ideal matched filter.

dsp::Search search_of(const dsp::Input& input, dsp::RangeDopplerSearch radar) {
  return {
      input, {dsp::Threshold::Kind::snr_db, RadarWorkload::kThresholdDb}, {}, {}, std::move(radar)};
}

/// One pulse of a target, with an energy of 1, and the sample at which it starts.
std::pair<int, synth::Signal> echo_of(const dsp::Search& search, double cell) {
  const auto& radar = std::get<dsp::RangeDopplerSearch>(search.detector);
  if (radar.slope_hz_s)
    return {0, synth::sweep(radar.pulse_samples, cell / radar.pulse_samples, 0, 0)};
  const auto& lfm = std::get<dsp::Lfm>(*radar.waveform);
  const double rate_hz = search.input.sample_rate_hz;
  return {static_cast<int>(std::ceil(cell)),
          synth::sweep(std::llround(lfm.duration_s * rate_hz), 0, lfm.bandwidth_hz / rate_hz,
                       std::ceil(cell) - cell)};
}

/// As [pulse][transmitter][sample][receiver].
synth::Signal frame_of(const dsp::Search& search, std::span<const RadarMark> targets,
                       std::mt19937_64& random) {
  const auto& radar = std::get<dsp::RangeDopplerSearch>(search.detector);
  const std::int64_t channels = search.input.channels;
  const double amplitude = std::sqrt(std::pow(10, kTargetDb / 10) / radar.pulses);
  const std::int64_t receivers = channels / radar.transmitters;
  const auto antennas = dsp::radar::channel_antennas(radar, search.input.channels);
  synth::Signal frame = synth::noise(radar.frame_samples() * channels, random);
  for (const RadarMark& target : targets) {
    const auto [start, echo] = echo_of(search, target.cell);
    for (int channel = 0; channel < channels; ++channel) {
      const std::int64_t turn = channel / receivers;
      const double turns =
          target.azimuth_deg
              ? std::arg(dsp::radar::steering(antennas[channel].place, *target.azimuth_deg, 0)) /
                        synth::kTurn +
                    std::remainder(target.bin / radar.pulses, 1) * static_cast<double>(turn) /
                        radar.transmitters
              : std::uniform_real_distribution<double>()(random);
      for (std::int64_t pulse = 0; pulse < radar.pulses; ++pulse) {
        const std::complex<float> phasor(std::polar(
            amplitude,
            synth::kTurn * (turns + target.bin * static_cast<double>(pulse) / radar.pulses)));
        std::complex<float>* to =
            &frame[((pulse * radar.transmitters + turn) * radar.pulse_samples + start) * receivers +
                   channel % receivers];
        for (std::size_t n = 0; n < echo.size(); ++n) to[n * receivers] += echo[n] * phasor;
      }
    }
  }
  return frame;
}

void encode(const synth::Signal& frame, dsp::SampleFormat format, std::byte* to) {
  if (format != synth::Ci16Recording::kFormat) {
    std::memcpy(to, frame.data(), frame.size() * sizeof frame[0]);
    return;
  }
  for (const std::complex<float> value : frame) {
    for (const float part : {value.real(), value.imag()}) {
      const auto counts =
          static_cast<std::int16_t>(std::lrint(part * synth::Ci16Recording::kNoiseCounts));
      to = static_cast<std::byte*>(std::memcpy(to, &counts, sizeof counts)) + sizeof counts;
    }
  }
}

/// Many times a GPU's cache, and where there is room, long enough for its start and end not to
/// count.
int frames_on_gpu(const dsp::Search& search, int device) {
  const std::size_t frame_bytes =
      std::get<dsp::RangeDopplerSearch>(search.detector).frame_samples() *
      search.input.sample_bytes();
  const bool roomy = dsp::cuda::free_device_bytes(device) >= std::size_t{12} << 30;
  return static_cast<int>((std::size_t{1} << (roomy ? 32 : 29)) / frame_bytes);
}

/// A detector that keeps its list of findings from pass to pass, as a stream does.
struct KeptSearch {
  std::unique_ptr<dsp::Detector> detector;
  dsp::Findings findings{};

  std::vector<RadarMark> marks_in(const RadarWorkload& workload, const std::byte* recording) {
    findings.clear();
    detector->seek(0);
    detector->push({recording, workload.frames() * workload.frame_bytes()}, findings);
    detector->finish(findings);
    std::vector<RadarMark> marks;
    marks.reserve(findings.size());
    for (const dsp::Finding& finding : findings) {
      const auto* found = std::get_if<dsp::Detection>(&finding);
      if (found == nullptr) continue;
      const auto& target = std::get<dsp::TargetEstimate>(found->estimate);
      marks.push_back(workload.mark_of(target.frame, target.range_m, target.velocity_m_s));
      marks.back().azimuth_deg = target.azimuth_deg;
    }
    return marks;
  }
};

Benchmark angles_benchmark(int transmitters, const dsp::Backend& backend) {
  dsp::Search search = RadarWorkload::fmcw_search();
  auto& radar = std::get<dsp::RangeDopplerSearch>(search.detector);
  search.input.channels = 4 * transmitters;
  search.reporting.max_events_per_s = 1e9;
  radar.transmitters = transmitters;
  radar.pulse_period_s *= transmitters;
  radar.antennas = dsp::Antennas{.board = "xwr1843boost"};
  const int frames = backend.kind == dsp::BackendKind::cuda ? 128 : 8;
  const auto workload = std::make_shared<const RadarWorkload>(search, 1, frames, 20, 10);
  const auto memory =
      std::make_shared<dsp::SampleMemory>(frames * workload->frame_bytes(), backend.kind);
  for (int frame = 0; frame < frames; ++frame)
    std::ranges::copy(workload->distinct_frames(),
                      &memory->bytes()[frame * workload->frame_bytes()]);
  Benchmark benchmark{fmt::format("200 targets a frame, {} channels", search.input.channels),
                      {{"targets", 200}, {"channels", search.input.channels}},
                      kSamples,
                      static_cast<double>(radar.frame_samples()) * frames * search.input.channels,
                      {}};
  for (const char* name : {"chirpd", "no antennas"}) {
    const auto kept = std::make_shared<KeptSearch>(KeptSearch{dsp::make_detector(search, backend)});
    benchmark.contenders.emplace_back(
        name, workload, [=] { return kept->marks_in(*workload, memory->bytes().data()); });
    radar.antennas.reset();
  }
  return benchmark;
}

enum class Batches : std::uint8_t { daemons, large };

/// Only a GPU has large ones.
std::vector<Batches> batches_of(const Trial& trial) {
  if (trial.on_gpu()) return {Batches::daemons, Batches::large};
  return {Batches::daemons};
}

/// The CPU's recording is just the `distinct` frames.
Benchmark radar_benchmark(const dsp::Search& search, int distinct, Unit unit, int work_a_pulse,
                          Batches batches, const dsp::Backend& backend) {
  const bool large = batches == Batches::large;
  const auto kept = std::make_shared<KeptSearch>(
      KeptSearch{large ? dsp::radar::make_for_device_samples(search, backend)
                       : dsp::make_detector(search, backend)});
  const bool gpu = backend.kind == dsp::BackendKind::cuda;
  const auto workload = std::make_shared<const RadarWorkload>(
      search, distinct, gpu ? frames_on_gpu(search, backend.device) : distinct);
  const dsp::RangeDopplerSearch& radar = workload->radar();
  const int channels = search.input.channels;

  std::shared_ptr<const std::byte> recording(workload, workload->distinct_frames().data());
  std::vector<Contender> baselines;
#ifdef CHIRPD_HAS_CUDA
  if (gpu) recording = on_device(*workload, backend.device);
  if (gpu) baselines = cufft_contenders(workload, recording);
#endif
  const auto pass = [=] { return kept->marks_in(*workload, recording.get()); };
  Benchmark benchmark{
      fmt::format("{} samples, {} pulses, {} channels", radar.pulse_samples, radar.pulses,
                  channels),
      {{"pulse_samples", radar.pulse_samples}, {"pulses", radar.pulses}, {"channels", channels}},
      unit,
      1.0 * workload->frames() * radar.pulses * channels * work_a_pulse,
      {Contender("chirpd", workload, pass)}};
  if (gpu) {
    const auto batch =
        static_cast<std::int64_t>(kept->detector->plan().batch_bytes / workload->frame_bytes());
    benchmark.shape += fmt::format(", from the GPU's memory in {} batches of {}",
                                   large ? "large" : "the daemon's", batch);
    benchmark.sizes.emplace_back("batch_frames", batch);
    benchmark.sizes.emplace_back("large_batches", large ? 1 : 0);
  }
  benchmark.contenders.insert(benchmark.contenders.end(), baselines.begin(), baselines.end());
  return benchmark;
}

}  // namespace

dsp::Search RadarWorkload::fmcw_search() {
  return search_of(
      {.format = synth::Ci16Recording::kFormat,
       .sample_rate_hz = 10e6,
       .center_freq_hz = 77e9,
       .channels = 8},
      {.pulses = 128, .pulse_samples = 512, .pulse_period_s = 60e-6, .slope_hz_s = 20e12});
}

dsp::Search RadarWorkload::pulsed_search() {
  return search_of({.format = {}, .sample_rate_hz = 10e6, .center_freq_hz = 3e9, .channels = 16},
                   {.pulses = 128,
                    .pulse_samples = 9000,
                    .pulse_period_s = 1e-3,
                    .waveform = dsp::Lfm{8e6, 100e-6},
                    .taper = dsp::Window::hann,
                    .cfar = dsp::Cfar::ca,
                    .train = dsp::CfarCells{6, 6},
                    .clutter = dsp::Clutter::mti3});
}

RadarWorkload::RadarWorkload(dsp::Search search, int distinct, int frames, int ranges,
                             int velocities)
    : search_(std::move(search)),
      frames_(frames),
      sent_(distinct),
      bytes_(distinct * frame_bytes()) {
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> inside(0.1, 0.9);
  for (int frame = 0; frame < distinct; ++frame) {
    for (int i = 0; i < ranges * velocities; ++i) {
      const int part = i / ranges;
      // Every echo ends within its pulse. In a crowd, each keeps to the middle of its part.
      const auto within = [&] {
        return velocities > 1 ? 0.35 + 0.3 * inside(random) : inside(random);
      };
      RadarMark mark{frame, (i % ranges + within()) / ranges * 0.88 * radar().pulse_samples,
                     (part + within()) / velocities * radar().pulses};
      if (radar().antennas) mark.azimuth_deg = 120 * (inside(random) - 0.5);
      sent_[frame].push_back(mark);
    }
    encode(frame_of(search_, sent_[frame], random), search_.input.format,
           &bytes_[frame * frame_bytes()]);
  }
}

std::size_t RadarWorkload::frame_bytes() const {
  return radar().frame_samples() * search_.input.sample_bytes();
}

RadarMark RadarWorkload::mark_of(std::int64_t frame, double range_m, double velocity_m_s) const {
  const dsp::RangeDopplerSearch& shape = radar();
  const double delay_s = 2 * range_m / kLightMS;
  const double rate_hz = search_.input.sample_rate_hz;
  const double bin = 2 * velocity_m_s * search_.input.center_freq_hz / kLightMS *
                     shape.pulse_period_s * shape.pulses;
  if (!shape.slope_hz_s) return {frame, delay_s * rate_hz, -bin};
  return {frame, *shape.slope_hz_s * delay_s / rate_hz * shape.pulse_samples, bin};
}

Score RadarWorkload::score(std::span<const RadarMark> marks) const {
  const int targets = static_cast<int>(sent_.front().size());
  Score score{frames_ * targets, 0, 0};
  std::vector<int> seen(score.sent);
  for (const RadarMark& mark : marks) {
    const std::vector<RadarMark>& sent = sent_[mark.frame % std::ssize(sent_)];
    const auto target = std::ranges::find_if(sent, [&](const RadarMark& other) {
      return std::abs(mark.cell - other.cell) < 1 &&
             std::abs(std::remainder(mark.bin - other.bin, radar().pulses)) < 1 &&
             (!mark.azimuth_deg || std::abs(*mark.azimuth_deg - other.azimuth_deg.value()) < 3);
    });
    const bool first =
        target != sent.end() && seen.at(mark.frame * targets + (target - sent.begin()))++ == 0;
    ++(first ? score.found : score.strays);
  }
  return score;
}

void measure_fmcw(const Trial& trial) {
  const dsp::Search search = RadarWorkload::fmcw_search();
  const int samples = std::get<dsp::RangeDopplerSearch>(search.detector).pulse_samples;
  for (const Batches batches : batches_of(trial))
    trial.time(radar_benchmark(search, 16, kSamples, samples, batches, trial.backend));
}

void measure_pulsed(const Trial& trial) {
  for (const Batches batches : batches_of(trial)) {
    Benchmark benchmark =
        radar_benchmark(RadarWorkload::pulsed_search(), 1, kPulses, 1, batches, trial.backend);
    if (trial.on_gpu()) benchmark.quote = Quote{"MatX 0.9.4 on an H100", 0.68e6};
    trial.time(benchmark);
  }
}

void measure_angles(const Trial& trial) {
  for (const int transmitters : {1, 2, 3})
    trial.time(angles_benchmark(transmitters, trial.backend));
}

}  // namespace chirpd::bench
