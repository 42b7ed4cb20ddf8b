#include "daemon/log.hpp"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <mutex>
#include <tuple>
#include <utility>

#include "dsp/core/settings/codecs.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/system/write_all.hpp"

namespace chirpd::daemon {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::size_t kMaxUnwrittenBytes = std::size_t{1} << 20;
constexpr std::chrono::milliseconds kLastLinesTime(300);
constexpr double kBurstLines = 20;

/// By Log::Level.
constexpr std::array<std::string_view, 4> kLevelWords{"error: ", "warning: ", "", "debug: "};
constexpr std::array<std::string_view, 4> kPriorities{"<3>", "<4>", "<6>", "<7>"};

/// See systemd.exec(5).
bool leads_to_journal(int fd) {
  const char* journal = std::getenv("JOURNAL_STREAM");
  struct stat file {};
  return journal != nullptr && ::fstat(fd, &file) == 0 &&
         fmt::format("{}:{}", file.st_dev, file.st_ino) == journal;
}

struct Allowance {
  std::mutex mutex;
  double lines = kBurstLines;
  Clock::time_point refilled = Clock::now();
  std::uint64_t left_out = 0;
};

}  // namespace

struct Log::Queue {
  std::atomic<Level> level = Level::info;
  bool priorities = false;
  int fd = -1;
  std::mutex mutex;
  std::string unwritten;
  std::uint64_t lost = 0;

  void write_out() {
    std::unique_lock lock(mutex);
    std::string text = std::exchange(unwritten, {});
    if (lost > 0) {
      text += fmt::format("chirpd: {} lines were lost while the log was blocked\n",
                          std::exchange(lost, 0));
    }
    lock.unlock();
    std::ignore = io::write_all(fd, text);
  }
};

Log::Log(int fd) : queue_(std::make_shared<Queue>()) {
  queue_->priorities = leads_to_journal(fd);
  queue_->fd = fd;
  // The thread starts now, since a later line may be about a lack of memory.
  worker_.add([queue = queue_] { queue->write_out(); });
}

Log::~Log() {
  if (!worker_.finish(Clock::now() + kLastLinesTime)) worker_.detach();
}

bool Log::flush() { return worker_.wait_until_idle(Clock::now() + kLastLinesTime); }

void Log::set_level(Level level) { queue_->level = level; }

bool Log::takes(Level level) const { return level <= queue_->level; }

void Log::write(Level level, std::string_view line) {
  if (!takes(level)) return;
  const auto index = static_cast<std::size_t>(level);
  const std::string text =
      fmt::format("{}chirpd: {}{}\n", queue_->priorities ? kPriorities[index] : "",
                  kLevelWords[index], dsp::printable(line));
  const std::lock_guard lock(queue_->mutex);
  if (queue_->unwritten.size() > kMaxUnwrittenBytes) {
    ++queue_->lost;
    return;
  }
  queue_->unwritten += text;
  worker_.add([queue = queue_] { queue->write_out(); });
}

dsp::SettingList log_settings() {
  using namespace dsp::codecs;
  return under(
      dsp::Topic::service, dsp::Scope::process,
      {
          {"log-level", "LEVEL", "The least serious lines that are logged.",
           stored_in(&LogSettings::level, choice<LogLevel>({"error", "warning", "info", "debug"}))},
      });
}

io::Warn Log::limited(std::string subject, Level level) {
  return [this, level, subject = std::move(subject),
          allowance = std::make_shared<Allowance>()](std::string_view line) {
    const std::lock_guard lock(allowance->mutex);
    const Clock::time_point now = Clock::now();
    const std::chrono::duration<double> since = now - std::exchange(allowance->refilled, now);
    allowance->lines = std::min(kBurstLines, allowance->lines + since.count());
    if (allowance->lines < 1) {
      ++allowance->left_out;
      return;
    }
    allowance->lines -= 1;
    const std::uint64_t left_out = std::exchange(allowance->left_out, 0);
    write(level, left_out == 0
                     ? fmt::format("{}: {}", subject, line)
                     : fmt::format("{}: {} ({} lines left out)", subject, line, left_out));
  };
}

}  // namespace chirpd::daemon
