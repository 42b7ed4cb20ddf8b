#include "dsp/detector.hpp"

#include <fmt/core.h>

#include <system_error>

#include "dsp/core/memory.hpp"
#include "dsp/core/settings/search_settings.hpp"
#include "dsp/sideband.hpp"

namespace chirpd::dsp {
namespace {

/// Checks the settings that every detector shares, and then calls the detector's own `action`.
template <class Action>
auto checked(const Search& search, Action action) {
  const DetectorKind& kind = kind_of(search.detector);
  const char* cause = kind.cause_of_memory != nullptr ? kind.cause_of_memory(search) : "detector";
  return allocating_for(cause, [&] {
    check_bounds(search);
    check_input(search.input);
    if (search.input.holds_spectra() && !kind.takes_spectra) {
      throw SettingError("detector", fmt::format("{} needs voltages, and these samples are power "
                                                 "spectra",
                                                 kind.name));
    }
    if (search.reporting.groups.lora && !std::holds_alternative<ChirpSearch>(search.detector)) {
      throw SettingError("group",
                         fmt::format("lora is made of chirps, and the detector is {}", kind.name));
    }
    const bool radar = std::holds_alternative<RangeDopplerSearch>(search.detector);
    if (search.reporting.groups.objects && !radar) {
      throw SettingError("group", fmt::format("objects are made of a range-doppler search's "
                                              "points, and the detector is {}",
                                              kind.name));
    }
    if (search.reporting.groups.trains && radar)
      throw SettingError("group", "trains are made of pulses. A radar's points make objects");
    if (const Reporting& wanted = search.reporting;
        wanted.min_bandwidth_hz > wanted.max_bandwidth_hz.value_or(kMaxSampleRateHz))
      throw SettingError("min-bandwidth",
                         "is more than max-bandwidth, so nothing would be reported");
    return action(kind);
  });
}

}  // namespace

Plan plan_search(const Search& search, const Backend& backend) {
  return checked(search, [&](const DetectorKind& kind) {
    return plan_for_sideband(search, kind.plan(as_upper_sideband(search), backend));
  });
}

std::unique_ptr<Detector> make_detector(const Search& search, const Backend& backend,
                                        std::uint64_t first_track) {
  try {
    return checked(search, [&](const DetectorKind& kind) {
      return detector_for_sideband(search,
                                   kind.make(as_upper_sideband(search), backend, first_track));
    });
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again) throw;
    throw SettingError("threads", fmt::format("{} is more than may start, or their stacks need {}",
                                              backend.threads, describe_exhaustion()));
  }
}

}  // namespace chirpd::dsp
