#pragma once

#include <string_view>

#include "dsp/detector.hpp"

namespace chirpd::daemon {

/// Gaussian noise with a modest load of the signals that the search is for, in its own format, to
/// be played in a loop.
[[nodiscard]] dsp::SampleMemory busy_samples(const dsp::Search& search, const dsp::Plan& plan,
                                             dsp::BackendKind kind);

/// That load in words.
[[nodiscard]] std::string_view describe_busy_signals(const dsp::Plan& plan);

}  // namespace chirpd::daemon
