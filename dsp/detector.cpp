#include "dsp/detector.hpp"

#include <fmt/core.h>

#include <limits>
#include <system_error>

#include "dsp/core/memory.hpp"
#include "dsp/detectors/chirp/chirp_detector.hpp"
#include "dsp/detectors/pulse/pulse_detector.hpp"
#include "dsp/detectors/range_doppler/radar_detector.hpp"

namespace chirpd::dsp {
namespace {

constexpr double kTiny = 1e-300;
constexpr double kHuge = std::numeric_limits<double>::max();

void require(const char* setting, double value, double low, double high) {
  if (value >= low && value <= high) return;
  const std::string least = low == kTiny ? "above 0" : fmt::format("at least {:g}", low);
  const std::string most = high == kHuge ? "finite" : fmt::format("at most {:g}", high);
  throw SettingError(setting, fmt::format("is {:g}, and must be {} and {}", value, least, most));
}

void check(const Threshold& threshold) {
  switch (threshold.kind) {
    case Threshold::Kind::false_alarm_rate:
      return require("false-alarm-rate", threshold.value, kTiny, kHuge);
    case Threshold::Kind::pfa:
      return require("pfa", threshold.value, kTiny, 1);
    case Threshold::Kind::sigma:
      return require("threshold-sigma", threshold.value, -5, 1e9);
    case Threshold::Kind::snr_db:
      return require("threshold-db", threshold.value, -60, 240);
  }
}

/// The settings that every detector shares.
void check(const Search& search) {
  require("sample-rate", search.input.sample_rate_hz, kMinSampleRateHz, kMaxSampleRateHz);
  require("center-freq", search.input.center_freq_hz, -kMaxFrequencyHz, kMaxFrequencyHz);
  require("channels", search.input.channels, 1, kMaxChannels);
  if (search.input.swap_iq && !search.input.format.complex) {
    throw SettingError("swap-iq", fmt::format("needs complex samples, and {} is real",
                                              to_string(search.input.format)));
  }
  check(search.threshold);
  require("report-interval", search.reporting.interval_s, kTiny, kHuge);
  require("max-events", search.reporting.max_events_per_s, kTiny, kHuge);
  if (search.ignore.size() > kMaxIgnoredBands) {
    throw SettingError("ignore", fmt::format("has {} bands, and at most {} are allowed",
                                             search.ignore.size(), kMaxIgnoredBands));
  }
  for (const Band& band : search.ignore) {
    require("ignore", band.low_hz, -kHuge, kHuge);
    require("ignore", band.high_hz, band.low_hz, kHuge);
  }
}

/// The setting that most decides a search's memory.
const char* cause_of_memory(const Search& search) {
  if (const auto* pulse = std::get_if<PulseSearch>(&search.detector)) {
    if (pulse->waveform) return "waveform";
    return pulse->dm ? "dm" : "max-width";
  }
  const auto* radar = std::get_if<RangeDopplerSearch>(&search.detector);
  if (radar == nullptr) return "fft-size";
  return radar->waveform ? "waveform" : "pulses";
}

}  // namespace

Plan plan_search(const Search& search, const Backend& backend) {
  check(search);
  const auto plan = std::holds_alternative<PulseSearch>(search.detector)   ? pulse::plan
                    : std::holds_alternative<ChirpSearch>(search.detector) ? chirp::plan
                                                                           : radar::plan;
  return allocating_for(cause_of_memory(search), [&] { return plan(search, backend); });
}

std::unique_ptr<Detector> make_detector(const Search& search, const Backend& backend,
                                        std::uint64_t first_track) {
  check(search);
  const auto make = std::holds_alternative<PulseSearch>(search.detector)   ? pulse::make
                    : std::holds_alternative<ChirpSearch>(search.detector) ? chirp::make
                                                                           : radar::make;
  try {
    return allocating_for(cause_of_memory(search),
                          [&] { return make(search, backend, first_track); });
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again) throw;
    throw SettingError("threads", fmt::format("{} is more than may start, or their stacks need {}",
                                              backend.threads, describe_exhaustion()));
  }
}

}  // namespace chirpd::dsp
