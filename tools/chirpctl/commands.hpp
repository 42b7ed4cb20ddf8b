#pragma once

#include <span>
#include <string>

// Each command takes the words after its name and gives the exit status. For wrong usage it throws
// config::Error, dsp::SettingError or io::RecordingError (status 2); any other exception is a
// failure (status 1).
namespace chirpd::chirpctl {

int run_demo(std::span<const std::string> args);
int run_scan(std::span<const std::string> args);
int run_feed(std::span<const std::string> args);
int run_watch(std::span<const std::string> args);
int run_status(std::span<const std::string> args);
int run_events(std::span<const std::string> args);
int run_reload(std::span<const std::string> args);
int run_keygen(std::span<const std::string> args);
int run_synth(std::span<const std::string> args);
int run_plot(std::span<const std::string> args);
int run_bench(std::span<const std::string> args);
int run_scoreboard(std::span<const std::string> args);

}  // namespace chirpd::chirpctl
