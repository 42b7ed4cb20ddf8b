#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "io/formats/recording.hpp"

namespace chirpd::io {

/// A path that each format in turn may claim.
class Candidate {
 public:
  explicit Candidate(std::string path, ReadOptions options = {})
      : path_(std::move(path)), options_(std::move(options)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const ReadOptions& options() const { return options_; }

  /// The one that is asked for, of a file that has `count`. Throws RecordingError.
  [[nodiscard]] std::size_t coarse_channel(std::size_t count) const;

  /// Whether a file that has `count`, and knows their frequencies, is to give them all as its
  /// channels. It is then a DecodedRecording with RecordingInfo::tunings.
  [[nodiscard]] bool wants_all(std::size_t count) const { return options_.whole_band && count > 1; }

  /// The path without the suffix of a compression.
  [[nodiscard]] std::string name() const { return plain_name(path_); }

  /// Its plain bytes. It is opened at the first call, since a pipe can be opened only once, and a
  /// name may stand for other files. Throws RecordingError.
  [[nodiscard]] InputFile& file();

 private:
  std::string path_;
  ReadOptions options_;
  std::optional<InputFile> file_;
};

/// A way to store a recording. Each has a folder here, and a row in registry.cpp.
struct RecordingFormat {
  std::string_view name;
  const char* extension;                           ///< A usual one.
  bool (*matches)(Candidate&);                     ///< It may only peek.
  std::unique_ptr<Recording> (*open)(Candidate&);  ///< Throws RecordingError.
  bool extension_implied = false;                  ///< Whether a user may leave it off.
};

[[nodiscard]] std::span<const RecordingFormat> recording_formats();

/// The first that matches. The last matches everything.
[[nodiscard]] const RecordingFormat& recording_format_of(Candidate& candidate);

}  // namespace chirpd::io
