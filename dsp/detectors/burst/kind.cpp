#include <fmt/core.h>

#include "dsp/core/settings/codecs.hpp"
#include "dsp/detectors/burst/burst_detector.hpp"
#include "dsp/detectors/kind.hpp"

namespace chirpd::dsp {
namespace {

SettingList burst_settings() {
  using namespace codecs;
  return {
      {"fft-size", "N",
       "Samples in a transform, a power of two. A longer one parts signals that are closer in "
       "frequency, and a shorter one those that are closer in time.",
       stored_in(&BurstSearch::fft_size, number<std::int64_t>({Unit::count, 256, 4096}))},
      {"max-gap", "TIME",
       "The longest silence within one transmission. auto is about 32 symbols of each signal.",
       stored_in(&BurstSearch::max_gap_s, maybe(number({Unit::seconds, 0, 3600}), "auto"))},
      {"occupancy-interval", "TIME",
       "Publish an occupancy event for each span of this length, with the duty cycle, mean power "
       "and floor across the band.",
       stored_in(&BurstSearch::occupancy_interval_s,
                 maybe(number({Unit::seconds, 1e-3, 86400}), "none"))},
      {"occupancy-points", "N", "The most parts into which an occupancy event divides the band.",
       stored_in(&BurstSearch::occupancy_points, number<int>({Unit::count, 1, 4096}))},
  };
}

PlanNotes burst_notes(const Search& /*search*/, const Plan& plan) {
  const std::string bins = roughly(plan.resolution_hz, Unit::hertz);
  return {fmt::format("transmissions in bins of {}", bins),
          {{"transforms", fmt::format("{} samples, every {}; bins of {}", plan.least_samples,
                                      plan.hop_samples, bins)}}};
}

}  // namespace

DetectorKind BurstSearch::kind() {
  return {.name = "burst",
          .title = "Burst detector",
          .finds = "transmissions of any modulation",
          .noun = "burst",
          .span_label = "duration",
          .settings = burst_settings(),
          .fields = {field("offset_hz", "", Unit::hertz, &Estimate::offset_hz),
                     field("freq_hz", "frequency", Unit::hertz, &Estimate::freq_hz),
                     field("bandwidth_hz", "bandwidth", Unit::hertz, &Estimate::bandwidth_hz),
                     field("low_hz", "", Unit::hertz, &Estimate::low_hz),
                     field("high_hz", "", Unit::hertz, &Estimate::high_hz),
                     field("clipped", "", Unit::flag, &Estimate::clipped),
                     field("truncated", "", Unit::flag, &Estimate::truncated)},
          .plan = burst::plan,
          .make = burst::make,
          .describe = burst_notes,
          .cause_of_memory = [](const Search& /*search*/) { return "fft-size"; }};
}

}  // namespace chirpd::dsp
