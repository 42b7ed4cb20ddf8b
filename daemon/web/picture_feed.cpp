#include "daemon/web/picture_feed.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "daemon/picture_merging.hpp"

namespace chirpd::daemon::web {
namespace {

/// A large map is sent less often: two million cells a second at most.
constexpr std::chrono::nanoseconds kTimePerMapCell(500);

/// Each as a little-endian u16, in 32nds of a decibel above -1024 dBFS.
void append_levels(std::string& out, std::span<const float> dbfs) {
  const std::size_t start = out.size();
  out.resize(start + 2 * dbfs.size());
  char* bytes = out.data() + start;
  for (const float level : dbfs) {
    const float steps = (level + 1024) * 32 + 0.5F;
    const auto code = static_cast<unsigned>(steps > 0 ? std::min(steps, 65535.0F) : 0);
    *bytes++ = static_cast<char>(code & 0xFF);
    *bytes++ = static_cast<char>(code >> 8);
  }
}

/// Only the newest row's floor and threshold are drawn, so only that one has them.
std::string row_message(const dsp::SpectrumRow& row, bool newest) {
  std::string content =
      fmt::format(R"({{"sample":{},"samples":{},"low_hz":{},"high_hz":{},"points":{}}})"
                  "\n",
                  row.sample, row.samples, row.low_hz, row.high_hz, row.power_dbfs.size());
  append_levels(content, row.power_dbfs);
  if (newest) {
    append_levels(content, row.floor_dbfs);
    append_levels(content, row.threshold_dbfs);
  }
  std::string message;
  append_message(message, "row", content);
  return message;
}

std::string map_message(const dsp::RadarMap& map) {
  std::string content =
      fmt::format(R"({{"sample":{},"samples":{},"frame":{},"ranges":{},"velocities":{},)"
                  R"("near_m":{},"far_m":{},"low_m_s":{},"high_m_s":{}}})"
                  "\n",
                  map.sample, map.samples, map.frame, map.ranges, map.velocities, map.near_m,
                  map.far_m, map.low_m_s, map.high_m_s);
  append_levels(content, map.power_dbfs);
  std::string message;
  append_message(message, "map", content);
  return message;
}

}  // namespace

void PictureFeed::add(const dsp::Picture& picture) {
  if (const auto* row = std::get_if<dsp::SpectrumRow>(&picture)) return add_row(*row);
  const auto& map = std::get<dsp::RadarMap>(picture);
  if (map_) {
    merge(*map_, map);
  } else {
    map_ = map;
  }
}

void PictureFeed::add_row(const dsp::SpectrumRow& row) {
  if (!rows_.empty() && merged_ < stride_) {
    merge(rows_.back(), row);
    ++merged_;
    return;
  }
  if (rows_.size() == kMaxRows) {
    for (std::size_t i = 0; i < kMaxRows / 2; ++i) {
      merge(rows_[2 * i], rows_[2 * i + 1]);
      if (i > 0) rows_[i] = std::move(rows_[2 * i]);
    }
    rows_.resize(kMaxRows / 2);
    stride_ *= 2;
  }
  rows_.push_back(row);
  merged_ = 1;
}

void PictureFeed::encode(std::chrono::steady_clock::time_point now) {
  for (const dsp::SpectrumRow& row : rows_) keep(row_message(row, &row == &rows_.back()));
  rows_.clear();
  stride_ = 1;
  if (map_ && now >= map_due_) {
    messages_.clear();  // A map replaces the one before it.
    bytes_ = 0;
    keep(map_message(*map_));
    map_due_ = now + kTimePerMapCell * static_cast<std::int64_t>(map_->power_dbfs.size());
    map_.reset();
  }
}

void PictureFeed::keep(std::string message) {
  bytes_ += message.size();
  messages_.push_back(std::move(message));
  ++count_;
  while (bytes_ > kBacklogBytes && messages_.size() > 1) {
    bytes_ -= messages_.front().size();
    messages_.pop_front();
  }
}

void PictureFeed::append_new(std::string& out, std::uint64_t& next) const {
  const std::uint64_t first = count_ - messages_.size();
  for (next = std::max(next, first); next < count_; ++next) out += messages_[next - first];
}

void PictureFeed::clear() {
  rows_.clear();
  stride_ = 1;
  map_.reset();
  messages_.clear();
  bytes_ = 0;
}

}  // namespace chirpd::daemon::web
