#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "io/formats/recording.hpp"

namespace chirpd::io {

/// A file's header of keys and values. What it lacks, or has out of range, is a RecordingError.
class KeyedHeader {
 public:
  /// `kind` is the format's name for people.
  KeyedHeader(std::string file, std::string_view kind) : file_(std::move(file)), kind_(kind) {}

  /// The first value of a key counts.
  void add(std::string_view key, std::string_view value) { values_.emplace(key, value); }

  [[nodiscard]] bool has(std::string_view key) const { return values_.contains(key); }

  /// Empty if the key is absent.
  [[nodiscard]] std::string_view text(std::string_view key) const;

  /// With no `otherwise`, the key must be there.
  [[nodiscard]] double number(std::string_view key, double low, double high,
                              std::optional<double> otherwise = {}) const;
  [[nodiscard]] std::size_t count(std::string_view key, double low, double high,
                                  std::optional<double> otherwise = {}) const;

  /// In Hz, from MHz of either sign.
  [[nodiscard]] double megahertz(std::string_view key) const {
    return 1e6 * number(key, -1e6, 1e6);
  }

  /// From the time between two samples, in units of which a second has `per_s`.
  [[nodiscard]] double rate_hz(std::string_view key, double per_s) const;

  /// From the texts of these keys.
  [[nodiscard]] SkyTarget target(std::string_view name, std::string_view right_ascension,
                                 std::string_view declination) const {
    return {std::string(text(name)), std::string(text(right_ascension)),
            std::string(text(declination))};
  }

  [[noreturn]] void refuse(std::string_view problem) const;

 private:
  std::string file_;
  std::string_view kind_;
  std::map<std::string, std::string, std::less<>> values_;
};

/// Whether all are printable ASCII or blanks.
[[nodiscard]] bool is_text(std::string_view bytes);

}  // namespace chirpd::io
