#include "io/formats/compression.hpp"

#include <archive.h>
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <new>

#include "io/formats/archive_reader.hpp"
#include "io/formats/recording.hpp"

namespace chirpd::io {
namespace {

struct Compression {
  const char* suffix;
  std::string_view magic;
  const char* what;
  int (*enable_filter)(archive*);  ///< Null for gzip.
};

constexpr auto kCompressions = std::to_array<Compression>({
    {".gz", "\x1f\x8b\x08", "a gzip file", nullptr},
    {".xz", "\xfd\x37zXZ", "an xz file", archive_read_support_filter_xz},
    {".zst", "\x28\xb5\x2f\xfd", "a Zstandard file", archive_read_support_filter_zstd},
});

const Compression* compression_named(const std::string& path) {
  const std::string extension = extension_of(path);
  for (const Compression& compression : kCompressions) {
    if (extension == compression.suffix) return &compression;
  }
  return nullptr;
}

const Compression* compression_of(InputFile& file) {
  for (const Compression& compression : kCompressions) {
    if (file.peek(compression.magic.size()) == compression.magic) return &compression;
  }
  return compression_named(file.name());
}

/// Through zlib, since libarchive does not check gzip's CRC, and so passes damaged samples.
class GzipDecompressor final : public Decompressor {
 public:
  GzipDecompressor(InputFile& file, const Compression& compression) : file_(file) {
    what_ = compression.what;
    constexpr int kGzipOnly = 16;
    if (inflateInit2(&stream_, kGzipOnly + MAX_WBITS) != Z_OK) throw std::bad_alloc();
  }
  ~GzipDecompressor() override { inflateEnd(&stream_); }

  std::size_t read(std::span<std::byte> buffer) override {
    const auto room = static_cast<uInt>(std::min<std::size_t>(buffer.size(), 1U << 30U));
    stream_.next_out = reinterpret_cast<Bytef*>(buffer.data());
    stream_.avail_out = room;
    while (room > 0 && stream_.avail_out == room && fault().empty()) {
      // Zeros may follow a member, and so may another member.
      for (; !in_member_ && stream_.avail_in > 0 && *stream_.next_in == 0; --stream_.avail_in) {
        ++stream_.next_in;
      }
      in_member_ = in_member_ || stream_.avail_in > 0;
      const int status = inflate(&stream_, Z_NO_FLUSH);
      if (status == Z_STREAM_END) {
        in_member_ = false;
        inflateReset(&stream_);
      } else if (status == Z_BUF_ERROR) {
        stream_.next_in = block_.data();
        stream_.avail_in = static_cast<uInt>(file_.read(std::as_writable_bytes(std::span(block_))));
        if (stream_.avail_in > 0) continue;
        if (in_member_) note_fault("it ends early");
        break;
      } else if (status != Z_OK) {
        note_fault(stream_.msg != nullptr ? stream_.msg : zError(status));
      }
    }
    return room - stream_.avail_out;
  }

 private:
  InputFile& file_;
  z_stream stream_{};
  std::array<Bytef, 65536> block_{};
  bool in_member_ = true;
};

class FilterDecompressor final : public Decompressor {
 public:
  FilterDecompressor(InputFile& file, const Compression& compression) : reader_(file) {
    what_ = compression.what;
    // With any other status, libarchive would run a program to do it.
    if (compression.enable_filter(reader_.get()) != ARCHIVE_OK) {
      throw RecordingError(file.name(), fmt::format("this is {}, which this system's libarchive "
                                                    "cannot read. Unpack it first.",
                                                    what_));
    }
    archive_read_support_format_empty(reader_.get());
    archive_read_support_format_raw(reader_.get());
    archive_entry* entry = nullptr;
    int status = reader_.open();
    if (status == ARCHIVE_OK) status = archive_read_next_header(reader_.get(), &entry);
    if (status != ARCHIVE_OK && status != ARCHIVE_EOF) {
      note_fault(reader_.failure());
    } else if (archive_filter_code(reader_.get(), 0) == ARCHIVE_FILTER_NONE) {
      note_fault("it does not start as one");
    }
    ended_ = status != ARCHIVE_OK || !fault().empty();
  }

  std::size_t read(std::span<std::byte> buffer) override {
    if (left_.empty() && !ended_) {
      const void* block = nullptr;
      std::size_t size = 0;
      la_int64_t offset = 0;
      const int status = archive_read_data_block(reader_.get(), &block, &size, &offset);
      ended_ = status != ARCHIVE_OK;
      if (!ended_) left_ = {static_cast<const std::byte*>(block), size};
      if (ended_ && status != ARCHIVE_EOF) note_fault(reader_.failure());
    }
    const std::size_t count = std::min(buffer.size(), left_.size());
    std::ranges::copy(left_.first(count), buffer.begin());
    left_ = left_.subspan(count);
    return count;
  }

 private:
  ArchiveReader reader_;
  std::span<const std::byte> left_;  ///< Of libarchive's block.
  bool ended_ = false;
};

}  // namespace

void Decompressor::note_fault(const std::string& why) {
  fault_ = fmt::format("this is {} that is truncated or damaged: {}.", what_, why);
}

bool is_compressed(InputFile& file) { return compression_of(file) != nullptr; }

std::unique_ptr<Decompressor> make_decompressor(InputFile& file) {
  const Compression* compression = compression_of(file);
  if (compression == nullptr) throw RecordingError(file.name(), "it changed while it was read.");
  if (compression->enable_filter == nullptr) {
    return std::make_unique<GzipDecompressor>(file, *compression);
  }
  return std::make_unique<FilterDecompressor>(file, *compression);
}

std::string plain_name(const std::string& path) {
  return compression_named(path) != nullptr ? path.substr(0, path.rfind('.')) : path;
}

std::string stored_name(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::exists(path, ignored)) return path;
  for (const Compression& compression : kCompressions) {
    if (std::filesystem::exists(path + compression.suffix, ignored))
      return path + compression.suffix;
  }
  return path;
}

}  // namespace chirpd::io
