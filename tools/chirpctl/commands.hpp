#pragma once

#include <cstdlib>
#include <span>
#include <string>

#include "daemon/settings.hpp"
#include "io/formats/waveform_file.hpp"
#include "tools/chirpctl/output/console.hpp"

// Each command takes the words after its name and gives the exit status. For wrong usage it throws
// config::Error, dsp::SettingError or io::RecordingError (status 2); any other exception is a
// failure (status 1).
namespace chirpd::chirpctl {

/// With `--help` or `--version` it prints the answer and exits.
[[nodiscard]] inline config::CommandLine read_command_line(const config::Command& command,
                                                           std::span<const std::string> args) {
  config::CommandLine line = config::parse_command_line(daemon::settings_table(), command, args);
  if (!line.reply) return line;
  print_result(*line.reply);
  flush_results();
  std::exit(0);
}

/// For a command that uses a search's `waveform`, which this reads.
[[nodiscard]] inline config::Settings load_search_settings(const config::CommandLine& line) {
  return daemon::load_settings(
      line, [](const std::string& path) { return io::read_waveform_aloud(path, note, warn); });
}

[[nodiscard]] inline dsp::Backend chosen_backend(const config::Settings& settings) {
  return located(settings.origins,
                 [&] { return dsp::choose_backend(dsp::backend_request(settings.values)); });
}

int run_demo(std::span<const std::string> args);
int run_scan(std::span<const std::string> args);
int run_feed(std::span<const std::string> args);
int run_watch(std::span<const std::string> args);
int run_status(std::span<const std::string> args);
int run_events(std::span<const std::string> args);
int run_reload(std::span<const std::string> args);
int run_keygen(std::span<const std::string> args);
int run_dca1000(std::span<const std::string> args);
int run_synth(std::span<const std::string> args);
int run_plot(std::span<const std::string> args);
int run_calibrate(std::span<const std::string> args);
int run_bench(std::span<const std::string> args);
int run_scoreboard(std::span<const std::string> args);
int run_objects_bench(std::span<const std::string> args);

}  // namespace chirpd::chirpctl
