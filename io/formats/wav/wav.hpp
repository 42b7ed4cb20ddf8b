#pragma once

#include <memory>

#include "io/formats/registry.hpp"

namespace chirpd::io {

[[nodiscard]] bool is_wav(Candidate& candidate);

/// Reads a RIFF, RF64 or BW64 file, which may be a pipe, up to its first sample. Stereo is I and Q,
/// and mono is real. 24-bit samples are given as 32-bit ones. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_wav(Candidate& candidate);

/// What goes before `data_bytes` of one channel's samples. Throws RecordingError, under the name
/// `path`, if WAV cannot hold them.
[[nodiscard]] std::string wav_header(const std::string& path, dsp::SampleFormat format,
                                     double sample_rate_hz, std::uint64_t data_bytes);

}  // namespace chirpd::io
