#include "io/formats/raw/raw.hpp"

#include <fmt/core.h>

#include <array>

#include "io/formats/raw/file_name.hpp"
#include "io/formats/sigmf/sigmf.hpp"

namespace chirpd::io {
namespace {

using std::string_view_literals::operator""sv;

/// A container whose bytes would pass for samples if it were not refused.
struct Foreign {
  std::string_view extension;
  std::string_view magic;
  std::string_view what;
  std::string_view advice;
  bool (*has_its_shape)(InputFile&) = nullptr;  ///< For one with no fixed first bytes.
};

/// A block's type, which alone could be four quiet samples, its length, and a byte order mark.
bool is_pcapng(InputFile& file) {
  const std::string_view start = file.peek(12);
  return start.starts_with("\n\r\r\n") &&
         (start.ends_with("\x4d\x3c\x2b\x1a") || start.ends_with("\x1a\x2b\x3c\x4d"));
}

constexpr std::string_view kUnpack = "Unpack it first";
constexpr std::string_view kConvert = "Convert it to plain WAV or to raw samples";
constexpr std::string_view kExtract = "Take its samples out of their headers first";

constexpr auto kForeign = std::to_array<Foreign>({
    {".sigmf-collection", "", "a SigMF collection", "Name the .sigmf-meta of one recording"},
    {".npz", "", "a NumPy archive", "Save the one array with numpy.save()"},
    {".zip", "PK\x03\x04", "a zip archive", kUnpack},
    {".gz", "\x1f\x8b\x08", "a gzip file within a compressed file", kUnpack},
    {".bz2", "", "a bzip2 file", kUnpack},
    {".xz", "\xfd\x37zXZ", "an xz file within a compressed file", kUnpack},
    {".zst", "\x28\xb5\x2f\xfd", "a Zstandard file within a compressed file", kUnpack},
    {".w64", "riff\x2e\x91\xcf\x11", "a Wave64 file", kConvert},
    {".rifx", "RIFX", "a big-endian WAV file (RIFX)", kConvert},
    {".aiff", "FORM", "an AIFF file", kConvert},
    {".flac", "fLaC", "a FLAC file", kConvert},
    {".ogg", "OggS", "an Ogg file", kConvert},
    {".mp3", "", "an MP3 file", kConvert},
    {".h5", "\x89HDF", "an HDF5 file", kConvert},
    {".mat", "MATLAB ", "a MATLAB file", kConvert},
    {".csv", "", "a CSV file", kConvert},
    {".coco", "", "a compressed URH recording", "Save it from URH as .complex"},
    {".ziq", "", "a SatDump ZIQ file", kConvert},
    {"", "", "a pcapng file", "If a DCA1000 sent its packets, save it as pcap", is_pcapng},
    {"", "\0\0\0\x0cHEADER_START"sv, "a big-endian SIGPROC file", "Convert it to little-endian"},
    {"", "SIMPLE  = ", "a FITS file", kConvert},
    {"", "\xed\xde\xad\xab", "a Mark 5B file", kExtract},
});

/// The extensions that promise a container, and what shows one.
constexpr auto kPromised = std::to_array<std::array<std::string_view, 3>>({
    {".wav", "a WAV file", "RIFF and WAVE"},
    {".rf64", "an RF64 file", "RF64 and WAVE"},
    {".bw64", "a BW64 file", "BW64 and WAVE"},
    {".npy", "a NumPy file", "NUMPY"},
    {".sigmf", "a SigMF archive", "a tar header"},
    {".tar", "a tar archive", "a tar header"},
    {".pcap", "a pcap file", "a pcap header"},
});

/// For a file that no reader has claimed. Throws RecordingError, naming the container, if its
/// extension or its first bytes show that it is not raw samples. It only peeks.
void refuse_other_containers(InputFile& file, const std::string& extension) {
  for (const Foreign& foreign : kForeign) {
    if ((!extension.empty() && extension == foreign.extension) ||
        (!foreign.magic.empty() && file.peek(foreign.magic.size()) == foreign.magic) ||
        (foreign.has_its_shape != nullptr && foreign.has_its_shape(file))) {
      throw RecordingError(file.name(), fmt::format("this is {}, which is not supported. {}.",
                                                    foreign.what, foreign.advice));
    }
  }
  for (const auto& [promise, what, sign] : kPromised) {
    if (extension != promise) continue;
    throw RecordingError(file.name(), fmt::format("this is named as {}, but does not start with "
                                                  "{}. If it holds raw samples, rename it.",
                                                  what, sign));
  }
}

}  // namespace

std::unique_ptr<Recording> open_raw(Candidate& candidate) {
  InputFile& file = candidate.file();
  const std::string name = candidate.name();
  refuse_other_containers(file, extension_of(name));
  // Metadata leads back to this file only by its name, which must also tell of any compression.
  const bool findable = name != "-" && file.progress() && stored_name(name) == candidate.path() &&
                        file.compressed() == (name != candidate.path());
  std::optional<std::string> fault;
  try {
    if (const auto meta = findable ? find_sigmf_sidecar(name) : std::nullopt) {
      return open_recording(*meta);
    }
  } catch (const RecordingError& error) {
    fault = error.what();
  }
  auto recording =
      std::make_unique<SlicedRecording>(std::move(file), RecordingInfo{}, std::vector{Extent{}});
  if (fault) recording->warn("the metadata beside it is not used: " + *fault);
  complete_from_name(*recording, name, /*raw=*/true);
  return recording;
}

}  // namespace chirpd::io
