#pragma once

#include <vector>

#include "tools/bench/scoreboard/stage.hpp"

namespace chirpd::bench::scoreboard {

[[nodiscard]] std::vector<Case> cases();

}  // namespace chirpd::bench::scoreboard
