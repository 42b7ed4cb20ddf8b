#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "io/events/event_json.hpp"
#include "io/stream/marks.hpp"
#include "io/stream/ring.hpp"

namespace chirpd::io {

inline constexpr dsp::SampleFormat kCi16{dsp::SampleFormat::Kind::signed_integer, 16};
inline constexpr dsp::SampleFormat kCu8{dsp::SampleFormat::Kind::unsigned_integer, 8};

/// Bytes that differ with their position, with no period short enough to hide a shift.
inline std::vector<std::byte> pattern(std::size_t size, std::uint64_t from = 0) {
  std::vector<std::byte> bytes(size);
  for (std::byte& byte : bytes) byte = static_cast<std::byte>((from++ * 0x9E3779B97F4A7C15) >> 56);
  return bytes;
}

using Story = std::vector<std::string>;

inline std::string in_words(const Start& start) {
  return std::string(to_string(start.cause)) + " at " + std::to_string(start.anchor.sample);
}

inline std::string in_words(const Gap& gap) {
  return std::string(to_string(gap.cause)) + " gap of " +
         (gap.samples ? std::to_string(*gap.samples) : "?") + " at " + std::to_string(gap.sample);
}

/// Keeps what it is given. `story` tells it in words, leaving out anchors and departures.
struct RecordedStream final : SampleSink {
  Story story;
  std::vector<std::byte> bytes;
  std::vector<Anchor> anchors;  ///< Those of starts too.
  std::vector<dsp::Input> layouts;
  int departures = 0;

  void mark(const Mark& mark) override {
    if (const auto* anchor = std::get_if<Anchor>(&mark)) {
      anchors.push_back(*anchor);
      return;
    }
    if (std::holds_alternative<Left>(mark)) {
      ++departures;
      return;
    }
    run_ = 0;
    if (const auto* start = std::get_if<Start>(&mark)) {
      anchors.push_back(start->anchor);
      layouts.push_back(start->layout);
      story.push_back(in_words(*start));
    } else if (const auto* gap = std::get_if<Gap>(&mark)) {
      story.push_back(in_words(*gap));
    } else if (const auto* frame = std::get_if<FrameStart>(&mark)) {
      story.push_back("frame at " + std::to_string(frame->sample));
    } else if (std::holds_alternative<End>(mark)) {
      story.emplace_back("end");
    } else {
      story.emplace_back(std::holds_alternative<Stalled>(mark) ? "stalled" : "resumed");
    }
  }

  void samples(std::span<const std::byte> more) override {
    bytes.insert(bytes.end(), more.begin(), more.end());
    if (run_ > 0) story.pop_back();
    run_ += more.size();
    story.push_back(std::to_string(run_) + " bytes");
  }

 private:
  std::size_t run_ = 0;
};

/// Hands on all that the ring has now. False once it is closed.
inline bool read_available(Ring::Reader& reader, SampleSink& out, std::size_t max_bytes = 1 << 20) {
  while (true) {
    const Ring::Reader::Item item = reader.next(max_bytes);
    if (const auto* mark = std::get_if<Mark>(&item)) {
      out.mark(*mark);
    } else if (const auto* bytes = std::get_if<std::span<const std::byte>>(&item)) {
      out.samples(*bytes);
    } else {
      return std::holds_alternative<Ring::Reader::Dry>(item);
    }
  }
}

}  // namespace chirpd::io
