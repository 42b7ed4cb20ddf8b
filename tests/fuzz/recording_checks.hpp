#pragma once

#include <string>

#include "io/formats/recording.hpp"

namespace chirpd::fuzz {

/// Every fact is in range, and the captures are in order.
void check_info(const io::RecordingInfo& info);

/// Reads the recording at `path` in several ways, which must agree. False if it is refused.
/// Unpacking may widen its samples by `growth`.
bool try_recording(const std::string& path, double growth = 32.0 / 24,
                   const io::ReadOptions& options = {});

}  // namespace chirpd::fuzz
