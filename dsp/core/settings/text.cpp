#include "dsp/core/settings/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <numeric>

namespace chirpd::dsp {
namespace {

constexpr std::array<std::string_view, 4> kBlanks{" ", "\t", "\u00a0", "\u202f"};
constexpr std::size_t kMaxQuoted = 120;

/// Insertions, deletions, substitutions and swaps of neighbours that turn `a` into `b`.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> older(b.size() + 1), old(b.size() + 1), row(b.size() + 1);
  std::iota(row.begin(), row.end(), std::size_t{0});
  for (std::size_t i = 1; i <= a.size(); ++i) {
    older.swap(old);
    old.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      row[j] = std::min({old[j] + 1, row[j - 1] + 1, old[j - 1] + (a[i - 1] == b[j - 1] ? 0 : 1)});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], older[j - 2] + 1);
      }
    }
  }
  return row.back();
}

/// Of the UTF-8 character that a text starts with; 1 for a stray byte.
std::size_t character_bytes(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const auto bytes = static_cast<std::size_t>(std::countl_one(lead));
  const auto follows = [](char c) { return (static_cast<unsigned char>(c) & 0xc0U) == 0x80U; };
  const bool whole = lead >= 0xc2 && bytes <= std::min<std::size_t>(text.size(), 4) &&
                     std::ranges::all_of(text.substr(1, bytes - 1), follows);
  return whole ? bytes : 1;
}

}  // namespace

std::string_view trim(std::string_view text) {
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    for (const std::string_view blank : kBlanks) {
      if (text.starts_with(blank)) text.remove_prefix(blank.size());
      if (text.ends_with(blank)) text.remove_suffix(blank.size());
    }
  }
  return text;
}

bool ends_in_blank(std::string_view text) {
  return std::ranges::any_of(kBlanks,
                             [&](std::string_view blank) { return text.ends_with(blank); });
}

std::string lower(std::string_view text) {
  std::string result(text);
  for (char& c : result) {
    if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
  }
  return result;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  while (true) {
    const std::size_t end = text.find(separator);
    pieces.push_back(trim(text.substr(0, end)));
    if (end == std::string_view::npos) return pieces;
    text.remove_prefix(end + 1);
  }
}

std::string printable(std::string_view text) {
  std::string result;
  while (!text.empty()) {
    const std::string_view character = text.substr(0, character_bytes(text));
    text.remove_prefix(character.size());
    const auto first = static_cast<unsigned char>(character[0]);
    const bool control =
        character.size() == 1 ? first < 0x20 || first >= 0x7f : character < "\u00a0";
    for (const char c : character) {
      result +=
          control ? fmt::format("\\x{:02x}", static_cast<unsigned char>(c)) : std::string(1, c);
    }
  }
  return result;
}

std::string printable_message(std::string_view text) {
  constexpr std::string_view kNextLine = "\n  ";
  std::string result;
  for (std::size_t end = 0; (end = text.find(kNextLine)) != std::string_view::npos;) {
    result.append(printable(text.substr(0, end))).append(kNextLine);
    text.remove_prefix(end + kNextLine.size());
  }
  return result + printable(text);
}

std::string quote(std::string_view text) {
  if (text.size() <= kMaxQuoted) return fmt::format("\"{}\"", printable(text));
  std::size_t end = kMaxQuoted;
  // Not inside a UTF-8 character.
  while (end > 0 && (static_cast<unsigned char>(text[end]) & 0xc0U) == 0x80U) --end;
  return fmt::format("\"{}...\"", printable(text.substr(0, end)));
}

std::string alternatives(std::span<const std::string_view> words) {
  std::string result;
  for (std::size_t i = 0; i < words.size(); ++i) {
    if (i > 0) result += i + 1 == words.size() ? " or " : ", ";
    result += words[i];
  }
  return result;
}

std::optional<std::string_view> nearest(std::string_view word,
                                        std::span<const std::string_view> names) {
  const std::string typed = lower(word.substr(0, kMaxQuoted));
  std::optional<std::string_view> best;
  std::size_t least = std::string::npos;
  for (const std::string_view name : names) {
    const std::size_t distance = edit_distance(typed, name);
    const bool part = typed.size() >= 3 && name.find(typed) != std::string_view::npos;
    const bool close = part || 2 * distance <= std::max(typed.size(), name.size());
    if (close && distance < least) {
      least = distance;
      best = name;
    }
  }
  return best;
}

}  // namespace chirpd::dsp
