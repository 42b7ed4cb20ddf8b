#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "io/formats/compression.hpp"
#include "io/system/descriptor.hpp"

namespace chirpd::io {

/// A recording that cannot be opened, is malformed, or is of a kind that is not supported.
class RecordingError : public std::runtime_error {
 public:
  RecordingError(std::string_view file, std::string_view problem)
      : std::runtime_error(std::string(file).append(": ").append(problem)) {}
};

/// An unsigned number of up to 8 bytes, which must lie within `bytes`.
[[nodiscard]] std::uint64_t little_endian(std::string_view bytes, std::size_t at, std::size_t size);
[[nodiscard]] std::uint64_t big_endian(std::string_view bytes, std::size_t at, std::size_t size);

/// A file or a pipe. A failed read throws std::system_error.
class InputFile {
 public:
  /// `-` is standard input. Throws RecordingError.
  explicit InputFile(const std::string& path);

  /// The plain bytes of a file that is_compressed(), and any other as it is. Throws RecordingError.
  [[nodiscard]] static InputFile decompressed(InputFile file);

  /// What is there, once there is anything; 0 only at the end.
  [[nodiscard]] std::size_t read(std::span<std::byte> buffer);

  /// The next `count` bytes, or fewer at the end.
  [[nodiscard]] std::string take(std::size_t count);

  /// As take(), but they are read again afterwards. The view lasts until the next call.
  [[nodiscard]] std::string_view peek(std::size_t count);

  /// False if the file ends first.
  bool skip(std::uint64_t count);

  /// Not for a pipe. It stops at the end. A compressed file goes back by starting again.
  void seek(std::uint64_t position);

  /// False if nothing can be read after this long, or if a signal came.
  [[nodiscard]] bool wait(std::chrono::milliseconds limit) const;

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }

  /// As it was when opened; empty for a pipe or a compressed file.
  [[nodiscard]] std::optional<std::uint64_t> size() const { return size_; }

  /// The part read so far, from 0 to 1; empty for a pipe.
  [[nodiscard]] std::optional<double> progress() const;

  [[nodiscard]] bool compressed() const { return stored_ != nullptr; }

  /// Reads a compressed file on to its checksum, and says what is wrong with it, if anything.
  [[nodiscard]] std::string check_rest();

 private:
  explicit InputFile(std::unique_ptr<InputFile> stored);
  std::size_t read_more(void* data, std::size_t size);

  std::string name_;
  int descriptor_ = -1;
  std::unique_ptr<Descriptor> owner_;
  std::optional<std::uint64_t> size_;
  std::uint64_t position_ = 0;
  std::string peeked_;
  std::unique_ptr<InputFile> stored_;  ///< The compressed bytes, in place of a descriptor.
  std::unique_ptr<Decompressor> decompressor_;
};

}  // namespace chirpd::io
