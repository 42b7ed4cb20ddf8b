#include "tools/chirpctl/process/child_process.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>
#include <thread>

namespace chirpd::chirpctl {
namespace {

bool redirect(int target, const std::string& path, int flags) {
  const int opened = ::open(path.c_str(), flags, 0600);
  if (opened == target) return true;
  return opened >= 0 && ::dup2(opened, target) >= 0 && ::close(opened) == 0;
}

}  // namespace

ChildProcess::ChildProcess(std::vector<std::string> words, const Streams& streams) {
  std::vector<char*> argv;
  argv.reserve(words.size() + 1);
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  const pid_t parent = ::getpid();

  std::signal(SIGCHLD, SIG_DFL);  // An inherited SIG_IGN would discard the exit status.
  pid_ = ::fork();
  if (pid_ < 0) throw std::system_error(errno, std::generic_category(), words[0]);
  if (pid_ > 0) return;

  // In a group of its own, Ctrl-C reaches only us, and we stop it in good order.
  constexpr int kAppend = O_WRONLY | O_CREAT | O_APPEND;
  if (::setpgid(0, 0) == 0 && ::prctl(PR_SET_PDEATHSIG, SIGTERM) == 0 && ::getppid() == parent &&
      redirect(STDIN_FILENO, streams.in, O_RDONLY) &&
      redirect(STDOUT_FILENO, streams.out, kAppend) &&
      redirect(STDERR_FILENO, streams.err, kAppend)) {
    ::execv(argv[0], argv.data());
  }
  ::_exit(127);
}

ChildProcess::~ChildProcess() {
  constexpr std::chrono::seconds kGrace{10};
  signal(SIGTERM);
  if (wait(kGrace)) return;
  signal(SIGKILL);
  wait(kGrace);
}

void ChildProcess::signal(int number) const {
  if (!status_) ::kill(pid_, number);
}

std::optional<int> ChildProcess::wait(std::chrono::milliseconds limit) {
  const auto deadline = std::chrono::steady_clock::now() + limit;
  while (!status_) {
    int status = 0;
    if (::waitpid(pid_, &status, WNOHANG) == pid_) {
      status_ = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    } else if (std::chrono::steady_clock::now() >= deadline) {
      break;
    } else {
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
  return status_;
}

}  // namespace chirpd::chirpctl
