#include "io/formats/sigmf/tar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

// A member is a header block, then its bytes up to a whole block. The header has the name at 0
// (100 bytes), the size at 124 (12), a checksum at 148 (8), the type at 156, "ustar" at 257 and the
// name's folder at 345 (155). A member of type x (pax) or L (GNU) amends the header after it.
namespace chirpd::io {
namespace {

constexpr std::uint64_t kMaxMemberBytes = std::uint64_t{1} << 62;

std::string_view up_to_nul(std::string_view text) { return text.substr(0, text.find('\0')); }

std::optional<std::uint64_t> whole_number(std::string_view text, int base) {
  std::uint64_t value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

/// Octal between blanks. From 8 GiB up, GNU tar writes 0x80 and then big-endian binary.
std::optional<std::uint64_t> number_field(std::string_view field) {
  if (field.starts_with(std::string_view("\x80\0\0\0", 4))) {
    std::uint64_t value = 0;
    for (const char c : field.substr(4)) value = value << 8U | static_cast<unsigned char>(c);
    return value;
  }
  field = up_to_nul(field);
  field.remove_prefix(std::min(field.find_first_not_of(' '), field.size()));
  return field.empty() ? 0 : whole_number(field.substr(0, field.find(' ')), 8);
}

bool checksum_holds(std::string_view header) {
  std::uint64_t sum = 0;
  for (std::size_t i = 0; i < kTarBlockBytes; ++i) {
    sum += static_cast<unsigned char>(i >= 148 && i < 156 ? ' ' : header[i]);
  }
  return number_field(header.substr(148, 8)) == sum;
}

std::string name_in(std::string_view header) {
  const std::string_view name = up_to_nul(header.substr(0, 100));
  // GNU's magic goes on with a blank, and it keeps other things where POSIX has the folder.
  const std::string_view folder = header[262] == '\0' ? up_to_nul(header.substr(345, 155)) : "";
  return folder.empty() ? std::string(name) : fmt::format("{}/{}", folder, name);
}

class TarLister {
 public:
  explicit TarLister(InputFile& file) : file_(file) {}

  TarListing list() {
    for (std::size_t headers = 0; headers < kMaxTarHeaders; ++headers) {
      file_.seek(at_);
      const std::string header = file_.take(kTarBlockBytes);
      listing_.truncated = header.size() < kTarBlockBytes;
      if (listing_.truncated || header.find_first_not_of('\0') == header.npos) {
        return std::move(listing_);
      }
      read_member(header);
    }
    refuse(fmt::format("an archive may have {} entries. Unpack it first.", kMaxTarHeaders));
  }

 private:
  [[noreturn]] void refuse(std::string_view problem) const {
    throw RecordingError(file_.name(), problem);
  }
  [[noreturn]] void refuse_header() const {
    refuse(fmt::format("the archive's header at byte {} is damaged.", at_));
  }
  [[noreturn]] void refuse_sparse() const {
    refuse("the archive has a sparse member, which is not supported. Unpack it first.");
  }

  void read_member(std::string_view header) {
    const char type = header[156];
    const bool amends = std::string_view("xgLK").find(type) != std::string_view::npos;
    std::optional<std::uint64_t> bytes = number_field(header.substr(124, 12));
    if (!amends && next_bytes_) bytes = std::exchange(next_bytes_, std::nullopt);
    if (!checksum_holds(header) || !bytes || *bytes > kMaxMemberBytes) refuse_header();
    if (type == 'S') refuse_sparse();
    if (type == 'x') read_pax(take_extension(*bytes));
    if (type == 'L') next_name_ = up_to_nul(take_extension(*bytes));
    if (!amends) {
      std::string name = next_name_.empty() ? name_in(header) : std::exchange(next_name_, "");
      if (name.size() > kMaxTarNameBytes) {
        refuse(fmt::format("a name in an archive may have {} bytes.", kMaxTarNameBytes));
      }
      if (name.starts_with("./")) name.erase(0, 2);
      if (type == '0' || type == '\0' || type == '7') {
        listing_.members.push_back({std::move(name), at_ + kTarBlockBytes, *bytes});
      }
    }
    at_ += kTarBlockBytes + (*bytes + kTarBlockBytes - 1) / kTarBlockBytes * kTarBlockBytes;
  }

  /// Empty if the file ends within it.
  std::string take_extension(std::uint64_t bytes) {
    if (bytes > kMaxTarExtensionBytes) {
      refuse(fmt::format("an archive's extended header may have {} bytes.", kMaxTarExtensionBytes));
    }
    std::string text = file_.take(bytes);
    return text.size() == bytes ? text : "";
  }

  /// Each record is "LENGTH KEY=VALUE\n", and its length counts all of it.
  void read_pax(std::string_view records) {
    while (!records.empty()) {
      const std::size_t blank = records.find(' ');
      const std::uint64_t length = whole_number(records.substr(0, blank), 10).value_or(0);
      if (blank == records.npos || length < blank + 2 || length > records.size()) refuse_header();
      const std::string_view record = records.substr(blank + 1, length - blank - 2);
      if (record.starts_with("GNU.sparse.")) refuse_sparse();
      if (record.starts_with("path=")) next_name_ = record.substr(5);
      if (record.starts_with("size=")) {
        next_bytes_ = whole_number(record.substr(5), 10);
        if (!next_bytes_) refuse_header();
      }
      records.remove_prefix(length);
    }
  }

  InputFile& file_;
  TarListing listing_;
  std::uint64_t at_ = 0;
  std::string next_name_;
  std::optional<std::uint64_t> next_bytes_;
};

}  // namespace

bool starts_as_tar(std::string_view start) {
  return start.size() >= kTarBlockBytes && start.substr(257, 5) == "ustar";
}

TarListing list_tar(InputFile& file) { return TarLister(file).list(); }

}  // namespace chirpd::io
