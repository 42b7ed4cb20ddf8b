#include "config/text_file.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <fstream>
#include <system_error>

#include "dsp/core/settings/text.hpp"

namespace chirpd::config {

std::string read_text_file(const Assignment& file) {
  std::ifstream in(file.value, std::ios::binary);
  std::string text;
  std::array<char, 4096> block{};
  while (in && text.size() <= kMaxFileBytes) {
    in.read(block.data(), block.size());
    text.append(block.data(), static_cast<std::size_t>(in.gcount()));
  }
  if (text.size() > kMaxFileBytes) {
    throw error_at(file.origin,
                   fmt::format("{} {} is too large: a settings file may have {} MiB.", file.name,
                               dsp::quote(file.value), kMaxFileBytes >> 20U));
  }
  if (!in.eof()) {
    const std::string reason = std::generic_category().message(errno);
    throw error_at(file.origin, fmt::format("{} {} cannot be read: {}.", file.name,
                                            dsp::quote(file.value), reason));
  }
  return text;
}

void for_each_line(std::string_view text, const std::string& path,
                   const std::function<void(std::string_view, const Origin&)>& take) {
  if (text.find('\0') != std::string_view::npos) {
    throw error_at({path, 1}, "the file is UTF-16 or not text. Save it as UTF-8.");
  }
  for (Origin origin{path, 1}; !text.empty(); ++origin.line) {
    std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    text.remove_prefix(text.starts_with("\r\n") ? 2 : std::min<std::size_t>(text.size(), 1));
    // On any line, because files get joined with cat.
    if (line.starts_with("\ufeff")) line.remove_prefix(3);
    line = dsp::trim(line);
    if (!line.empty()) take(line, origin);
  }
}

}  // namespace chirpd::config
