#pragma once

#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

#include "io/formats/input_file.hpp"

struct archive;

namespace chirpd::io {

/// libarchive, reading from an InputFile that outlives it.
class ArchiveReader {
 public:
  explicit ArchiveReader(InputFile& file);
  ArchiveReader(const ArchiveReader&) = delete;
  ArchiveReader& operator=(const ArchiveReader&) = delete;

  [[nodiscard]] archive* get() const { return archive_.get(); }

  /// Once the formats and filters are chosen. Gives libarchive's status.
  [[nodiscard]] int open();

  /// What libarchive says of its last failure. If the file could not be read, it throws that.
  [[nodiscard]] std::string failure() const;

  /// Whether libarchive has asked for more than the file holds.
  [[nodiscard]] bool ran_out() const { return ran_out_; }

 private:
  InputFile& file_;
  std::vector<std::byte> block_;
  std::exception_ptr thrown_;  ///< It must not pass through C.
  bool ran_out_ = false;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
};

inline constexpr std::size_t kTarBlockBytes = 512;

struct TarMember {
  std::string name;  ///< Only ever compared and shown: nothing is unpacked.
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;  ///< As stated. A truncated archive has fewer.
};

struct TarListing {
  std::vector<TarMember> members;  ///< The plain files, with no links.
  bool truncated = false;
};

/// Lists a ustar, pax or GNU archive from the file's start. Throws RecordingError.
[[nodiscard]] TarListing list_tar(InputFile& file);

}  // namespace chirpd::io
