#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "dsp/core/picture.hpp"

namespace chirpd::daemon::web {

/// Appends one message of `/live`: the line `KIND BYTES`, then that many bytes, then a newline.
inline void append_message(std::string& out, std::string_view kind, std::string_view content) {
  out.append(kind).append(1, ' ').append(std::to_string(content.size())).append(1, '\n');
  out.append(content).append(1, '\n');
}

/// One stream's pictures on their way to its viewers. Those that come faster than a page can show
/// them are merged, keeping peaks, and each is encoded once for all viewers.
class PictureFeed {
 public:
  /// Between two calls of encode().
  static constexpr std::size_t kMaxRows = 32;
  /// How far a viewer may fall behind, though the newest message is kept whatever its size.
  static constexpr std::size_t kBacklogBytes = 512 << 10;

  void add(const dsp::Picture& picture);

  /// Turns what has been added into messages.
  void encode(std::chrono::steady_clock::time_point now);

  /// Appends the messages from number `next` on that are still kept, and moves `next` past them.
  void append_new(std::string& out, std::uint64_t& next) const;

  void clear();

 private:
  void add_row(const dsp::SpectrumRow& row);
  void keep(std::string message);

  std::vector<dsp::SpectrumRow> rows_;
  std::size_t merged_ = 0;  ///< How many rows the last of `rows_` holds,
  std::size_t stride_ = 1;  ///< and how many it should.
  std::optional<dsp::RadarMap> map_;
  std::chrono::steady_clock::time_point map_due_;

  std::deque<std::string> messages_;
  std::size_t bytes_ = 0;
  std::uint64_t count_ = 0;  ///< Of all messages so far.
};

}  // namespace chirpd::daemon::web
