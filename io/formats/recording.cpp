#include "io/formats/recording.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "dsp/core/settings/text.hpp"

namespace chirpd::io {

bool RecordingInfo::changes_rate() const {
  return std::ranges::any_of(captures, [this](const Capture& capture) {
    return capture.sample_rate_hz && capture.sample_rate_hz != sample_rate_hz;
  });
}

std::size_t Recording::read(std::span<std::byte> buffer) {
  const std::size_t count = read_samples(buffer);
  if (count > 0 || buffer.empty() || std::exchange(checked_, true)) return count;
  if (const std::string fault = file_.check_rest(); !fault.empty()) {
    truncated_ = true;
    warn(fault);
  }
  return 0;
}

std::vector<Extent> Recording::find_extents(std::size_t most) {
  if (file_.compressed()) refuse("SigMF cannot describe a compressed file. Unpack it first.");
  return locate_samples(most);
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

std::size_t SlicedRecording::read_samples(std::span<std::byte> buffer) {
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

void SlicedRecording::pass(std::uint64_t bytes) {
  for (Extent& extent : std::span(extents_).subspan(next_)) {
    const std::uint64_t part = std::min(bytes, extent.bytes);
    extent.offset += part;
    if (extent.bytes != Extent::kRest) extent.bytes -= part;
    bytes -= part;
    if (bytes == 0) return;
    ++next_;
  }
}

std::string extension_of(const std::string& path) {
  return dsp::lower(std::filesystem::path(path).extension().native());
}

}  // namespace chirpd::io
