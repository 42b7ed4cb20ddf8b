#pragma once

#include <array>
#include <map>
#include <string>
#include <string_view>

#include "tools/bench/scoreboard/round.hpp"

namespace chirpd::bench::scoreboard {

struct Tally {
  std::array<int, static_cast<std::size_t>(Outcome::unjudged)> counts{};
  int signals = 0;
  int events = 0;
};

/// The counts of one case: in all, by kind of signal and by fault.
class Board {
 public:
  explicit Board(std::string_view name) : name_(name) {}

  void add(const Round& round);

  [[nodiscard]] static std::string heading();
  [[nodiscard]] std::string text(bool in_detail) const;
  /// One line.
  [[nodiscard]] std::string json(const dsp::Backend& backend, int seeds) const;

 private:
  std::string_view name_;
  Tally all_;
  std::map<std::string_view, Tally> by_kind_;  ///< Of signals alone.
  std::map<std::string_view, Tally> by_fault_;
};

/// A line for each signal that was not found once, with its events, and for each invented event.
[[nodiscard]] std::string failures(const Round& round, bool as_json);

}  // namespace chirpd::bench::scoreboard
