#pragma once

#include <string_view>

#include "io/events/event.hpp"
#include "io/formats/sigmf/sigmf.hpp"

namespace chirpd::io {

/// From the fields `low_hz` and `high_hz`, as offsets from the centre. Empty without them.
[[nodiscard]] std::optional<dsp::Band> edges_of(const dsp::Estimate& estimate);

/// A detection as an annotation, at the stream's own sample index and with its band as offsets from
/// the centre. `bin_hz` is the detector's resolution.
[[nodiscard]] SigmfAnnotation note_of(std::string_view stream, const DetectionEvent& event,
                                      double bin_hz);

[[nodiscard]] SigmfAnnotation note_of(std::string_view stream, const GroupEvent& event);

/// Such a band as a viewer draws the samples, which were saved as they came: about `center_hz`, and
/// at `rate_hz`, whatever they were `searched` as.
[[nodiscard]] dsp::Band place_band(dsp::Band offsets, const dsp::Input& searched, double center_hz,
                                   double rate_hz);

}  // namespace chirpd::io
