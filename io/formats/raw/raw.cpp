#include "io/formats/raw/raw.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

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

bool is_text(std::string_view bytes) {
  return std::ranges::all_of(
      bytes, [](char c) { return (c >= ' ' && c <= '~') || c == '\n' || c == '\r' || c == '\t'; });
}

/// A block's type, which alone could be four quiet samples, its length, and a byte order mark.
bool is_pcapng(InputFile& file) {
  const std::string_view start = file.peek(12);
  return start.starts_with("\n\r\r\n") &&
         (start.ends_with("\x4d\x3c\x2b\x1a") || start.ends_with("\x1a\x2b\x3c\x4d"));
}

/// Lines of a key and a value, in any order, usually in 4096 bytes.
bool is_dada(InputFile& file) {
  return is_text(file.peek(16)) && file.peek(4096).find("HDR_SIZE") != std::string_view::npos;
}

/// Cards of 80 characters, each with a key of 8 and then `= `.
bool is_guppi(InputFile& file) {
  const std::string_view cards = file.peek(160);
  return cards.size() == 160 && is_text(cards) && cards.substr(8, 2) == "= " &&
         cards.substr(88, 2) == "= ";
}

/// Each frame starts with four little-endian words:
///
///   0  invalid (1 bit), legacy (1), seconds (30)
///   1  unused (2), epoch (6), frame within the second (24)
///   2  version (3), log2 of channels (5), length in units of 8 bytes (24)
///   3  complex (1), bits - 1 (5), thread (10), station (16)
///
/// Quiet or periodic samples can repeat what stays the same from frame to frame, but not while the
/// time or the thread is new in each.
bool is_vdif(InputFile& file) {
  constexpr std::size_t kFrames = 8;
  constexpr std::size_t kMostFrameBytes = 65536;
  using Header = std::array<std::uint64_t, 4>;
  const auto header_at = [&](std::size_t at) -> std::optional<Header> {
    const std::string_view bytes = file.peek(at + 16);
    if (bytes.size() < at + 16) return std::nullopt;
    return Header{little_endian(bytes, at, 4) & 0x7fffffffU, little_endian(bytes, at + 4, 4),
                  little_endian(bytes, at + 8, 4), little_endian(bytes, at + 12, 4)};
  };
  const auto fixed = [](const Header& words) {
    return std::array{words[1] >> 24U, words[2], words[3] & 0xfc00ffffU};
  };
  const Header first = header_at(0).value_or(Header{});
  const std::size_t frame_bytes = 8 * (first[2] & 0xffffffU);
  if (frame_bytes <= 32 || frame_bytes > kMostFrameBytes) return false;
  std::set<Header> seen{first};
  std::size_t in_step = 1;
  for (std::size_t frame = 1; frame < kFrames; ++frame) {
    const auto next = header_at(frame * frame_bytes);
    if (!next || fixed(*next) != fixed(first) || !seen.insert(*next).second) return false;
    if ((*next)[0] + 1 >= first[0] && (*next)[0] <= first[0] + frame) ++in_step;
  }
  return 2 * in_step >= kFrames;  // Some recorders stamp half of their threads wrongly.
}

constexpr std::string_view kUnpack = "Unpack it first";
constexpr std::string_view kConvert = "Convert it to plain WAV or to raw samples";
constexpr std::string_view kVoltages = "A search needs the voltages that it was made from";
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
    {"", "\x0c\0\0\0HEADER_START"sv, "a SIGPROC file", kVoltages},
    {"", "\0\0\0\x0cHEADER_START"sv, "a SIGPROC file", kVoltages},
    {"", "SIMPLE  = ", "a FITS file", kConvert},
    {"", "", "a GUPPI raw file", kExtract, is_guppi},
    {"", "", "a DADA file", kExtract, is_dada},
    {"", "\xed\xde\xad\xab", "a Mark 5B file", kExtract},
    {".vdif", "", "a VDIF file", kExtract, is_vdif},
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
  auto recording = std::make_unique<Recording>(std::move(file), RecordingInfo{});
  if (fault) recording->warn("the metadata beside it is not used: " + *fault);
  complete_from_name(*recording, name, /*raw=*/true);
  return recording;
}

}  // namespace chirpd::io
