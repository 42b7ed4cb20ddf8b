#include "io/formats/wav/wav.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "io/formats/raw/file_name.hpp"
#include "io/formats/wav/auxi.hpp"

// After "RIFF", a length and "WAVE" come chunks: a name of four letters, a length, that many
// bytes, and one more if the length is odd. Numbers are little-endian. RF64 (EBU Tech 3306) has
// a first chunk, ds64, with the file's and the data's lengths in 64 bits.
namespace chirpd::io {
namespace {

using Kind = dsp::SampleFormat::Kind;

constexpr std::uint32_t kPcm = 1;
constexpr std::uint32_t kFloat = 3;
constexpr std::uint32_t kExtensible = 0xfffe;
constexpr std::size_t kPlainFormatBytes = 16;
constexpr std::size_t kExtensibleFormatBytes = 40;
constexpr std::size_t kDs64Bytes = 16;
constexpr std::uint64_t kUntilTheEnd = Extent::kRest;
constexpr std::uint64_t kWrap = std::uint64_t{1} << 32;
constexpr int kMaxChunksInARow = 4096;  ///< With no sample between them.
constexpr int kChunksLookedAhead = 16;

/// A writer that cannot go back to its header leaves a length of 0, or one from here up.
constexpr std::uint32_t kPlaceholderLength = 0x7fff0000;

std::uint32_t field(std::string_view bytes, std::size_t at, std::size_t size) {
  return static_cast<std::uint32_t>(little_endian(bytes, at, size));
}

Kind integer_kind(std::uint32_t bits) {
  return bits == 8 ? Kind::unsigned_integer : Kind::signed_integer;
}

bool is_chunk_header(std::string_view header) {
  return header.size() == 8 &&
         std::ranges::all_of(header.substr(0, 4), [](char c) { return c >= ' ' && c <= '~'; });
}

std::string encoding_name(std::uint32_t tag, std::uint32_t bits) {
  switch (tag) {
    case kPcm:
      return fmt::format("{}-bit PCM", bits);
    case kFloat:
      return fmt::format("{}-bit float", bits);
    case 2:
    case 0x11:
      return "ADPCM";
    case 6:
      return "A-law";
    case 7:
      return "mu-law";
    default:
      return fmt::format("encoding 0x{:04x}", tag);
  }
}

class WavRecording final : public Recording {
 public:
  explicit WavRecording(InputFile file) : Recording(std::move(file), {.kind = "WAV"}) {
    const std::string start = file_.take(12);
    if (start.size() < 12) refuse("the WAV header breaks off before any data chunk.");
    riff_end_ = little_endian(start, 4, 4) + 8;
    for (int chunks = 0; chunks < kMaxChunksInARow; ++chunks) {
      const std::string header = file_.take(8);
      if (!is_chunk_header(header)) refuse("the WAV header breaks off before any data chunk.");
      const std::uint64_t length = little_endian(header, 4, 4);
      if (header.starts_with("data")) {
        if (!info_.format) refuse("the WAV header has no fmt chunk before its data.");
        start_data(first_data_length(length));
        return;
      }
      const std::uint64_t end = file_.position() + length + length % 2;
      if (header.starts_with("fmt ")) read_format(take_body(length, kExtensibleFormatBytes));
      if (header.starts_with("auxi")) take_auxi(length);
      if (header.starts_with("ds64") && !start.starts_with("RIFF")) {
        read_ds64(take_body(length, kDs64Bytes));
      }
      file_.skip(end - file_.position());
    }
    refuse(fmt::format("a WAV file may have {} chunks before its data.", kMaxChunksInARow));
  }

  [[nodiscard]] std::uint64_t passable_bytes() const override {
    return packed_ ? 0 : std::min(left_, bytes_left().value_or(0));
  }

  void pass(std::uint64_t bytes) override {
    file_.skip(bytes);
    if (left_ != kUntilTheEnd) left_ -= bytes;
  }

 private:
  std::size_t read_samples(std::span<std::byte> buffer) override {
    if (!packed_) return read_stored(buffer);
    while (widened_.empty()) {
      if (!widen((buffer.size() + 3) / 4)) return 0;
    }
    const std::size_t count = std::min(buffer.size(), widened_.size());
    std::memcpy(buffer.data(), widened_.data(), count);
    widened_.erase(0, count);
    return count;
  }

  std::vector<Extent> locate_samples(std::size_t most) override {
    if (packed_) refuse("SigMF has no data type for 24-bit samples. Convert them to 32 bits.");
    std::vector<Extent> extents;
    do {
      if (extents.size() == most) refuse(fmt::format("it has more than {} data chunks.", most));
      extents.push_back({file_.position(), left_});
    } while (left_ != kUntilTheEnd && file_.skip(left_) && find_more_data());
    return extents;
  }

  /// What stands where some samples would end.
  struct Sequel {
    bool chunks = false;  ///< Whole chunks, up to the end of the file or to more data.
    bool data = false;
    std::optional<Extent> auxi;
  };

