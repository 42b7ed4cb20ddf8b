#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

namespace chirpd::io {

class InputFile;

/// The plain bytes of a gzip, xz or Zstandard file.
class Decompressor {
 public:
  Decompressor() = default;
  Decompressor(const Decompressor&) = delete;
  Decompressor& operator=(const Decompressor&) = delete;
  virtual ~Decompressor() = default;

  /// 0 only at the end, or at a fault.
  [[nodiscard]] virtual std::size_t read(std::span<std::byte> buffer) = 0;

  /// Empty unless the bytes have ended early, or have failed their checksum.
  [[nodiscard]] const std::string& fault() const { return fault_; }

 protected:
  const char* what_ = "";  ///< Such as `a gzip file`.
  void note_fault(const std::string& why);

 private:
  std::string fault_;
};

/// By its first bytes, or else by its name. It only peeks.
[[nodiscard]] bool is_compressed(InputFile& file);

/// For a file that is_compressed(), and outlives the result. Throws RecordingError.
[[nodiscard]] std::unique_ptr<Decompressor> make_decompressor(InputFile& file);

/// Without `.gz`, `.xz` or `.zst`.
[[nodiscard]] std::string plain_name(const std::string& path);

/// `path`, unless that exists only with `.gz`, `.xz` or `.zst` added.
[[nodiscard]] std::string stored_name(const std::string& path);

}  // namespace chirpd::io
