#include "tools/chirpctl/output/console.hpp"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdio>
#include <system_error>

#include "dsp/core/settings/text.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::chirpctl {
namespace {

using namespace std::chrono_literals;

constexpr int kBarColumns = 30;

bool progress_visible = false;

[[noreturn]] void fail_output() {
  if (errno == EBADF && interrupted()) {
    throw std::runtime_error("interrupted while standard output was blocked, so it is cut short");
  }
  throw std::system_error(errno, std::generic_category(), "standard output");
}

/// A program that reads our pipe would write over the progress line.
bool may_show_progress() {
  struct stat out {};
  const bool piped = ::fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode);
  return ::isatty(STDERR_FILENO) != 0 && !piped;
}

}  // namespace

bool prints_to_terminal() {
  static const bool terminal = ::isatty(STDOUT_FILENO) != 0;
  return terminal;
}

void print_result(std::string_view text) {
  if (prints_to_terminal()) hide_progress();
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size()) fail_output();
}

void widen_result_buffer() {
  static std::array<char, 64 << 10> buffer;  // What a pipe holds.
  if (!prints_to_terminal()) std::setvbuf(stdout, buffer.data(), _IOFBF, buffer.size());
}

void flush_results() {
  if (std::fflush(stdout) != 0) fail_output();
}

int reply(std::string_view text) {
  print_result(text);
  return 0;
}

void note(std::string_view text) {
  hide_progress();
  std::fputs(fmt::format("chirpctl: {}\n", dsp::printable_message(text)).c_str(), stderr);
}

void warn(std::string_view text) { note(fmt::format("warning: {}", text)); }

void show_progress(std::optional<double> fraction, double signal_s) {
  static const bool allowed = may_show_progress();
  static auto due = std::chrono::steady_clock::now() + 200ms;
  const auto now = std::chrono::steady_clock::now();
  if (!allowed || now < due) return;
  due = now + 100ms;
  std::string bar;
  if (fraction) {
    bar = fmt::format("[{:{}}] {:3.0f}%  ",
                      std::string(static_cast<std::size_t>(*fraction * kBarColumns), '#'),
                      kBarColumns, 100 * *fraction);
  }
  std::fputs(fmt::format("\r{}{:.1f} s of signal\x1b[K", bar, signal_s).c_str(), stderr);
  progress_visible = true;
}

void hide_progress() {
  if (progress_visible) std::fputs("\r\x1b[K", stderr);
  progress_visible = false;
}

std::vector<config::Option> with_output_options(std::vector<config::Option> others) {
  others.insert(others.begin(), {{"json", "", "Print JSON, as in a pipe."},
                                 {"table", "", "Print a table, as on a terminal."}});
  return others;
}

bool wants_table(const config::CommandLine& line) {
  if (line.has("json") && line.has("table")) {
    throw config::Error("--json and --table both set the output. Keep one of them.");
  }
  return line.has("table") || (!line.has("json") && prints_to_terminal());
}

}  // namespace chirpd::chirpctl
