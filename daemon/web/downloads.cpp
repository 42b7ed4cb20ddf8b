#include "daemon/web/downloads.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <condition_variable>
#include <mutex>
#include <thread>

#include "io/system/descriptor.hpp"

namespace chirpd::daemon::web {
namespace {

constexpr std::uint64_t kFilePieceBytes = 256 << 10;
/// A snippet is written a moment after its event, so a missing one is looked for again.
constexpr int kOpenTries = 10;
constexpr std::chrono::milliseconds kOpenPause(100);

bool is_snippet_name(std::string_view name) {
  const auto plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') ||
           std::string_view("_-.+:").find(c) != std::string_view::npos;
  };
  return name.size() <= NAME_MAX && !name.starts_with('.') && std::ranges::all_of(name, plain) &&
         (name.ends_with(".sigmf-meta") || name.ends_with(".sigmf-data"));
}

/// What a connection wants of its file's thread.
class Demand {
 public:
  void next(TakePiece take) {
    const std::lock_guard lock(mutex_);
    take_ = std::move(take);
    changed_.notify_one();
  }

  void cancel() {
    const std::lock_guard lock(mutex_);
    cancelled_ = true;
    changed_.notify_one();
  }

  /// Empty once nothing more is wanted.
  TakePiece wait() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return cancelled_ || take_; });
    return cancelled_ ? nullptr : std::exchange(take_, nullptr);
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  TakePiece take_;
  bool cancelled_ = false;
};

/// Follows no link, and does not wait for a pipe's writer.
int open_snippet(const std::string& path) {
  for (int tries = 1;; ++tries) {
    const int fd = ::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd >= 0 || errno != ENOENT || tries == kOpenTries) return fd;
    std::this_thread::sleep_for(kOpenPause);
  }
}

Response open_failure(int error) {
  if (error == ENOENT) {
    return text_response(Code::not_found,
                         "There is no such snippet. The oldest make room for new ones.");
  }
  if (error == ELOOP || error == ENXIO) {
    return text_response(Code::forbidden, "Only regular files are served.");
  }
  return text_response(
      Code::internal_server_error,
      fmt::format("The snippet cannot be read: {}.", std::generic_category().message(error)));
}

void read_out(const std::string& path, const Respond& respond, const Post& post) {
  const auto answer = [&](Response response) {
    post([respond, response = std::move(response)]() mutable { respond(std::move(response)); });
  };
  const int fd = open_snippet(path);
  if (fd < 0) return answer(open_failure(errno));
  const io::Descriptor file(fd, "open");
  struct stat facts {};
  if (::fstat(fd, &facts) != 0) return answer(open_failure(errno));
  if (!S_ISREG(facts.st_mode)) return answer(open_failure(ENXIO));

  const auto demand = std::make_shared<Demand>();
  // The connection's pointer cancels the demand when it lets go.
  std::shared_ptr<Demand> held(demand.get(), [demand](Demand* /*same*/) { demand->cancel(); });
  auto left = static_cast<std::uint64_t>(facts.st_size);
  answer({.type = path.ends_with("-meta") ? "application/json" : "application/octet-stream",
          .field = HeaderField{"Content-Disposition", "attachment"},
          .flow = std::bind_front(&Demand::next, std::move(held)),
          .flow_bytes = left});
  // A failed read ends the body short of its stated length, which tells the client.
  while (TakePiece take = demand->wait()) {
    std::string piece(std::min(left, kFilePieceBytes), '\0');
    piece.resize(std::max<ssize_t>(::read(fd, piece.data(), piece.size()), 0));
    left -= piece.size();
    post([take = std::move(take), piece = std::move(piece)]() mutable { take(std::move(piece)); });
  }
}

}  // namespace

void Downloads::serve(std::string_view name, Respond respond) {
  if (folder_.empty()) {
    return respond(text_response(Code::not_found, "No snippets are kept: snippets is off."));
  }
  if (!is_snippet_name(name)) {
    return respond(text_response(
        Code::not_found, "A snippet's name is plain, and ends in .sigmf-meta or .sigmf-data."));
  }
  if (*running_ >= kMaxDownloads) {
    return respond(text_response(Code::service_unavailable,
                                 fmt::format("All {} downloads are in use.", kMaxDownloads),
                                 HeaderField{"Retry-After", "5"}));
  }
  std::thread([path = fmt::format("{}/{}", folder_, name), respond = std::move(respond),
               post = post_, running = running_] {
    read_out(path, respond, post);
    --*running;
  }).detach();
  ++*running_;
}

}  // namespace chirpd::daemon::web
