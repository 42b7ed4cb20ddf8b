#include "io/formats/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <filesystem>

#include "io/formats/npy/npy.hpp"
#include "io/formats/other_containers.hpp"
#include "io/formats/raw/file_name.hpp"
#include "io/formats/sigmf/sigmf.hpp"
#include "io/formats/sigmf/tar.hpp"
#include "io/formats/wav/wav.hpp"

namespace chirpd::io {
namespace {

/// SigMF's tools also take a recording's name with no extension.
std::string with_sigmf_extension(const std::string& path) {
  std::error_code ignored;
  if (path == "-" || std::filesystem::exists(path, ignored)) return path;
  for (const char* extension : {".sigmf-meta", ".sigmf"}) {
    if (std::filesystem::exists(path + extension, ignored)) return path + extension;
  }
  return path;
}

std::unique_ptr<Recording> open_raw(InputFile file, const std::string& path) {
  std::optional<std::string> fault;
  if (path != "-" && file.size()) {
    try {
      if (const auto meta = find_sigmf_sidecar(path)) return open_sigmf(sigmf_pair(*meta).value());
    } catch (const RecordingError& error) {
      fault = error.what();
    }
  }
  auto recording = std::make_unique<Recording>(std::move(file), RecordingInfo{});
  if (fault) recording->warn("the metadata beside it is not used: " + *fault);
  return recording;
}

std::unique_ptr<Recording> open_named(const std::string& path) {
  if (const auto pair = sigmf_pair(path)) return open_sigmf(*pair);
  InputFile file(path);
  if (starts_as_npy(file.peek(12))) return open_npy(std::move(file));
  const bool wav = starts_as_wav(file.peek(12));
  if (!wav && starts_as_tar(file.peek(kTarBlockBytes))) return open_sigmf_archive(std::move(file));
  if (!wav) refuse_other_containers(file, extension_of(path));
  auto recording = wav ? open_wav(std::move(file)) : open_raw(std::move(file), path);
  if (!recording->info().meta_path.empty()) return recording;
  const NameFacts named = read_file_name(path, /*raw=*/!wav);
  recording->complete_from(named.info);
  if (!named.caution.empty()) recording->warn(named.caution);
  return recording;
}

}  // namespace

bool RecordingInfo::changes_rate() const {
  return std::ranges::any_of(captures, [this](const Capture& capture) {
    return capture.sample_rate_hz && capture.sample_rate_hz != sample_rate_hz;
  });
}

std::optional<double> Recording::progress() const {
  const auto size = file_.size();
  if (!size) return std::nullopt;
  if (file_.position() >= *size) return 1.0;
  return static_cast<double>(file_.position()) / static_cast<double>(*size);
}

std::optional<std::uint64_t> Recording::bytes_left() const {
  const auto size = file_.size();
  if (!size) return std::nullopt;
  return *size - std::min(*size, file_.position());
}

void Recording::warn(std::string_view problem) {
  warnings_.push_back(fmt::format("{}: {}", name(), problem));
}

void Recording::complete_from(const RecordingInfo& other) {
  const auto fill = [&](auto& own, const auto& offered, std::string Provenance::*source) {
    if (own || !offered) return;
    own = offered;
    info_.from.*source = other.from.*source;
  };
  fill(info_.format, other.format, &Provenance::format);
  fill(info_.sample_rate_hz, other.sample_rate_hz, &Provenance::sample_rate);
  Capture& first = info_.captures.front();
  const Capture& offered = other.captures.front();
  // A WAV file's own field has 32 bits, so it cannot hold a higher frequency.
  if (first.center_freq_hz < 0x1p32 && offered.center_freq_hz >= 0x1p32) {
    first.center_freq_hz.reset();
  }
  fill(first.center_freq_hz, offered.center_freq_hz, &Provenance::center_freq);
  fill(first.time, offered.time, &Provenance::time);
}

std::size_t SlicedRecording::read(std::span<std::byte> buffer) {
  for (; next_ < extents_.size(); ++next_) {
    Extent& extent = extents_[next_];
    const bool reached = file_.skip(extent.offset - file_.position());
    if (reached && extent.bytes == 0) continue;
    const std::size_t count =
        reached ? file_.read(buffer.first(std::min<std::uint64_t>(buffer.size(), extent.bytes)))
                : 0;
    if (count > 0) {
      extent.offset += count;
      if (extent.bytes != Extent::kRest) extent.bytes -= count;
      return count;
    }
    truncated_ = !reached || extent.bytes != Extent::kRest;
    if (truncated_)
      warn(fmt::format("the file is truncated: it ends at byte {}.", file_.position()));
    next_ = extents_.size();
    break;
  }
  if (std::exchange(last_in_file_, false) && !file_.peek(1).empty()) {
    warn(fmt::format("what follows byte {} is not part of the samples, and is not read.",
                     file_.position()));
  }
  return 0;
}

std::optional<std::uint64_t> SlicedRecording::bytes_left() const {
  const auto in_file = Recording::bytes_left();
  if (!in_file) return std::nullopt;
  std::uint64_t total = 0;
  for (const Extent& extent : std::span(extents_).subspan(next_)) {
    total += std::min(extent.bytes, *file_.size() - std::min(*file_.size(), extent.offset));
  }
  return total;
}

std::string extension_of(const std::string& path) {
  std::string extension = std::filesystem::path(path).extension();
  for (char& c : extension) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return extension;
}

std::unique_ptr<Recording> open_recording(const std::string& path) {
  return open_named(with_sigmf_extension(path));
}

}  // namespace chirpd::io
