#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <string>
#include <string_view>

namespace chirpd::io {

/// What a signal that keeps coming back has in common: the stream, the 64th of the band, the size
/// to a factor of 4, and the number of detections. `meta` is the snippet's `.sigmf-meta`.
[[nodiscard]] std::string snippet_kind(std::string_view stream, std::string_view meta,
                                       std::uint64_t bytes);

/// The snippets on the disk, and which goes next: the oldest of the largest kind while that has
/// several and over an eighth of the bytes, and otherwise the oldest of all.
class KeptSnippets {
 public:
  /// As the newest.
  void add(const std::string& kind, std::string stem, std::uint64_t bytes);

  /// Forgets the next to go, and gives its stem. It is never the newest of several.
  [[nodiscard]] std::string pop();

  /// Forgets the newest, which is of this kind.
  void undo_add(const std::string& kind);

  [[nodiscard]] std::size_t count() const { return count_; }
  [[nodiscard]] std::uint64_t bytes() const { return bytes_; }

 private:
  struct Kept {
    std::string stem;
    std::uint64_t bytes = 0;
    std::uint64_t turn = 0;
  };
  struct Kind {
    std::deque<Kept> kept;  ///< Oldest first, and never empty.
    std::uint64_t bytes = 0;
  };
  using Kinds = std::map<std::string, Kind>;

  std::string forget(Kinds::iterator kind, const std::deque<Kept>::iterator& kept);

  Kinds kinds_;
  std::size_t count_ = 0;
  std::uint64_t bytes_ = 0;
  std::uint64_t turn_ = 0;
};

}  // namespace chirpd::io
