#pragma once

#include <string>
#include <vector>

namespace chirpd::daemon {

/// The streams that a reload has touched, by name.
struct Changes {
  std::vector<std::string> added;
  std::vector<std::string> removed;
  std::vector<std::string> changed;
};

}  // namespace chirpd::daemon
