#pragma once

#include <memory>

#include "io/recording/recording.hpp"

namespace chirpd::io {

/// Reads a RIFF WAVE file, which may be a pipe, up to its first sample. Stereo is I and Q, and
/// mono is real. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Recording> open_wav(InputFile file);

/// What goes before `data_bytes` of one channel's samples. Throws RecordingError, under the name
/// `path`, if WAV cannot hold them.
[[nodiscard]] std::string wav_header(const std::string& path, dsp::SampleFormat format,
                                     double sample_rate_hz, std::uint64_t data_bytes);

}  // namespace chirpd::io
