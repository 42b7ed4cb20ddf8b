#pragma once

#include <algorithm>
#include <optional>
#include <utility>

#include "dsp/core/bank.hpp"
#include "dsp/core/settings/bounds.hpp"
#include "dsp/core/settings/setting.hpp"
#include "dsp/core/settings/text.hpp"
#include "dsp/core/window.hpp"

namespace chirpd::dsp::codecs {

// Each derives its words for what is allowed from the limits that it enforces, so that the two
// cannot differ.

inline constexpr std::size_t kMaxPathBytes = 4096;

/// The shortest text that reads back as the same number.
[[nodiscard]] std::string exact(double value, Unit unit = Unit::ratio);

template <class T = double>
[[nodiscard]] Codec<T> number(const Bounds& bounds) {
  return {bounds.describe(),
          [=](std::string_view text) { return static_cast<T>(bounds.parse(text)); },
          [=](T value) { return exact(static_cast<double>(value), bounds.unit); },
          [=](T value) { return format_quantity(static_cast<double>(value), bounds.unit); },
          [=](T value) { bounds.check(static_cast<double>(value)); }};
}

/// A value, or else `word`, such as `none`. With no word, a value that is given cannot be undone.
template <class T>
[[nodiscard]] Codec<std::optional<T>> maybe(const Codec<T>& codec, const std::string& word = "") {
  using Maybe = std::optional<T>;
  return {word.empty() ? codec.allowed : codec.allowed + ", or " + word,
          [word, parse = codec.parse](std::string_view text) {
            return !word.empty() && lower(trim(text)) == word ? Maybe() : Maybe(parse(text));
          },
          [word, write = codec.write](const Maybe& value) { return value ? write(*value) : word; },
          [word, show = codec.show](const Maybe& value) { return value ? show(*value) : word; },
          [check = codec.check](const Maybe& value) {
            if (value && check) check(*value);
          },
          [resolve = codec.resolve](Maybe& value, const Files& files) {
            if (value && resolve) resolve(*value, files);
          }};
}

/// Which of `words` a text is, in any case and with `_` for `-`. Throws BadValue.
[[nodiscard]] std::size_t index_among(std::span<const std::string_view> words,
                                      std::string_view text);

/// `words[i]` stands for `values[i]`.
template <class T>
[[nodiscard]] Codec<T> choice(const std::vector<std::string_view>& words,
                              const std::vector<T>& values) {
  return {alternatives(words),
          [=](std::string_view text) -> T { return values.at(index_among(words, text)); },
          [=](const T& value) {
            return std::string(
                words.at(std::find(values.begin(), values.end(), value) - values.begin()));
          }};
}

/// For values that count from 0, as enumerators do.
template <class T>
[[nodiscard]] Codec<T> choice(const std::vector<std::string_view>& words) {
  return {alternatives(words),
          [=](std::string_view text) { return static_cast<T>(index_among(words, text)); },
          [=](T value) { return std::string(words.at(static_cast<std::size_t>(value))); }};
}

[[nodiscard]] Codec<bool> on_off();
[[nodiscard]] Codec<std::string> text_up_to(std::size_t max_bytes);

/// `off` and `none` give an empty one. In a settings file, a path starts from that file's folder.
[[nodiscard]] Codec<std::string> path_or_off();

/// A value, `MIN:MAX[:STEP]` or a comma list of those, of at most kMaxTrials trials.
[[nodiscard]] Codec<Bank> bank(const Bounds& bounds);

/// `lfm:BANDWIDTH:DURATION`, or else the name of a recording.
[[nodiscard]] Codec<Waveform> waveform();

[[nodiscard]] Codec<Window> window();

}  // namespace chirpd::dsp::codecs
