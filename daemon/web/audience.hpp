#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "daemon/control/metrics.hpp"
#include "daemon/web/picture_feed.hpp"
#include "daemon/web/response.hpp"

namespace chirpd::daemon::web {

inline constexpr std::size_t kMaxViewers = 32;
inline constexpr std::chrono::milliseconds kViewerTick(50);

/// What the server asks of the daemon, on the loop's thread.
struct Hooks {
  std::function<Status()> status;
  /// Called when a stream gains its first viewer, and when it loses its last.
  std::function<void(const std::string& stream, bool watched)> on_watch;
};

/// The viewers of `/live`, and what is kept for them. Nothing is queued for a viewer: each has a
/// place in what is kept for all, and one that is slow finds that it has moved on.
class Audience {
 public:
  explicit Audience(const Hooks& hooks) : hooks_(hooks) {}

  /// A viewer of every stream's events, and of one's pictures. Null if there is no room.
  [[nodiscard]] Flow join(std::string stream);

  /// Sends each viewer what is new, if it has taken all before. False once there are none.
  bool tick();

  /// Ends each viewer's feed, so that it has to ask again.
  void dismiss();

  /// Takes every event as it is published, `health` included.
  void add_event(std::string_view type, const std::string& stream, std::string_view json);
  void add_picture(const std::string& stream, const dsp::Picture& picture);
  /// A reload has removed it.
  void forget(const std::string& stream);

 private:
  struct Viewer;

  /// The latest events of a kind. Adding one reuses the memory of the one that it replaces.
  class Recent {
   public:
    explicit Recent(std::size_t capacity) : texts_(capacity) {}

    void add(std::string_view json) { texts_[count_++ % texts_.size()] = json; }

    /// Appends the last `most` of those from number `next` on, and moves `next` past them.
    /// Returns how many it has left out.
    std::uint64_t append_new(std::string& out, std::uint64_t& next, std::size_t most) const;

   private:
    std::vector<std::string> texts_;
    std::uint64_t count_ = 0;
  };

  /// Detections and objects are kept apart, so that a flood of them hides no gap.
  struct Channel {
    Recent start{1};
    Recent notices{64};
    Recent detections{256};
    Recent objects{256};
    PictureFeed pictures;
    bool watched = false;
  };

  void update_watches(const std::vector<std::shared_ptr<Viewer>>& viewers);
  void update_status();
  [[nodiscard]] std::string news_for(Viewer& viewer) const;

  const Hooks& hooks_;
  std::map<std::string, Channel> channels_;
  std::vector<std::weak_ptr<Viewer>> viewers_;
  std::string status_;  ///< As messages.
  std::uint64_t status_count_ = 0;
  std::chrono::steady_clock::time_point status_due_;
};

}  // namespace chirpd::daemon::web