  std::size_t read_stored(std::span<std::byte> buffer) {
    if (left_ == 0 && !ended_) ended_ = !find_more_data();
    if (ended_) return 0;
    const std::size_t count =
        file_.read(buffer.first(std::min<std::uint64_t>(buffer.size(), left_)));
    if (left_ != kUntilTheEnd) {
      truncated_ = count == 0;
      if (truncated_) warn(fmt::format("the file is truncated: {} bytes are missing.", left_));
      left_ -= count;
    }
    ended_ = count == 0;
    return count;
  }

  /// Reads up to this many 24-bit values, and puts a zero byte below each. False at the end.
  bool widen(std::size_t values) {
    const std::size_t held = narrow_.size();
    narrow_.resize(3 * std::max<std::size_t>(values, 1));
    const std::size_t count = read_stored(std::as_writable_bytes(std::span(narrow_)).subspan(held));
    if (count == 0) {
      if (held > 0) warn("the file is truncated within its last value, which is left out.");
      truncated_ = truncated_ || held > 0;
      narrow_.clear();
      return false;
    }
    narrow_.resize(held + count);
    const std::size_t whole = narrow_.size() / 3;
    widened_.assign(4 * whole, '\0');
    for (std::size_t i = 0; i < whole; ++i) std::memcpy(&widened_[4 * i + 1], &narrow_[3 * i], 3);
    narrow_.erase(0, 3 * whole);
    return true;
  }

  std::string take_body(std::uint64_t length, std::size_t most) {
    return file_.take(std::min<std::uint64_t>(length, most));
  }

  void take_auxi(std::uint64_t length) {
    if (std::exchange(has_auxi_, true)) return;
    complete_from(read_auxi(take_body(length, kMaxAuxiBytes)));
  }

  void read_ds64(std::string_view body) {
    if (body.size() < kDs64Bytes) refuse("the RF64 ds64 chunk is too short.");
    riff_end_ = little_endian(body, 0, 8) + 8;
    long_length_ = little_endian(body, 8, 8);
  }

  void read_format(std::string_view body) {
    if (body.size() < kPlainFormatBytes) refuse("the WAV fmt chunk is too short.");
    std::uint32_t tag = field(body, 0, 2);
    const std::uint32_t channels = field(body, 2, 2);
    const std::uint32_t rate_hz = field(body, 4, 4);
    const std::uint32_t block_bytes = field(body, 12, 2);
    const std::uint32_t bits = field(body, 14, 2);
    if (tag == kExtensible) {
      if (body.size() < kExtensibleFormatBytes) refuse("the WAV fmt chunk is too short.");
      tag = field(body, 24, 4);
    }
    if (!(tag == kPcm && bits >= 8 && bits <= 32) &&
        !(tag == kFloat && (bits == 32 || bits == 64))) {
      refuse(fmt::format("WAV in {} is not supported. Convert it to PCM of 8 to 32 bits, or float.",
                         encoding_name(tag, bits)));
    }
    if (channels != 1 && channels != 2) {
      refuse(fmt::format("WAV with {} channels is not supported: only mono, or I and Q as stereo.",
                         channels));
    }
    // A value of 12 or 20 bits stands at the top of its bytes.
    const std::uint32_t value_bytes = (bits + 7) / 8;
    if (block_bytes != channels * value_bytes) {
      refuse(fmt::format("the WAV header gives {} bytes a sample, but {} channels of {} bits.",
                         block_bytes, channels, bits));
    }
    packed_ = value_bytes == 3;
    info_.format = {tag == kFloat ? Kind::floating : integer_kind(bits),
                    static_cast<std::uint8_t>(packed_ ? 32 : 8 * value_bytes), channels == 2,
                    false};
    info_.channels = 1;
    if (rate_hz > 0) info_.sample_rate_hz = rate_hz;
    info_.from.sample_rate = "the WAV header";
    info_.from.format = fmt::format("the WAV header ({}, {})", encoding_name(tag, bits),
                                    channels == 2 ? "stereo as I and Q" : "mono as real");
  }

  /// Of `length` bytes from here, which the file must hold. It comes back here, and takes
  /// an auxi chunk that it meets.
  Sequel look_past(std::uint64_t length) {
    const std::uint64_t here = file_.position();
    const std::uint64_t size = *file_.size();
    Sequel sequel;
    std::uint64_t at = here + length + length % 2;
    for (int chunks = 0; chunks < kChunksLookedAhead && at < size; ++chunks) {
      file_.seek(at);
      const std::string header = file_.take(8);
      if (!is_chunk_header(header)) break;
      sequel.data = header.starts_with("data");
      const std::uint64_t bytes = little_endian(header, 4, 4);
      if (sequel.data || at + 8 + bytes > size) break;
      if (header.starts_with("auxi") && !sequel.auxi) sequel.auxi = Extent{at + 8, bytes};
      at += 8 + bytes + bytes % 2;
    }
    sequel.chunks = sequel.data || at >= size;
    if (sequel.chunks && sequel.auxi) {
      file_.seek(sequel.auxi->offset);
      take_auxi(sequel.auxi->bytes);
    }
    file_.seek(here);
    return sequel;
  }

