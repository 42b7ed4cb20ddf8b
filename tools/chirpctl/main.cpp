#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdio>
#include <vector>

#include "config/command_line.hpp"
#include "dsp/core/errors.hpp"
#include "dsp/core/memory.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/formats/input_file.hpp"
#include "tools/chirpctl/commands.hpp"
#include "tools/chirpctl/output/console.hpp"

namespace chirpd::chirpctl {
namespace {

struct Entry {
  std::string_view name;
  int (*run)(std::span<const std::string>);
  std::string_view summary;
};

constexpr auto kCommands = std::to_array<Entry>({
    {"demo", run_demo, "Start a daemon, send it a built-in scene, and show what it finds"},
    {"scan", run_scan, "Search a recording"},
    {"plot", run_plot, "Draw a recording, or one event in it, as a PNG"},
    {"feed", run_feed, "Send a recording to a daemon"},
    {"watch", run_watch, "Show a daemon's events as they come"},
    {"status", run_status, "Show a daemon's counters"},
    {"events", run_events, "Print the events in a daemon's journal"},
    {"reload", run_reload, "Have a daemon read its settings and keys again"},
    {"keygen", run_keygen, "Make a pair of keys, as ZeroMQ certificates"},
    {"dca1000", run_dca1000, "Start or stop TI's capture card"},
    {"synth", run_synth, "Make a recording of test signals in noise"},
    {"calibrate", run_calibrate, "Derive a radar's calibration from a capture of one reflector"},
    {"bench", run_bench, "Measure this machine"},
});

std::string overview() {
  std::string text = "Usage: chirpctl COMMAND [options]\n\n";
  for (const Entry& entry : kCommands)
    text += fmt::format("  {:11}{}\n", entry.name, entry.summary);
  return text + "\nchirpctl COMMAND --help describes one.\n";
}

const Entry& find_command(std::string_view name) {
  const auto* found = std::ranges::find(kCommands, name, &Entry::name);
  if (found != kCommands.end()) return *found;
  std::array<std::string_view, kCommands.size()> names;
  std::ranges::transform(kCommands, names.begin(), &Entry::name);
  const auto guess = dsp::nearest(name, names);
  throw config::Error(fmt::format("{} is not a command. Try {}.", dsp::quote(name),
                                  guess ? std::string(*guess) : dsp::alternatives(names)));
}

int run(std::span<const std::string> words) {
  if (words.empty()) {
    note("a command is missing.");
    std::fputs(overview().c_str(), stderr);
    return 2;
  }
  if (words[0] == "help" && words.size() > 1) {
    return find_command(words[1]).run(std::array{std::string("--help")});
  }
  if (words[0] == "help" || words[0] == "--help" || words[0] == "-h") return reply(overview());
  if (words[0] == "--version") return reply(fmt::format("chirpctl {}\n", config::version()));
  return find_command(words[0]).run(words.subspan(1));
}

int fail(std::string_view problem, int status) {
  note(problem);
  return status;
}

}  // namespace
}  // namespace chirpd::chirpctl

int main(int argc, char** argv) {
  using namespace chirpd;
  try {
    const int status =
        chirpctl::run(std::vector<std::string>(argv + std::min(argc, 1), argv + argc));
    chirpctl::flush_results();
    return status;
  } catch (const config::Error& error) {
    return chirpctl::fail(error.what(), 2);
  } catch (const dsp::SettingError& error) {
    return chirpctl::fail(error.what(), 2);
  } catch (const io::RecordingError& error) {
    return chirpctl::fail(dsp::printable(error.what()), 2);
  } catch (const std::bad_alloc&) {
    return chirpctl::fail("this needs " + dsp::describe_exhaustion(), 1);
  } catch (const std::exception& error) {
    return chirpctl::fail(error.what(), 1);
  }
}
