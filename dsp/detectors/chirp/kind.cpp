#include <fmt/core.h>

#include "dsp/core/fft_lengths.hpp"
#include "dsp/core/settings/codecs.hpp"
#include "dsp/detectors/chirp/chirp_detector.hpp"
#include "dsp/detectors/chirp/drift/design.hpp"
#include "dsp/detectors/chirp/drift/drift_detector.hpp"
#include "dsp/detectors/kind.hpp"

namespace chirpd::dsp {
namespace {

constexpr double kMinFftSize = 16;
constexpr double kMaxFftSize = 1 << 28;

/// The noise floor remembers 256 frames, and they must span more than a signal does.
constexpr double kMaxOverlap = 0.99;

SettingList chirp_settings() {
  using namespace codecs;
  return {
      {"fft-size", "N", "Samples in a frame. Any length works, and none is padded.",
       stored_in(&ChirpSearch::fft_size,
                 number<std::int64_t>({Unit::count, kMinFftSize, kMaxFftSize}))},
      {"overlap", "FRACTION", "The part of a frame that the next one shares.",
       stored_in(&ChirpSearch::overlap, number({Unit::ratio, 0, kMaxOverlap}))},
      {"window", "NAME", "The taper of each frame.", stored_in(&ChirpSearch::window, window())},
      {"chirp-rates", "BANK",
       "The sweep rates to try, in Hz/s, positive rising. With no STEP, the search picks "
       "one that loses at most 0.5 dB.",
       stored_in(&ChirpSearch::rates_hz_s,
                 bank({Unit::chirp_rate, -kMaxChirpRate, kMaxChirpRate}))},
      {"sum-frames", "N",
       "Add the power of this many frames, or power spectra, along each rate. It finds weaker "
       "carriers that drift.",
       stored_in(&ChirpSearch::sum_frames, number<int>({Unit::count, 1, drift::kMaxSumFrames}))},
  };
}

bool sums(const Search& search) {
  return std::get<ChirpSearch>(search.detector).sum_frames > 1 || search.input.holds_spectra();
}

PlanNotes sum_notes(const Search& search, const Plan& plan) {
  const int frames = std::get<ChirpSearch>(search.detector).sum_frames;
  const std::string added = search.input.holds_spectra() ? fmt::format("{} spectra", frames)
                                                         : fmt::format("{} frames of {} samples",
                                                                       frames, plan.frame_samples);
  const double span_s = static_cast<double>(plan.frame_samples + (frames - 1) * plan.hop_samples) /
                        search.input.sample_rate_hz;
  return {fmt::format("{} trial{} on sums of {}", plan.trials, plan.trials == 1 ? "" : "s", added),
          {{"sums", fmt::format("{}, over {}; bins of {}", added, roughly(span_s, Unit::seconds),
                                roughly(plan.resolution_hz, Unit::hertz))},
           {"chirp rates", describe_bank(plan, Unit::chirp_rate)}}};
}

PlanNotes chirp_notes(const Search& search, const Plan& plan) {
  if (sums(search)) return sum_notes(search, plan);
  return {fmt::format("{} trial{} on frames of {} samples", plan.trials,
                      plan.trials == 1 ? "" : "s", plan.frame_samples),
          {{"frames", fmt::format("{} samples, every {}; bins of {}", plan.frame_samples,
                                  plan.hop_samples, roughly(plan.resolution_hz, Unit::hertz))},
           {"chirp rates", describe_bank(plan, Unit::chirp_rate)}}};
}

std::vector<std::string> chirp_savings(const Search& search, const Plan& plan, double excess) {
  const auto& chirp = std::get<ChirpSearch>(search.detector);
  std::vector<std::string> ways;
  if (sums(search)) {
    ways.emplace_back("narrow chirp-rates or lower sum-frames: the work is in proportion to each");
    return ways;
  }
  if (plan.trials > 1) {
    ways.push_back("narrow chirp-rates or give it a larger step: " + describe_excess(plan, excess));
  }
  if (chirp.overlap > 0) {
    ways.push_back(fmt::format("lower overlap: 0 is {:.3g} times less work, and less sensitive",
                               1 / (1 - chirp.overlap)));
  }
  if (!is_fast_length(chirp.fft_size)) {
    ways.push_back(fmt::format("set fft-size to {}, which transforms faster",
                               fast_length_at_least(chirp.fft_size)));
  }
  return ways;
}

}  // namespace

DetectorKind ChirpSearch::kind() {
  return {
      .name = "chirp",
      .title = "Chirp detector",
      .finds = "tones and sweeps",
      .noun = "chirp",
      .span_label = "duration",
      .settings = chirp_settings(),
      .fields = {field("offset_hz", "", Unit::hertz, &Estimate::offset_hz),
                 field("freq_hz", "frequency", Unit::hertz, &Estimate::freq_hz),
                 field("chirp_rate_hz_s", "chirp rate", Unit::chirp_rate, &Estimate::rate_hz_s)},
      .plan =
          [](const Search& search, const Backend& backend) {
            return (sums(search) ? drift::plan : chirp::plan)(search, backend);
          },
      .make =
          [](const Search& search, const Backend& backend, std::uint64_t first_track) {
            return (sums(search) ? drift::make : chirp::make)(search, backend, first_track);
          },
      .describe = chirp_notes,
      .cause_of_memory =
          [](const Search& search) { return sums(search) ? "sum-frames" : "fft-size"; },
      .savings = chirp_savings,
      .takes_spectra = true};
}

}  // namespace chirpd::dsp
