#include "tools/chirpctl/output/replace_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <random>

#include "config/error.hpp"
#include "dsp/core/settings/text.hpp"
#include "io/formats/input_file.hpp"
#include "io/system/descriptor.hpp"
#include "io/system/write_all.hpp"

namespace chirpd::chirpctl {
namespace {

namespace fs = std::filesystem;

fs::path target_of(const std::string& path) { return fs::weakly_canonical(fs::absolute(path)); }

void check(long result, const std::string& path) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), path + " is not changed");
}

}  // namespace

void check_replaceable(const std::string& path) {
  const fs::path target = target_of(path);
  if ((::access(target.c_str(), W_OK) != 0 && errno != ENOENT) ||
      ::access(target.parent_path().c_str(), W_OK) != 0) {
    throw io::RecordingError(
        path, "it or its folder cannot be written: " + std::generic_category().message(errno));
  }
}

void check_results_file(std::string_view kind, const std::string& path,
                        const std::string& recording, const std::string& suffix) {
  const std::string own = path + suffix;
  std::error_code ignored;
  if (!path.ends_with(fmt::format(".{}", kind)) || fs::equivalent(own, recording, ignored) ||
      (fs::exists(own, ignored) && !fs::is_regular_file(own, ignored))) {
    throw config::Error(
        fmt::format("--{0} {1} must be a plain file of its own, with a name that ends in .{0}.",
                    kind, dsp::quote(own)));
  }
  check_replaceable(own);
}

void replace_file(const std::string& path,
                  const std::function<std::optional<std::string>()>& make) {
  const fs::path target = target_of(path);
  const fs::path folder_path = target.parent_path();
  const io::Descriptor folder(::open(folder_path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC),
                              folder_path.c_str());
  ::flock(folder.get(), LOCK_EX);  // Some network file systems have no locks, and go without.
  const std::optional<std::string> text = make();
  if (!text) return;

  std::signal(SIGXFSZ, SIG_IGN);  // So that a limit on file size is an error like a full disk.
  struct stat old {};
  const bool existed = ::stat(target.c_str(), &old) == 0;
  const fs::path draft = folder_path / fmt::format(".chirpctl-{:08x}", std::random_device{}());
  const io::Descriptor file(
      ::open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, existed ? 0600 : 0666),
      draft.c_str());
  try {
    if (existed) {
      // Only root may give a file away, and some file systems have no owners or modes.
      if (::fchown(file.get(), old.st_uid, old.st_gid) != 0) {
        std::ignore = ::fchown(file.get(), static_cast<uid_t>(-1), old.st_gid);
      }
      ::fchmod(file.get(), old.st_mode & 0777U);
    }
    check(io::write_all(file.get(), *text) ? 0 : -1, path);
    check(::fsync(file.get()), path);
    check(::rename(draft.c_str(), target.c_str()), path);
  } catch (...) {
    ::unlink(draft.c_str());
    throw;
  }
  ::fsync(folder.get());
}

}  // namespace chirpd::chirpctl
