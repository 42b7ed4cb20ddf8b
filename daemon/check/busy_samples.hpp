#pragma once

#include "dsp/detector.hpp"

namespace chirpd::daemon {

/// Gaussian noise with busy_signals() in it, in the search's own format, to be played in a loop.
[[nodiscard]] dsp::SampleMemory busy_samples(const dsp::Search& search, const dsp::Plan& plan,
                                             dsp::BackendKind kind);

}  // namespace chirpd::daemon
