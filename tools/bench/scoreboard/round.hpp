#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "tools/bench/scoreboard/stage.hpp"
#include "tools/bench/whole_search.hpp"

namespace chirpd::bench::scoreboard {

/// One scene, and what a detector made of it.
struct Round {
  const Case& of;
  synth::Fault::Kind fault;
  int seed = 0;
  dsp::Search search;
  synth::Signal samples;
  Truth truth;
  std::vector<Event> events;
  Verdict verdict;

  [[nodiscard]] std::string_view fault_name() const {
    return synth::Fault::kNames.at(static_cast<std::size_t>(fault));
  }
};

/// Plays the scenes of one case, which must outlive it and its rounds.
class Player {
 public:
  Player(const Case& of, dsp::Backend backend);

  /// The scene depends on the case, the fault, the seed and the planned threshold alone.
  [[nodiscard]] Round play(synth::Fault::Kind kind, int seed);

 private:
  const Case& case_;
  dsp::Backend backend_;
  std::map<int, WholeSearch> searches_;  ///< By their channels.
};

}  // namespace chirpd::bench::scoreboard
