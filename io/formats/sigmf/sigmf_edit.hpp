#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "io/formats/recording.hpp"
#include "io/formats/sigmf/sigmf.hpp"

// Makes the text of a `.sigmf-meta` that holds detections.
namespace chirpd::io {

struct EditedMetadata {
  std::string text;
  std::size_t added = 0;
};

/// Adds the notes that are not there yet, and sorts the annotations. Every other byte is kept, so
/// that no number is rounded and no key moves. Throws RecordingError, under the name `path`.
[[nodiscard]] EditedMetadata add_annotations(const std::string& path, std::string_view text,
                                             std::span<const SigmfAnnotation> notes);

/// Metadata with no annotations for a file of another kind, of `size` bytes, whose samples lie in
/// `extents`. `info` must have a format and a rate. Throws RecordingError.
[[nodiscard]] std::string sidecar_metadata(const std::string& dataset, std::uint64_t size,
                                           const RecordingInfo& info,
                                           std::span<const Extent> extents);

}  // namespace chirpd::io
