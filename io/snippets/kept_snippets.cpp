#include "io/snippets/kept_snippets.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>

namespace chirpd::io {

std::string snippet_kind(std::string_view stream, std::string_view meta, std::uint64_t bytes) {
  constexpr double kChannels = 64;
  constexpr std::string_view kFrequency = " freq_hz=";
  try {
    const auto top = nlohmann::json::parse(meta);
    const nlohmann::json& notes = top.at("annotations");
    const std::string comment = notes.at(0).at("core:comment");
    double hz = 0;
    if (const std::size_t at = comment.find(kFrequency); at != std::string::npos) {
      std::from_chars(&comment[at + kFrequency.size()], comment.data() + comment.size(), hz);
    }
    const double channel_hz = top.at("global").at("core:sample_rate").get<double>() / kChannels;
    return fmt::format("{} {} {} {}", stream, std::llround(hz / channel_hz),
                       std::bit_width(bytes) / 2, notes.size());
  } catch (const nlohmann::json::exception&) {
    return std::string(stream);  // A crash has cut it short.
  }
}

void KeptSnippets::add(const std::string& kind, std::string stem, std::uint64_t bytes) {
  Kind& own = kinds_[kind];
  own.kept.push_back({std::move(stem), bytes, ++turn_});
  own.bytes += bytes;
  bytes_ += bytes;
  ++count_;
}

std::string KeptSnippets::pop() {
  const auto crowding = [](const Kinds::value_type& kind) {
    return kind.second.kept.size() > 1 ? kind.second.bytes : 0;
  };
  auto kind = std::ranges::max_element(kinds_, {}, crowding);
  if (crowding(*kind) <= bytes_ / 8) {
    kind = std::ranges::min_element(
        kinds_, {}, [](const Kinds::value_type& each) { return each.second.kept.front().turn; });
  }
  return forget(kind, kind->second.kept.begin());
}

void KeptSnippets::undo_add(const std::string& kind) {
  const auto own = kinds_.find(kind);
  forget(own, std::prev(own->second.kept.end()));
}

std::string KeptSnippets::forget(Kinds::iterator kind, const std::deque<Kept>::iterator& kept) {
  std::string stem = std::move(kept->stem);
  kind->second.bytes -= kept->bytes;
  bytes_ -= kept->bytes;
  --count_;
  kind->second.kept.erase(kept);
  if (kind->second.kept.empty()) kinds_.erase(kind);
  return stem;
}

}  // namespace chirpd::io
