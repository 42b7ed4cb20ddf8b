#pragma once

#include <memory>

#include "io/formats/recording.hpp"

namespace chirpd::io {

/// Given a file's first 12 bytes.
[[nodiscard]] bool starts_as_wav(std::string_view start);

/// Reads a RIFF, RF64 or BW64 file, which may be a pipe, up to its first sample. Stereo is I and Q,
/// and mono is real. 24-bit samples are given as 32-bit ones. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_wav(InputFile file);

/// What goes before `data_bytes` of one channel's samples. Throws RecordingError, under the name
/// `path`, if WAV cannot hold them.
[[nodiscard]] std::string wav_header(const std::string& path, dsp::SampleFormat format,
                                     double sample_rate_hz, std::uint64_t data_bytes);

}  // namespace chirpd::io
