#pragma once

#include <cstddef>
#include <new>
#include <optional>
#include <string>

#include "dsp/core/backend.hpp"

namespace chirpd::dsp {

struct Plan;

struct MemoryNeed {
  std::size_t host_bytes = 0;
  std::size_t device_bytes = 0;
};

/// What this process can still have without swapping, within its control group's limit.
[[nodiscard]] std::size_t free_host_bytes();

/// Such as "needs 9.4 GiB on GPU 0, which has 7.6 GiB free".
[[nodiscard]] std::string describe_shortage(std::size_t needed, const std::string& place,
                                            std::size_t free);

/// That for the back end's memory; empty if the need can be met.
[[nodiscard]] std::optional<std::string> memory_shortage(MemoryNeed need, const Backend& backend);

/// The same, and enters the need in the plan.
[[nodiscard]] std::optional<std::string> plan_memory(MemoryNeed need, const Backend& backend,
                                                     Plan& plan);

/// After an allocation has failed, such as "more memory than is left: ulimit allows 1.0 GiB".
[[nodiscard]] std::string describe_exhaustion();

/// Runs `action`, and blames `setting` in a SettingError if memory runs out.
template <class Action>
auto allocating_for(const char* setting, Action action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    throw SettingError(setting, "needs " + describe_exhaustion());
  }
}

/// Such as "9.4 GiB".
[[nodiscard]] std::string describe_bytes(std::size_t bytes);

}  // namespace chirpd::dsp