  std::uint64_t first_data_length(std::uint64_t stated) {
    const bool is_long = long_length_ && (stated == kWrap - 1 || stated == 0);
    if (is_long) stated = *long_length_;
    const bool placeholder = is_long ? stated == kUntilTheEnd : stated >= kPlaceholderLength;
    const auto size = file_.size();
    if (!size) return stated == 0 || placeholder ? kUntilTheEnd : stated;

    const std::uint64_t rest = *size - std::min(*size, file_.position());
    if (stated > rest) {
      if (stated != (is_long ? kUntilTheEnd : kWrap - 1)) return stated;
    } else if (!is_long && rest - stated >= kWrap) {
      if (look_past(stated).data) return stated;
      const std::uint64_t unwrapped = stated + (rest - stated) / kWrap * kWrap;
      if (stated != kWrap - 1 && look_past(unwrapped).chunks) {
        warn(fmt::format("the length in the WAV header has wrapped at 4 GiB, and is taken as {}.",
                         unwrapped));
        return unwrapped;
      }
    } else {
      const Sequel sequel = look_past(stated);
      if (stated == 0 ? rest == 0 || sequel.data || (sequel.chunks && riff_end_ == *size)
                      : sequel.chunks || !placeholder) {
        return stated;
      }
    }
    warn("the WAV header does not give the length, so all the rest is read as samples.");
    return kUntilTheEnd;
  }

  void start_data(std::uint64_t length) {
    left_ = length;
    padding_ = length % 2;
  }

  /// Some recorders write many data chunks, with others between them. It finds one with samples.
  bool find_more_data() {
    file_.skip(padding_);
    std::uint64_t at = file_.position();
    for (int chunks = 0; chunks < kMaxChunksInARow; ++chunks, at = file_.position()) {
      const std::string header = file_.take(8);
      if (header.empty()) return false;
      if (!is_chunk_header(header) || header.starts_with("RIFF") || header.starts_with("RF64"))
        break;
      const std::uint64_t length = little_endian(header, 4, 4);
      if (header.starts_with("data") && length > 0) {
        start_data(length);
        return true;
      }
      if (!file_.skip(length)) break;
      file_.skip(length % 2);
    }
    warn(fmt::format("what follows byte {} is not part of the WAV data, and is not read.", at));
    return false;
  }

  std::uint64_t riff_end_ = 0;
  std::optional<std::uint64_t> long_length_;  ///< Of the first data chunk, from ds64.
  std::uint64_t left_ = 0;                    ///< In this data chunk.
  std::uint64_t padding_ = 0;
  bool ended_ = false;
  bool has_auxi_ = false;
  bool packed_ = false;  ///< Three bytes a value.
  std::string narrow_;   ///< The start of such a value.
  std::string widened_;  ///< Not yet given out.
};

}  // namespace

bool is_wav(Candidate& candidate) {
  const std::string_view start = candidate.file().peek(12);
  return start.size() >= 12 && start.substr(8, 4) == "WAVE" &&
         (start.starts_with("RIFF") || start.starts_with("RF64") || start.starts_with("BW64"));
}

std::unique_ptr<Recording> open_wav(Candidate& candidate) {
  auto recording = std::make_unique<WavRecording>(std::move(candidate.file()));
  complete_from_name(*recording, candidate.name(), /*raw=*/false);
  return recording;
}

std::string wav_header(const std::string& path, dsp::SampleFormat format, double sample_rate_hz,
                       std::uint64_t data_bytes) {
  constexpr std::uint64_t kHeaderBytes = 44;
  constexpr std::uint32_t kMost = std::numeric_limits<std::uint32_t>::max();
  const bool floating = format.kind == Kind::floating;
  if (format.big_endian || (!floating && format.kind != integer_kind(format.bits))) {
    throw RecordingError(path, fmt::format("WAV cannot hold the format {}, only u8 and "
                                           "little-endian i16, i32, f32 and f64.",
                                           dsp::to_string(format)));
  }
  const double byte_rate = sample_rate_hz * static_cast<double>(format.bytes());
  if (sample_rate_hz != std::floor(sample_rate_hz) || byte_rate > kMost ||
      data_bytes > kMost - kHeaderBytes) {
    throw RecordingError(path,
                         "WAV needs a whole sample-rate, under 4 GiB in all and under 4 GiB "
                         "a second. SigMF has no such limits.");
  }
  std::string header;
  const auto put = [&](std::string_view text, std::uint64_t number, int bytes) {
    header += text;
    for (; bytes > 0; --bytes, number >>= 8U) header += static_cast<char>(number & 0xffU);
  };
  put("RIFF", kHeaderBytes - 8 + data_bytes, 4);
  put("WAVEfmt ", kPlainFormatBytes, 4);
  put("", floating ? kFloat : kPcm, 2);
  put("", format.complex ? 2 : 1, 2);
  put("", static_cast<std::uint64_t>(sample_rate_hz), 4);
  put("", static_cast<std::uint64_t>(byte_rate), 4);
  put("", format.bytes(), 2);
  put("", format.bits, 2);
  put("data", data_bytes, 4);
  return header;
}

}  // namespace chirpd::io
