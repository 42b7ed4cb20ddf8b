#include "tools/bench/range_doppler/radar_benchmark.hpp"

#include <fmt/core.h>

#include "dsp/cuda/backend.hpp"
#include "dsp/detectors/range_doppler/radar_detector.hpp"

namespace chirpd::bench {
namespace {

/// Many times a GPU's cache, and where there is room, long enough for its start and end not to
/// count.
int frames_on_gpu(const dsp::Search& search, int device) {
  const std::size_t frame_bytes =
      std::get<dsp::RangeDopplerSearch>(search.detector).frame_samples() *
      search.input.sample_bytes();
  const bool roomy = dsp::cuda::free_device_bytes(device) >= std::size_t{12} << 30;
  return static_cast<int>((std::size_t{1} << (roomy ? 32 : 29)) / frame_bytes);
}

/// The CPU's recording is just the `distinct` frames.
Benchmark radar_benchmark(const dsp::Search& search, int distinct, Unit unit, int work_a_pulse,
                          const dsp::Backend& backend) {
  const std::shared_ptr<dsp::Detector> detector =
      dsp::radar::make_for_device_samples(search, backend);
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
  const auto pass = [workload, detector, recording] {
    dsp::Findings findings;
    detector->seek(0);
    detector->push({recording.get(), workload->frames() * workload->frame_bytes()}, findings);
    detector->finish(findings);
    std::vector<RadarMark> marks;
    for (const dsp::Finding& finding : findings) {
      const auto* found = std::get_if<dsp::Detection>(&finding);
      if (found == nullptr) continue;
      const auto& target = std::get<dsp::TargetEstimate>(found->estimate);
      marks.push_back(workload->mark_of(target.frame, target.range_m, target.velocity_m_s));
    }
    return marks;
  };
  Benchmark benchmark{
      fmt::format("{} samples, {} pulses, {} channels", radar.pulse_samples, radar.pulses,
                  channels),
      {{"pulse_samples", radar.pulse_samples}, {"pulses", radar.pulses}, {"channels", channels}},
      unit,
      1.0 * workload->frames() * radar.pulses * channels * work_a_pulse,
      {Contender("chirpd", workload, pass)}};
  if (gpu) {  // The daemon's samples cross the bus, and it searches them in smaller batches.
    const auto batch =
        static_cast<std::int64_t>(detector->plan().batch_bytes / workload->frame_bytes());
    benchmark.shape += fmt::format(", from the GPU's memory in batches of {}", batch);
    benchmark.sizes.emplace_back("batch_frames", batch);
  }
  benchmark.contenders.insert(benchmark.contenders.end(), baselines.begin(), baselines.end());
  return benchmark;
}

}  // namespace

Benchmark fmcw_benchmark(const dsp::Backend& backend) {
  const dsp::Search search = RadarWorkload::fmcw_search();
  const int samples = std::get<dsp::RangeDopplerSearch>(search.detector).pulse_samples;
  return radar_benchmark(search, 16, kSamples, samples, backend);
}

Benchmark pulsed_benchmark(const dsp::Backend& backend) {
  Benchmark benchmark = radar_benchmark(RadarWorkload::pulsed_search(), 1, kPulses, 1, backend);
  if (backend.kind == dsp::BackendKind::cuda)
    benchmark.quote = Quote{"MatX 0.9.4 on an H100", 0.68e6};
  return benchmark;
}

}  // namespace chirpd::bench
