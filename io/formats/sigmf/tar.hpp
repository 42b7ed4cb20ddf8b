#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "io/formats/input_file.hpp"

namespace chirpd::io {

inline constexpr std::size_t kTarBlockBytes = 512;
inline constexpr std::size_t kMaxTarHeaders = 16384;
inline constexpr std::size_t kMaxTarNameBytes = 4096;
inline constexpr std::size_t kMaxTarExtensionBytes = std::size_t{1} << 20;  ///< One pax header.

struct TarMember {
  std::string name;  ///< Only ever compared and shown: nothing is unpacked.
  std::uint64_t offset = 0;
  std::uint64_t bytes = 0;  ///< As stated. A truncated archive has fewer.
};

struct TarListing {
  std::vector<TarMember> members;  ///< The plain files, with no links.
  bool truncated = false;
};

/// Given a file's first block.
[[nodiscard]] bool starts_as_tar(std::string_view start);

/// Lists a ustar, pax or GNU archive from its headers alone. It cannot be a pipe. Throws
/// RecordingError.
[[nodiscard]] TarListing list_tar(InputFile& file);

}  // namespace chirpd::io
