#include "io/formats/waveform_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "dsp/front/decode.hpp"
#include "io/formats/recording.hpp"

namespace chirpd::io {
namespace {

/// A container may have this much after its samples, and still be read to see how long it is.
constexpr std::uint64_t kTrailerBytes = std::uint64_t{1} << 20;

dsp::SampleFormat format_of(const Recording& recording) {
  if (const auto stated = recording.info().format) return *stated;
  if (recording.info().kind != "raw") recording.refuse("it has no core:datatype.");
  recording.refuse(
      "raw samples need their format as the extension, as in code.cf32, "
      "code.ci16 or code.rf32.");
}

std::vector<std::byte> read_all(Recording& recording, std::size_t most) {
  const auto refuse_length = [&] {
    recording.refuse(
        fmt::format("a waveform may have {} samples, and this has more. Cut it to one pulse.",
                    dsp::kMaxWaveformSamples));
  };
  if (recording.bytes_left().value_or(0) > most + kTrailerBytes) refuse_length();
  std::vector<std::byte> bytes;
  for (std::size_t filled = 0;;) {
    bytes.resize(filled + (std::size_t{64} << 10));
    const std::size_t count = recording.read(std::span(bytes).subspan(filled));
    filled += count;
    if (filled > most) refuse_length();
    if (count > 0) continue;
    bytes.resize(filled);
    return bytes;
  }
}

}  // namespace

dsp::RecordedWaveform read_waveform_aloud(const std::string& path, const Warn& note,
                                          const Warn& warn) {
  if (path == "-") throw RecordingError(path, "a waveform cannot come from standard input.");
  const auto recording = open_recording(path);
  const dsp::SampleFormat format = format_of(*recording);
  if (std::ranges::any_of(recording->info().captures,
                          [](const Capture& c) { return c.shift != 0; })) {
    recording->refuse("a waveform is one run of samples, and core:global_index breaks this one.");
  }
  if (recording->info().channel_hz || recording->info().coarse_channels > 1) {
    recording->refuse("a waveform is one run of voltages, not spectra or coarse channels.");
  }
  if (recording->info().changes_rate()) {
    recording->refuse("a waveform has one sample rate, and this has several.");
  }
  for (const std::string& warning : recording->take_warnings()) warn(warning);
  if (const int channels = recording->info().channels.value_or(1); channels != 1) {
    recording->refuse(fmt::format("a waveform has one channel, and this has {}.", channels));
  }
  const std::vector<std::byte> bytes =
      read_all(*recording, static_cast<std::size_t>(dsp::kMaxWaveformSamples) * format.bytes());
  if (recording->truncated()) recording->refuse("the file is truncated.");
  if (recording->missing() > 0) recording->refuse("a waveform may have no gap.");
  if (bytes.empty()) recording->refuse("it holds no samples.");
  if (bytes.size() % format.bytes() != 0) {
    recording->refuse(fmt::format("its {} bytes are not whole samples of {}, which have {} each.",
                                  bytes.size(), dsp::to_string(format), format.bytes()));
  }
  dsp::RecordedWaveform waveform{path, {}, recording->info().sample_rate_hz};
  waveform.samples.reserve(bytes.size() / format.bytes());
  for (std::size_t at = 0; at < bytes.size(); at += format.bytes()) {
    const dsp::Sample sample = dsp::decode(&bytes[at], format);
    waveform.samples.emplace_back(sample.re, sample.im);
  }
  for (const std::string& warning : recording->take_warnings()) warn(warning);
  const RecordingInfo& info = recording->info();
  note(fmt::format("{}: a waveform of {} samples, in {} from {}, at {}", recording->name(),
                   waveform.samples.size(), dsp::to_string(format), info.from.format,
                   info.sample_rate_hz
                       ? fmt::format("{} S/s from {}", *info.sample_rate_hz, info.from.sample_rate)
                       : "the stream's rate"));
  return waveform;
}

}  // namespace chirpd::io
