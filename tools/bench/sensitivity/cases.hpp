#pragma once

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <string_view>
#include <vector>

#include "dsp/core/search.hpp"
#include "tools/bench/sensitivity/ideal.hpp"
#include "tools/synth/signals.hpp"

namespace chirpd::bench {

/// A signal of energy 1, and the span within it where a detector should report it.
struct TrialSignal {
  synth::Signal samples;
  std::int64_t begin = 0;
  std::int64_t end = 0;
};

/// A search, and the signals whose probability of detection is wanted.
struct SensitivityCase {
  std::string_view name;  ///< Several cases may share one.
  std::string description;
  dsp::Search search;             ///< Of cf32 samples.
  IdealDetector ideal;            ///< At the search's pfa.
  std::int64_t slot_samples = 0;  ///< For each signal. At least twice its length.
  std::function<TrialSignal(std::mt19937_64&)> draw;
  std::int64_t start_step = 1;  ///< Signals start at random multiples of this.
};

[[nodiscard]] std::vector<SensitivityCase> sensitivity_cases();

}  // namespace chirpd::bench
