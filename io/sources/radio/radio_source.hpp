#pragma once

#include <chrono>
#include <memory>

#include "io/sources/source.hpp"

namespace chirpd::io {

inline constexpr std::chrono::milliseconds kFirstRetryDelay(100);
inline constexpr std::chrono::milliseconds kLongestRetryDelay(10'000);

/// A radio is opened anew after this long with no samples, or `stall-timeout` if that is longer.
inline constexpr std::chrono::seconds kLeastRadioPatience(5);

/// A source that reads `options.radio`, and opens it again whenever it is lost, with a delay that
/// doubles. It needs a format and a sample rate. Throws EndpointError if a SoapySDR radio cannot be
/// opened at first, or as Ring does. An rtl_tcp server is waited for.
[[nodiscard]] std::unique_ptr<Source> open_radio_source(const SourceOptions& options,
                                                        const Warn& warn);

}  // namespace chirpd::io
