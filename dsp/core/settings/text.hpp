#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace chirpd::dsp {

/// Without blanks at either end. A no-break space, as pasted from a web page, is a blank.
[[nodiscard]] std::string_view trim(std::string_view text);

[[nodiscard]] bool ends_in_blank(std::string_view text);

/// ASCII letters only, whatever the locale.
[[nodiscard]] std::string lower(std::string_view text);

/// The trimmed pieces between separators; at least one.
[[nodiscard]] std::vector<std::string_view> split(std::string_view text, char separator);

/// Safe for a terminal or a log: control characters, and bytes that are not UTF-8, become `\xNN`.
[[nodiscard]] std::string printable(std::string_view text);

/// As printable(), but a message may go on in lines that are indented by two spaces.
[[nodiscard]] std::string printable_message(std::string_view text);

/// A user's words within a message: printable, in quotes, and cut short if very long.
[[nodiscard]] std::string quote(std::string_view text);

/// `a, b or c`.
[[nodiscard]] std::string alternatives(std::span<const std::string_view> words);

/// The name that `word` is most likely a slip for, if any is close.
[[nodiscard]] std::optional<std::string_view> nearest(std::string_view word,
                                                      std::span<const std::string_view> names);

}  // namespace chirpd::dsp
