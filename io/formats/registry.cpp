#include "io/formats/registry.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <tuple>

#include "io/formats/dada/dada.hpp"
#include "io/formats/dca1000/dca1000.hpp"
#include "io/formats/decoded_recording.hpp"
#include "io/formats/filterbank/filterbank.hpp"
#include "io/formats/guppi/guppi.hpp"
#include "io/formats/npy/npy.hpp"
#include "io/formats/raw/raw.hpp"
#include "io/formats/sigmf/sigmf.hpp"
#include "io/formats/vdif/vdif.hpp"
#include "io/formats/wav/wav.hpp"

namespace chirpd::io {
namespace {

constexpr auto kRecordingFormats = std::to_array<RecordingFormat>({
    {"sigmf", ".sigmf-meta", is_sigmf_pair, open_sigmf_pair, /*extension_implied=*/true},
    {"npy", ".npy", is_npy, open_npy},
    {"wav", ".wav", is_wav, open_wav},
    {"sigmf-archive", ".sigmf", is_sigmf_archive, open_sigmf_archive, /*extension_implied=*/true},
    {"dca1000", ".pcap", is_dca1000, open_dca1000},
    {"filterbank", ".fil", is_filterbank, open_filterbank},
    {"guppi", ".raw", is_guppi, open_guppi},
    {"dada", ".dada", is_dada, open_dada},
    {"vdif", ".vdif", is_vdif, open_vdif},
    {"raw", ".cu8", [](Candidate&) { return true; }, open_raw},
});

std::string with_implied_extension(const std::string& path) {
  std::error_code ignored;
  if (path == "-" || std::filesystem::exists(path, ignored)) return path;
  for (const RecordingFormat& format : kRecordingFormats) {
    if (!format.extension_implied) continue;
    std::string longer = stored_name(path + format.extension);
    if (std::filesystem::exists(longer, ignored)) return longer;
  }
  return path;
}

}  // namespace

InputFile& Candidate::file() {
  if (!file_) file_.emplace(InputFile::decompressed(InputFile(path_)));
  return *file_;
}

std::size_t Candidate::coarse_channel(std::size_t count) const {
  if (options_.coarse_channel < count) return options_.coarse_channel;
  throw RecordingError(path_,
                       fmt::format("there is no coarse channel {}. It has {}, counted from 0.",
                                   options_.coarse_channel, count));
}

std::span<const RecordingFormat> recording_formats() { return kRecordingFormats; }

const RecordingFormat& recording_format_of(Candidate& candidate) {
  return *std::ranges::find_if(
      kRecordingFormats, [&](const RecordingFormat& format) { return format.matches(candidate); });
}

std::unique_ptr<Recording> open_recording(const std::string& path, const ReadOptions& options) {
  Candidate candidate(with_implied_extension(path), options);
  const RecordingFormat& format = recording_format_of(candidate);
  if (!options.tunings.empty() && format.open != open_vdif) {
    throw RecordingError(path, "--coarse-freqs is only for VDIF, which states no frequencies.");
  }
  auto recording = format.open(candidate);
  std::ignore = candidate.coarse_channel(recording->info().coarse_channels);
  if (!recording->info().tunings.empty())
    dynamic_cast<DecodedRecording&>(*recording).join_coarse_channels(options);
  return recording;
}

}  // namespace chirpd::io
