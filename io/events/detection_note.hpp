#pragma once

#include <string_view>

#include "io/events/event.hpp"
#include "io/formats/sigmf/sigmf.hpp"

namespace chirpd::io {

/// A detection as an annotation, at the stream's own sample index and with its band as offsets from
/// the centre. `bin_hz` is the detector's resolution.
[[nodiscard]] SigmfAnnotation note_of(std::string_view stream, const DetectionEvent& event,
                                      double bin_hz);

}  // namespace chirpd::io
