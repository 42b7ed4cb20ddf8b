#include "io/formats/registry.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "io/formats/dca1000/dca1000.hpp"
#include "io/formats/filterbank/filterbank.hpp"
#include "io/formats/npy/npy.hpp"
#include "io/formats/raw/raw.hpp"
#include "io/formats/sigmf/sigmf.hpp"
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

std::span<const RecordingFormat> recording_formats() { return kRecordingFormats; }

const RecordingFormat& recording_format_of(Candidate& candidate) {
  return *std::ranges::find_if(
      kRecordingFormats, [&](const RecordingFormat& format) { return format.matches(candidate); });
}

std::unique_ptr<Recording> open_recording(const std::string& path) {
  Candidate candidate(with_implied_extension(path));
  return recording_format_of(candidate).open(candidate);
}

}  // namespace chirpd::io
