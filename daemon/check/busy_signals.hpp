#pragma once

#include <complex>
#include <cstdint>
#include <string_view>
#include <vector>

#include "dsp/detector.hpp"

namespace chirpd::daemon {

/// A modest load of the signals that a search is for, against noise of power 1.
[[nodiscard]] std::vector<std::complex<float>> busy_signals(const dsp::Search& search,
                                                            const dsp::Plan& plan,
                                                            std::int64_t samples);

/// That load in words.
[[nodiscard]] std::string_view describe_busy_signals(const dsp::Plan& plan);

}  // namespace chirpd::daemon
