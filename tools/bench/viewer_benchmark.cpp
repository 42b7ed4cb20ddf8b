#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "dsp/detector.hpp"
#include "tools/bench/chirp/chirp_benchmark.hpp"
#include "tools/bench/pulse/pulse_benchmark.hpp"
#include "tools/bench/range_doppler/radar_benchmark.hpp"
#include "tools/bench/workloads.hpp"

namespace chirpd::bench {
namespace {

constexpr double kViewerRowS = 0.05;
/// The chirp workload has no real rate of its own.
constexpr double kViewedChirpRateHz = 10e6;
/// Rows are then forty times as long as at the pulse workload's own rate.
constexpr double kWideRateHz = 100e6;

/// A recording, which is searched `repeats` times over without a break.
struct Viewing {
  struct Outcome {
    dsp::Findings findings;
    std::int64_t samples_unseen = 0;  ///< That a viewer got no picture of.
  };

  std::string name;
  dsp::Search search;
  std::shared_ptr<const void> owner;
  std::span<const std::byte> samples;
  std::int64_t row_samples = 0;
  int repeats = 1;
  dsp::Findings expected{};

  [[nodiscard]] std::int64_t count() const {
    return static_cast<std::int64_t>(samples.size() / search.input.sample_bytes()) * repeats;
  }

  /// As a daemon does under full load: a batch at a time, and the pictures after each.
  [[nodiscard]] Outcome run(dsp::Detector& detector, bool watched) const {
    Outcome outcome{{}, watched ? count() : 0};
    dsp::Pictures pictures;
    const auto look = [&] {
      detector.take_pictures(pictures);
      for (const dsp::Picture& picture : pictures)
        outcome.samples_unseen -= std::visit([](const auto& any) { return any.samples; }, picture);
      pictures.clear();
    };
    detector.retune(search.input.center_freq_hz);
    detector.seek(0);
    const std::size_t batch = detector.plan().batch_bytes;
    for (int repeat = 0; repeat < repeats; ++repeat) {
      for (std::size_t at = 0; at < samples.size(); at += batch) {
        detector.push(samples.subspan(at, std::min(batch, samples.size() - at)), outcome.findings);
        look();
      }
    }
    detector.finish(outcome.findings);
    look();
    return outcome;
  }

  [[nodiscard]] Score score(const Outcome& outcome) const {
    const auto same = [](const dsp::Finding& a, const dsp::Finding& b) {
      const auto* one = std::get_if<dsp::Detection>(&a);
      const auto* other = std::get_if<dsp::Detection>(&b);
      return one != nullptr && other != nullptr && one->sample == other->sample &&
             one->sigma == other->sigma;
    };
    const auto agreed = static_cast<int>(
        std::ranges::mismatch(expected, outcome.findings, same).in1 - expected.begin());
    return {static_cast<int>(expected.size()), outcome.samples_unseen == 0 ? agreed : 0,
            static_cast<int>(outcome.findings.size()) - agreed};
  }
};

Viewing viewing_of_chirps(int rates, const dsp::Backend& backend) {
  const bool gpu = backend.kind == dsp::BackendKind::cuda;
  const std::int64_t samples = gpu ? 1 << 26 : rates > 1 ? 1 << 19 : 1 << 23;
  const auto workload = std::make_shared<const ChirpWorkload>(4096, rates, backend, samples);
  return {fmt::format("chirp, 4096 points, {} rate{}", rates, rates > 1 ? "s" : ""),
          workload->search(),
          workload,
          workload->samples(),
          std::llround(kViewerRowS * kViewedChirpRateHz),
          gpu && rates == 1 ? 4 : 1};
}

Viewing viewing_of_pulses(Watched watched, const dsp::Backend& backend) {
  const bool dms = watched == Watched::dms;
  const bool gpu = backend.kind == dsp::BackendKind::cuda;
  const dsp::Search search =
      dms ? PulseWorkload::dm_search(4096) : PulseWorkload::envelope_search();
  const std::int64_t samples = gpu ? 1 << 26 : dms ? 1 << 19 : 1 << 23;
  const auto workload = std::make_shared<const PulseWorkload>(search, samples, backend.kind);
  return {dms ? "pulse, 256 DMs" : "envelope", search, workload, workload->samples(),
          std::llround(kViewerRowS * (watched == Watched::wide_envelope
                                          ? kWideRateHz
                                          : search.input.sample_rate_hz))};
}

Viewing viewing_of_radar(const dsp::Backend& backend) {
  constexpr int kFrames = 16;
  const RadarWorkload workload(RadarWorkload::fmcw_search(), kFrames, kFrames);
  const auto frames =
      std::make_shared<dsp::SampleMemory>(workload.distinct_frames().size(), backend.kind);
  std::ranges::copy(workload.distinct_frames(), frames->bytes().begin());
  const dsp::RangeDopplerSearch& radar = workload.radar();
  return {"fmcw",
          workload.search(),
          frames,
          frames->bytes(),
          std::llround(kViewerRowS / radar.frame_s()) * radar.frame_samples(),
          backend.kind == dsp::BackendKind::cuda ? 64 : 2};
}

}  // namespace

Benchmark viewer_benchmark(Watched watched, const dsp::Backend& backend) {
  const auto viewing = std::make_shared<Viewing>(
      watched == Watched::fmcw ? viewing_of_radar(backend)
      : watched == Watched::one_rate || watched == Watched::rates
          ? viewing_of_chirps(watched == Watched::rates ? 256 : 1, backend)
          : viewing_of_pulses(watched, backend));
  const dsp::PictureRequest request{1024, viewing->row_samples};
  Benchmark benchmark{fmt::format("{}, pictures of {} samples", viewing->name, request.row_samples),
                      {{"trials", dsp::plan_search(viewing->search, backend).trials},
                       {"points", request.points},
                       {"row_samples", request.row_samples}},
                      kSamples,
                      static_cast<double>(viewing->count() * viewing->search.input.channels),
                      {}};
  benchmark.in_thread_time = backend.kind == dsp::BackendKind::cpu && backend.threads == 1;
  // One detector serves both, since two differ by more than a viewer costs.
  const std::shared_ptr<dsp::Detector> detector = dsp::make_detector(viewing->search, backend);
  viewing->expected = viewing->run(*detector, false).findings;
  const auto watch = [=](bool on) { detector->watch(on ? std::optional(request) : std::nullopt); };
  for (const bool looked_at : {true, false}) {
    Contender contender(looked_at ? "with a viewer" : "without", viewing, [=] {
      watch(looked_at);
      return viewing->run(*detector, looked_at);
    });
    // The check is not timed, so it is there that the other's turn is prepared.
    contender.pass = [=, search = contender.pass]() -> std::function<Score()> {
      return [=, check = search()] {
        watch(!looked_at);
        return check();
      };
    };
    benchmark.contenders.push_back(contender);
  }
  return benchmark;
}

}  // namespace chirpd::bench
