#pragma once

#include <functional>

#include "dsp/core/backend.hpp"
#include "dsp/core/search.hpp"

namespace chirpd::daemon {

struct SearchCost {
  double wall_s = 0;  ///< For a second of signal,
  double cpu_s = 0;   ///< and the same of all threads together.
};

/// Times a new detector on busy_samples(): its warm-up, and then about `seconds` of ever larger
/// batches. `on_call` hears how many seconds of signal each call is about to search, and 0 before
/// the detector is made. Throws as dsp::make_detector does.
[[nodiscard]] SearchCost time_search(const dsp::Search& search, const dsp::Backend& backend,
                                     double seconds, const std::function<void(double)>& on_call);

}  // namespace chirpd::daemon
