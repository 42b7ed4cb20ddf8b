#pragma once

#include <cstddef>
#include <string>

namespace chirpd::dsp {

struct MemoryNeed {
  std::size_t host_bytes = 0;
  std::size_t device_bytes = 0;
};

/// What this process can still have without swapping, within its control group's limit.
[[nodiscard]] std::size_t free_host_bytes();

/// Such as "9.4 GiB".
[[nodiscard]] std::string describe_bytes(std::size_t bytes);

}  // namespace chirpd::dsp
