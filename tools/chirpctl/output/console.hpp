#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "config/command_line.hpp"

// Results go to stdout. Notes and the progress line go to stderr, and never tear a result's line.
namespace chirpd::chirpctl {

[[nodiscard]] bool prints_to_terminal();

/// Buffered. Throws std::system_error if it cannot be written.
void print_result(std::string_view text);

/// For a flood of results: a file or a pipe then gets few large writes. Call it before the first.
void widen_result_buffer();

/// Throws std::system_error.
void flush_results();

/// Prints a command's whole answer, such as its help, and gives the exit status 0.
int reply(std::string_view text);

/// A message for the user, after the program's name. Control characters are escaped, but for a
/// line end with two spaces after it.
void note(std::string_view text);

void warn(std::string_view text);

/// Redraws the progress line, on a terminal only and ten times a second at most. With no
/// `fraction` there is no bar.
void show_progress(std::optional<double> fraction, double signal_s);

void hide_progress();

/// `--json` and `--table`, followed by a command's other options.
[[nodiscard]] std::vector<config::Option> with_output_options(std::vector<config::Option> others);

/// As those options say, or else whether stdout is a terminal. Throws config::Error.
[[nodiscard]] bool wants_table(const config::CommandLine& line);

}  // namespace chirpd::chirpctl
