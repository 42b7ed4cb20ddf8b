#include "io/formats/archive_reader.hpp"

#include <archive.h>
#include <archive_entry.h>
#include <fmt/core.h>

#include <cerrno>
#include <new>

namespace chirpd::io {
namespace {

constexpr std::size_t kArchiveReadBytes = std::size_t{64} << 10;
constexpr std::size_t kMaxTarEntries = 16384;
constexpr std::size_t kMaxTarNameBytes = 4096;
constexpr std::uint64_t kMaxMemberBytes = std::uint64_t{1} << 62;

}  // namespace

ArchiveReader::ArchiveReader(InputFile& file)
    : file_(file), block_(kArchiveReadBytes), archive_(archive_read_new(), archive_read_free) {
  if (!archive_) throw std::bad_alloc();
}

int ArchiveReader::open() {
  const auto read = [](archive*, void* data, const void** block) -> la_ssize_t {
    auto& self = *static_cast<ArchiveReader*>(data);
    *block = self.block_.data();
    try {
      const std::size_t count = self.file_.read(self.block_);
      self.ran_out_ = count == 0;
      return static_cast<la_ssize_t>(count);
    } catch (...) {
      self.thrown_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  const auto skip = [](archive*, void* data, la_int64_t count) -> la_int64_t {
    auto& self = *static_cast<ArchiveReader*>(data);
    const std::uint64_t before = self.file_.position();
    try {
      self.file_.skip(static_cast<std::uint64_t>(count));
      return static_cast<la_int64_t>(self.file_.position() - before);
    } catch (...) {
      self.thrown_ = std::current_exception();
      return ARCHIVE_FATAL;
    }
  };
  return archive_read_open2(get(), this, nullptr, read, skip, nullptr);
}

std::string ArchiveReader::failure() const {
  if (thrown_) std::rethrow_exception(thrown_);
  const char* text = archive_error_string(get());
  return text != nullptr ? text : "it cannot be read";
}

TarListing list_tar(InputFile& file) {
  const auto refusal = [&](std::string_view why) { return RecordingError(file.name(), why); };
  ArchiveReader reader(file);
  archive_read_support_format_tar(reader.get());
  const auto damaged = [&](la_int64_t at, std::string_view why) {
    return refusal(fmt::format("the archive's header at byte {} is damaged: {}.", at, why));
  };
  if (reader.open() != ARCHIVE_OK) throw damaged(0, reader.failure());
  TarListing listing;
  for (std::size_t entries = 0; entries <= kMaxTarEntries; ++entries) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader.get(), &entry);
    const la_int64_t at = archive_read_header_position(reader.get());
    // A name that the locale cannot spell is given as it is stored, with a warning.
    if (status != ARCHIVE_OK && (status != ARCHIVE_WARN || archive_errno(reader.get()) != EILSEQ)) {
      const std::string why = reader.failure();
      listing.truncated = reader.ran_out();
      if (listing.truncated || status == ARCHIVE_EOF) return listing;
      throw damaged(at, why);
    }
    if (archive_entry_sparse_count(entry) > 0) {
      throw refusal("the archive has a sparse member, which is not supported. Unpack it first.");
    }
    const char* path = archive_entry_pathname(entry);
    std::string_view name = path != nullptr ? path : "";
    if (name.size() > kMaxTarNameBytes) {
      throw refusal(fmt::format("a name in an archive may have {} bytes.", kMaxTarNameBytes));
    }
    if (name.starts_with("./")) name.remove_prefix(2);
    const auto bytes = static_cast<std::uint64_t>(archive_entry_size(entry));
    if (bytes > kMaxMemberBytes) throw damaged(at, "its size is past 2^62 bytes");
    if (archive_entry_filetype(entry) == AE_IFREG && archive_entry_hardlink(entry) == nullptr) {
      const auto offset = static_cast<std::uint64_t>(archive_filter_bytes(reader.get(), 0));
      listing.members.push_back({std::string(name), offset, bytes});
    }
  }
  throw refusal(fmt::format("an archive may have {} entries. Unpack it first.", kMaxTarEntries));
}

}  // namespace chirpd::io
