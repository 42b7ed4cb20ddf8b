#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "io/formats/recording.hpp"
#include "tests/scratch_folder.hpp"

namespace chirpd::test {

/// For tests that write one name many times. ext4 takes milliseconds to write over a file, and
/// microseconds to make a new one.
class FreshFolder : public ScratchFolder {
 public:
  // NOLINTNEXTLINE(bugprone-derived-method-shadowing-base-method): on purpose.
  std::string write(const std::string& name, std::string_view bytes) const {
    std::filesystem::remove(path(name));
    return ScratchFolder::write(name, bytes);
  }
};

/// Little-endian.
inline std::string number(std::uint64_t value, int bytes) {
  std::string text;
  for (int i = 0; i < bytes; ++i) text += static_cast<char>(value >> (8 * i));
  return text;
}

/// All that a recording gives.
struct Contents {
  io::RecordingInfo info;
  std::string bytes;
  std::string warnings;
  std::map<std::size_t, std::int64_t> missing{};  ///< In all, from a byte after a gap on.
};

inline Contents read_all(const std::string& path, std::size_t piece = 4096,
                         const io::ReadOptions& options = {}) {
  const auto recording = io::open_recording(path, options);
  Contents contents{recording->info(), "", ""};
  std::string buffer(piece, '\0');
  std::int64_t missing = 0;
  for (std::size_t count = 1; count > 0; contents.bytes.append(buffer, 0, count)) {
    if (recording->missing() != missing) {
      contents.missing[contents.bytes.size()] = missing = recording->missing();
    }
    count = recording->read(std::as_writable_bytes(std::span(buffer)));
  }
  for (const std::string& warning : recording->take_warnings()) contents.warnings += warning;
  return contents;
}

/// Through a pipe, which can neither seek nor tell its size. `bytes` must fit in its buffer.
inline Contents read_piped(std::string_view bytes) {
  std::array<int, 2> ends{};
  EXPECT_EQ(::pipe(ends.data()), 0);
  EXPECT_EQ(::write(ends[1], bytes.data(), bytes.size()), std::ssize(bytes));
  ::close(ends[1]);
  Contents contents = read_all("/dev/fd/" + std::to_string(ends[0]));
  ::close(ends[0]);
  return contents;
}

/// Why the recording is refused, or else `accepted`.
inline std::string refusal_of(const std::string& path) {
  try {
    read_all(path);
  } catch (const io::RecordingError& error) {
    return error.what();
  }
  return "accepted";
}

}  // namespace chirpd::test
