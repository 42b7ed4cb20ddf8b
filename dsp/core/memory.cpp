#include "dsp/core/memory.hpp"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "dsp/cuda/backend.hpp"
#include "dsp/detector.hpp"

namespace chirpd::dsp {
namespace {

/// The lowest `memory.max` from this process's control group upwards, or `limit` if that is lower.
std::size_t within_control_group(std::size_t limit) {
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    for (std::filesystem::path group = line.substr(4);; group = group.parent_path()) {
      std::size_t most = 0;
      if (std::ifstream("/sys/fs/cgroup" / group / "memory.max") >> most)
        limit = std::min(limit, most);
      if (group.empty()) break;
    }
  }
  return limit;
}

/// A line of /proc such as `VmSize: 1234 kB`.
std::optional<std::size_t> proc_bytes(const char* file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string word; lines >> word;) {
    if (std::size_t kib = 0; word == key && lines >> kib) return kib * 1024;
  }
  return std::nullopt;
}

struct Ulimit {
  std::size_t most = 0;
  std::size_t left = 0;
};

/// The tighter of `ulimit -v` and `ulimit -d`.
std::optional<Ulimit> tightest_ulimit() {
  std::optional<Ulimit> tightest;
  for (const auto& [resource, key] : {std::pair{RLIMIT_AS, "VmSize:"}, {RLIMIT_DATA, "VmData:"}}) {
    rlimit limit{};
    if (getrlimit(resource, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) continue;
    const std::size_t most = limit.rlim_cur;
    const std::size_t left =
        most - std::min(most, proc_bytes("/proc/self/status", key).value_or(0));
    if (!tightest || left < tightest->left) tightest = Ulimit{most, left};
  }
  return tightest;
}

}  // namespace

std::size_t free_host_bytes() {
  const auto present = static_cast<std::size_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  return within_control_group(proc_bytes("/proc/meminfo", "MemAvailable:").value_or(present));
}

std::string describe_shortage(std::size_t needed, const std::string& place, std::size_t free) {
  return fmt::format("needs {} on {}, which has {} free", describe_bytes(needed), place,
                     describe_bytes(free));
}

std::optional<std::string> plan_memory(MemoryNeed need, const Backend& backend, Plan& plan) {
  plan.host_bytes = need.host_bytes;
  plan.device_bytes = need.device_bytes;
  return memory_shortage(need, backend);
}

std::optional<std::string> memory_shortage(MemoryNeed need, const Backend& backend) {
  if (backend.kind == BackendKind::cuda) {
    const std::size_t free = cuda::free_device_bytes(backend.device);
    if (need.device_bytes > free)
      return describe_shortage(need.device_bytes, fmt::format("GPU {}", backend.device), free);
  }
  const std::size_t free = free_host_bytes();
  if (const auto limit = tightest_ulimit();
      limit && limit->left < std::min(need.host_bytes, free)) {
    return fmt::format("needs {} of memory{}, and ulimit leaves {}",
                       describe_bytes(need.host_bytes),
                       backend.threads > 1 ? fmt::format(" on {} threads", backend.threads) : "",
                       describe_bytes(limit->left));
  }
  if (need.host_bytes > free) return describe_shortage(need.host_bytes, "this machine", free);
  return std::nullopt;
}

std::string describe_exhaustion() {
  const auto limit = tightest_ulimit();
  return "more memory than is left: " +
         (limit ? fmt::format("ulimit allows {} in all", describe_bytes(limit->most))
                : fmt::format("this machine has {} free", describe_bytes(free_host_bytes())));
}

std::string describe_bytes(std::size_t bytes) {
  const double mib = static_cast<double>(bytes) / (1 << 20);
  return mib < 1024 ? fmt::format("{:.1f} MiB", mib) : fmt::format("{:.1f} GiB", mib / 1024);
}

}  // namespace chirpd::dsp
