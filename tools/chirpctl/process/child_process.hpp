#pragma once

#include <sys/types.h>

#include <chrono>
#include <csignal>
#include <optional>
#include <string>
#include <vector>

namespace chirpd::chirpctl {

/// A program that runs beside us and never outlives the thread that started it.
class ChildProcess {
 public:
  /// Paths for its standard streams. `out` and `err` are created or appended to.
  struct Streams {
    std::string in = "/dev/null";
    std::string out = "/dev/null";
    std::string err = "/dev/null";
  };

  /// `words[0]` is a path. Throws std::system_error; a program that cannot start exits with 127.
  ChildProcess(std::vector<std::string> words, const Streams& streams);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  void signal(int number) const;

  /// The exit status, or 128 plus the signal that ended it; empty if it still runs after `limit`.
  std::optional<int> wait(std::chrono::milliseconds limit);

 private:
  pid_t pid_;
  std::optional<int> status_;
};

}  // namespace chirpd::chirpctl
