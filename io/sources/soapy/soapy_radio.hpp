#pragma once

#include <memory>

#include "io/sources/radio/radio.hpp"
#include "io/sources/source.hpp"

namespace chirpd::io {

/// Whether this build has SoapySDR.
[[nodiscard]] bool has_soapy();

/// Opens and tunes a radio's first `samples.channels` channels. Its stream starts at the first
/// read. `samples` must have a complex format and a rate. Throws RadioError.
[[nodiscard]] std::unique_ptr<Radio> open_soapy(const RadioOptions& options,
                                                const Presumed& samples, const Warn& warn);

}  // namespace chirpd::io
