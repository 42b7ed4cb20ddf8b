#include "io/formats/npy/npy.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "dsp/core/search.hpp"

// After the magic come a major and a minor version, the header's length (2 bytes in version 1, and
// else 4), and the header: a Python literal such as
//   {'descr': '<c8', 'fortran_order': False, 'shape': (1000, 2), }
namespace chirpd::io {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

class NpyHeader {
 public:
  explicit NpyHeader(InputFile& file) : name_(file.name()) {
    const std::uint64_t version = little_endian(take(file, kMagic.size() + 2), kMagic.size(), 1);
    if (version < 1 || version > 3) {
      refuse(fmt::format("NumPy format version {} is not supported, only 1 to 3.", version));
    }
    const std::size_t width = version == 1 ? 2 : 4;
    const std::uint64_t length = little_endian(take(file, width), 0, width);
    if (length > kMaxNpyHeaderBytes) {
      refuse(fmt::format("a NumPy header may have at most {} bytes.", kMaxNpyHeaderBytes));
    }
    text_ = take(file, length);
    std::erase_if(text_, [](char c) { return c == ' ' || c == '\n' || c == '\t' || c == '\r'; });
    std::ranges::replace(text_, '"', '\'');
  }

  [[nodiscard]] dsp::SampleFormat format() const {
    std::string_view type = value("descr");
    if (!type.starts_with('\'')) {
      refuse("an array of records is not supported. Save one of complex or real numbers.");
    }
    type = type.substr(1, std::min<std::size_t>(type.find('\'', 1) - 1, 16));
    using Kind = dsp::SampleFormat::Kind;
    constexpr std::pair<std::string_view, dsp::SampleFormat> kTypes[] = {
        {"c8", {Kind::floating, 32, true}},        {"c16", {Kind::floating, 64, true}},
        {"f4", {Kind::floating, 32, false}},       {"f8", {Kind::floating, 64, false}},
        {"i1", {Kind::signed_integer, 8, false}},  {"u1", {Kind::unsigned_integer, 8, false}},
        {"i2", {Kind::signed_integer, 16, false}}, {"u2", {Kind::unsigned_integer, 16, false}},
        {"i4", {Kind::signed_integer, 32, false}}, {"u4", {Kind::unsigned_integer, 32, false}}};
    for (auto [code, format] : kTypes) {
      if (type.empty() || type.substr(1) != code) continue;
      if (type[0] != '<' && type[0] != '>' && !(type[0] == '|' && format.bits == 8)) break;
      format.big_endian = type[0] == '>' && format.bits > 8;
      return format;
    }
    refuse(
        fmt::format("the NumPy type '{}' is not supported. Convert it with astype() to complex64, "
                    "complex128, float32, float64 or integers of up to 32 bits.",
                    type));
  }

  /// Samples and channels. An axis of length 1 changes nothing in the file, and does not count.
  [[nodiscard]] std::pair<std::uint64_t, int> shape() const {
    std::vector<std::uint64_t> axes = read_axes();
    if (std::ranges::find(axes, 0U) != axes.end()) return {0, 1};
    std::erase(axes, 1U);
    if (axes.size() < 2) return {axes.empty() ? 1 : axes[0], 1};
    if (axes.size() > 2) {
      refuse(
          fmt::format("the array has {} axes, but may have only samples and channels. Reshape it.",
                      axes.size()));
    }
    if (axes[1] > dsp::kMaxChannels) {
      refuse(
          fmt::format("the shape ({}, {}) would be {} channels, and there may be {}. Save it as "
                      "(samples, channels), or flatten it with ravel().",
                      axes[0], axes[1], axes[1], dsp::kMaxChannels));
    }
    if (!value("fortran_order").starts_with("False")) {
      refuse("the array is in Fortran order. Save numpy.ascontiguousarray() of it.");
    }
    return {axes[0], static_cast<int>(axes[1])};
  }

  [[noreturn]] void refuse(std::string_view problem) const { throw RecordingError(name_, problem); }

 private:
  std::string take(InputFile& file, std::size_t count) const {
    std::string bytes = file.take(count);
    if (bytes.size() < count) refuse("the NumPy header is truncated.");
    return bytes;
  }

  /// The text from a key's value on.
  [[nodiscard]] std::string_view value(std::string_view key) const {
    const std::string label = fmt::format("'{}':", key);
    const std::size_t at = text_.find(label);
    if (at == text_.npos) refuse(fmt::format("the NumPy header has no {}.", key));
    return std::string_view(text_).substr(at + label.size());
  }

  [[nodiscard]] std::vector<std::uint64_t> read_axes() const {
    std::string_view rest = value("shape");
    const auto eat = [&](char c) {
      const bool found = rest.starts_with(c);
      if (found) rest.remove_prefix(1);
      return found;
    };
    std::vector<std::uint64_t> axes;
    for (bool sound = eat('('); sound; sound = eat(',') || rest.starts_with(')')) {
      if (eat(')')) return axes;
      const auto [stop, error] =
          std::from_chars(rest.data(), rest.data() + rest.size(), axes.emplace_back());
      if (error != std::errc{}) break;
      rest.remove_prefix(static_cast<std::size_t>(stop - rest.data()));
      eat('L');  // Python 2's long integers.
    }
    refuse("the shape in the NumPy header is not a tuple of lengths.");
  }

  std::string name_;
  std::string text_;  ///< With no blanks, and one kind of quote.
};

}  // namespace

bool is_npy(Candidate& candidate) { return candidate.file().peek(kMagic.size()) == kMagic; }

std::unique_ptr<Recording> open_npy(Candidate& candidate) {
  InputFile& file = candidate.file();
  const NpyHeader header(file);
  const dsp::SampleFormat format = header.format();
  const auto [samples, channels] = header.shape();
  const std::uint64_t sample_bytes = format.bytes() * static_cast<std::size_t>(channels);
  if (samples > dsp::kMaxSampleIndex / sample_bytes) header.refuse("an array may have 2^62 bytes.");
  const std::vector<Extent> extents{{file.position(), samples * sample_bytes}};
  auto recording = std::make_unique<SlicedRecording>(
      std::move(file),
      RecordingInfo{.kind = "NumPy",
                    .format = format,
                    .channels = channels,
                    .from = {.format = "the NumPy header", .channels = "the array's second axis"}},
      extents, /*last_in_file=*/true);
  if (channels == 2 && !format.complex) {
    recording->warn(
        fmt::format("its two columns are real channels. If they are I and Q, set format "
                    "c{} and channels 1.",
                    dsp::to_string(format).substr(1)));
  }
  return recording;
}

}  // namespace chirpd::io
