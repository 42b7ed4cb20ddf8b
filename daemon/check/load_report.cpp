#include "daemon/check/load_report.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "daemon/check/busy_samples.hpp"
#include "dsp/core/settings/quantity.hpp"
#include "dsp/core/settings/text.hpp"

namespace chirpd::daemon {
namespace {

using Basis = StreamLoad::Basis;

/// Receiving the samples and publishing the events are not timed, and a band can be busier.
constexpr double kComfortableLoad = 0.7;

std::string load_text(double load) {
  if (load < 0.001) return "under 0.1%";
  if (load >= 10) return fmt::format("{:.0f} times real time", load);
  return fmt::format("{:.{}f}%", 100 * load, load < 0.1 ? 1 : 0);
}

std::string stream_load_text(const StreamLoad& load) {
  switch (load.basis) {
    case Basis::timed:
      return load_text(load.wall_s);
    case Basis::at_least:
      return "over " + load_text(load.wall_s);
    case Basis::unknown:
      break;
  }
  return "not timed: " + dsp::printable(load.problem);
}

/// The streams on one GPU, or on the CPU.
struct SharedLoad {
  double wall_s = 0;
  double cpu_s = 0;
  double heaviest_s = -1;
  const StreamPlan* heaviest = nullptr;
  int untimed = 0;
  bool at_least = false;
};

/// Ways to do `excess` times less work.
std::vector<std::string> savings(const StreamPlan& stream, const dsp::Plan& plan, double excess) {
  const dsp::Search search = stream.settings.search(stream.settings.samples());
  std::vector<std::string> ways;
  if (const auto own = stream.settings.detector().savings) ways = own(search, plan, excess);
  if (plan.cadence) {
    ways.push_back(
        "send fewer channels, or a frame every " +
        dsp::format_quantity(plan.cadence->frame_period_s * excess, dsp::Unit::seconds, 3));
  } else {
    const double rate_hz = search.input.sample_rate_hz;
    ways.push_back("send a narrower band, at about " +
                   dsp::format_quantity(rate_hz / excess, dsp::Unit::sample_rate, 3));
  }
  return ways;
}

std::string verdict(const SharedLoad& shared, int cores) {
  const StreamPlan& stream = *shared.heaviest;
  const bool gpu = stream.backend.kind == dsp::BackendKind::cuda;
  const std::string name = gpu ? fmt::format("GPU {}", stream.backend.device) : "The CPU";
  // Streams take turns on a GPU. On the CPU they run side by side, until the cores are used up.
  const double load = gpu ? shared.wall_s : std::max(shared.heaviest_s, shared.cpu_s / cores);
  if (load < 1 && shared.untimed > 0) {
    return fmt::format(
        "Whether {} will keep up is not known. Time chirpctl scan on a recording, or watch load "
        "in\n"
        "chirpctl status.\n",
        gpu ? name : "the CPU");
  }
  const std::string figure = (shared.at_least ? "over " : "") + load_text(load);
  if (load < kComfortableLoad)
    return fmt::format("{} will keep up: its load is {}.\n", name, figure);

  std::string text =
      load < 1
          ? fmt::format("{} will barely keep up: its load is {}, and more signals add to that.\n",
                        name, figure)
          : fmt::format("{} will not keep up: its load is {}.\n", name, figure);
  if (shared.at_least) {
    return text +
           "That is only a bound. Time chirpctl scan on a recording to learn how much must go.\n";
  }
  const double room = kComfortableLoad - load * (1 - shared.heaviest_s / shared.wall_s);
  const bool alone = room > kComfortableLoad / 4;  // Or the other streams must shrink as well.
  const double excess =
      alone ? load * shared.heaviest_s / shared.wall_s / room : load / kComfortableLoad;
  text += fmt::format("To leave room, change one of these for stream {}{}:\n", stream.settings.name,
                      alone ? "" : ", and the others alike");
  std::vector<std::string> ways;
  if (stream.search) ways = savings(stream, *stream.search, excess);
  if (!gpu && stream.backend.threads < cores) {
    ways.push_back(fmt::format("raise threads from {} towards {}", stream.backend.threads, cores));
  }
  ways.emplace_back(gpu ? "move it to another GPU or a faster one, with device"
                        : "run it on a GPU, with backend cuda");
  for (const std::string& way : ways) text += fmt::format("  - {}\n", way);
  return text;
}

}  // namespace

std::string load_report(const RunPlan& plan, std::span<const StreamLoad> loads, int cores) {
  std::string text =
      "\nload: the share of real time that searching a busy band takes on this machine\n";
  std::map<int, SharedLoad> by_device;
  for (std::size_t i = 0; i < plan.streams.size(); ++i) {
    const StreamPlan& stream = plan.streams[i];
    const StreamLoad& load = loads[i];
    text += fmt::format("  {:<11} {}", stream.settings.name, stream_load_text(load));
    if (stream.search && load.basis != Basis::unknown)
      text += fmt::format(", with {}", describe_busy_signals(*stream.search));
    text += '\n';
    SharedLoad& shared = by_device[stream.backend.device];
    shared.wall_s += load.wall_s;
    shared.cpu_s += load.cpu_s;
    shared.untimed += load.basis == Basis::unknown ? 1 : 0;
    shared.at_least |= load.basis == Basis::unknown || load.basis == Basis::at_least;
    if (load.wall_s > shared.heaviest_s) {
      shared.heaviest_s = load.wall_s;
      shared.heaviest = &stream;
    }
  }
  for (const auto& [device, shared] : by_device) text += verdict(shared, cores);
  return text;
}

}  // namespace chirpd::daemon
