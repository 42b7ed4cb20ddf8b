#pragma once

#include <chrono>
#include <memory>

#include "io/sources/radio/radio.hpp"
#include "io/sources/source.hpp"

namespace chirpd::io {

inline constexpr std::chrono::milliseconds kFirstRetryDelay(100);
inline constexpr std::chrono::milliseconds kLongestRetryDelay(10'000);

/// A radio is opened anew after this long with no samples, or `stall-timeout` if that is longer.
inline constexpr std::chrono::seconds kLeastRadioPatience(5);

/// Connects to a radio and tunes it. While it waits it calls `go_on`, at least every kRadioWait,
/// and gives null once that is false. Throws RadioError.
using OpenRadio = std::unique_ptr<Radio> (*)(const dsp::Values&, const Warn&,
                                             const std::function<bool()>& go_on);

/// A source that reads a radio, and opens it again whenever it is lost or retuned, with a delay
/// that doubles. With `must_be_there`, one that cannot be opened at first is an EndpointError; else
/// it is waited for. It also throws as Ring does.
[[nodiscard]] std::unique_ptr<Source> open_radio_source(const SourceOptions& options,
                                                        const Warn& warn, OpenRadio open,
                                                        bool must_be_there);

}  // namespace chirpd::io
