#pragma once

#include <memory>

#include "io/sources/radio/radio.hpp"
#include "io/sources/source.hpp"

namespace chirpd::io {

/// Whether this build has SoapySDR.
[[nodiscard]] bool has_soapy();

/// An OpenRadio, for the radio's first `channels` channels. Its stream starts at the first read.
/// The values must have a complex format and a rate.
[[nodiscard]] std::unique_ptr<Radio> open_soapy(const dsp::Values& values, const Warn& warn,
                                                const std::function<bool()>& go_on);

}  // namespace chirpd::io
