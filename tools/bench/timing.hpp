#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "dsp/core/backend.hpp"

namespace chirpd::bench {

struct Score {
  int sent = 0;
  int found = 0;
  int strays = 0;                  ///< Marks where there is no signal.
  std::optional<int> unchecked{};  ///< Marks in a crowd, which are only counted. None is a failure.

  [[nodiscard]] bool perfect() const { return found == sent && strays == 0 && unchecked != 0; }
};

/// One way to search a workload. Plans and tables are made beforehand.
struct Contender {
  /// `search()` is timed, and ends with its marks on the host. `workload->score(marks)` is not.
  /// `workload` is a shared_ptr, so `search` may refer to what it points at.
  template <class Workload, class Search>
  Contender(std::string its_name, const Workload& workload, const Search& search)
      : name(std::move(its_name)), pass([workload, search]() -> std::function<Score()> {
          return [workload, marks = search()] { return workload->score(marks); };
        }) {}

  std::string name;
  /// Searches once, and returns the check of that search.
  std::function<std::function<Score()>()> pass;
};

/// What a workload's speed is counted in.
struct Unit {
  std::string_view key;    ///< In JSON, which gives it unscaled.
  std::string_view label;  ///< In a table,
  double scale = 1;        ///< where it is divided by this.
};

inline constexpr Unit kCells{"cells_per_s", "Gcell/s", 1e9};
inline constexpr Unit kSamples{"samples_per_s", "MS/s", 1e6};
inline constexpr Unit kPulses{"pulses_per_s", "kpulse/s", 1e3};
inline constexpr Unit kByteRate{"bytes_per_s", "GB/s", 1e9};
inline constexpr Unit kEventRate{"events_per_s", "kevent/s", 1e3};

/// Another program's speed, which was not measured in this run.
struct Quote {
  std::string name;  ///< With the hardware that it ran on.
  double per_s = 0;
};

/// One workload at one size on one back end, ready to run.
struct Benchmark {
  std::string shape;                                        ///< Such as "4096 points, 256 rates".
  std::vector<std::pair<std::string, std::int64_t>> sizes;  ///< The same, as keys for JSON.
  Unit unit;
  double work = 0;                    ///< Of that unit, in one pass.
  std::vector<Contender> contenders;  ///< chirpd, then any baselines.
  std::optional<Quote> quote{};
  bool in_thread_time = false;  ///< For work on one thread, which other programs then do not slow.
};

/// The cells that keep a back end busy for about a tenth of a second.
[[nodiscard]] std::int64_t cells_for(const dsp::Backend& backend);

struct Result {
  std::string name;
  double per_s = 0;                                     ///< The median over passes.
  Score score;                                          ///< Of an imperfect pass, if there was one.
  std::vector<std::pair<std::string, double>> notes{};  ///< Further figures, by their JSON keys.
};

/// The contenders take turns, so that a change in the machine's speed reaches all of them. A
/// baseline that is well behind another in its first two passes runs no more.
[[nodiscard]] std::vector<Result> time_in_turns(const Benchmark& benchmark, int passes);

/// The value with this share of them below it; NaN if there are none.
[[nodiscard]] double quantile(std::vector<double> values, double share);

}  // namespace chirpd::bench
