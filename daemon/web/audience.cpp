#include "daemon/web/audience.hpp"

#include <algorithm>

namespace chirpd::daemon::web {
namespace {

constexpr std::chrono::seconds kViewerStatusInterval(1);
/// Of each kind, for one viewer at one tick. The streams share it evenly.
constexpr std::size_t kEventsPerTick = 2048;

}  // namespace

struct Audience::Viewer {
  /// The numbers of the events that are next for it.
  struct Place {
    std::uint64_t start = 0;
    std::uint64_t notice = 0;
    std::uint64_t detection = 0;
    std::uint64_t object = 0;
  };

  std::string stream;
  TakePiece take;  ///< Empty while the last piece is still being sent.
  std::map<std::string, Place> places;
  std::uint64_t picture = 0;
  std::uint64_t status_count = 0;
  bool watching = false;
  bool dismissed = false;
};

std::uint64_t Audience::Recent::append_new(std::string& out, std::uint64_t& next,
                                           std::size_t most) const {
  const std::uint64_t fresh = count_ - next;
  const auto sent = std::min<std::uint64_t>({fresh, most, texts_.size()});
  for (next = count_ - sent; next < count_; ++next) {
    append_message(out, "event", texts_[next % texts_.size()]);
  }
  return fresh - sent;
}

Flow Audience::join(std::string stream) {
  std::erase_if(viewers_, [](const auto& viewer) { return viewer.expired(); });
  if (viewers_.size() >= kMaxViewers) return nullptr;
  auto viewer = std::make_shared<Viewer>();
  viewer->stream = std::move(stream);
  viewers_.push_back(viewer);
  return [viewer](TakePiece take) { viewer->take = std::move(take); };
}

bool Audience::tick() {
  std::vector<std::shared_ptr<Viewer>> viewers;
  for (const auto& weak : viewers_) {
    if (auto viewer = weak.lock()) viewers.push_back(std::move(viewer));
  }
  update_watches(viewers);
  if (viewers.empty()) return false;

  const auto now = std::chrono::steady_clock::now();
  if (now >= status_due_) {
    update_status();
    status_due_ = now + kViewerStatusInterval;
  }
  for (auto& [name, channel] : channels_) channel.pictures.encode(now);
  for (const auto& viewer : viewers) {
    if (!viewer->take) continue;
    std::string news = viewer->dismissed ? "" : news_for(*viewer);
    if (viewer->dismissed || !news.empty()) std::exchange(viewer->take, nullptr)(std::move(news));
  }
  return true;
}

void Audience::dismiss() {
  for (const auto& weak : viewers_) {
    if (const auto viewer = weak.lock()) viewer->dismissed = true;
  }
}

void Audience::update_watches(const std::vector<std::shared_ptr<Viewer>>& viewers) {
  for (auto& entry : channels_) {
    const bool watched = std::ranges::any_of(
        viewers, [&](const auto& viewer) { return viewer->stream == entry.first; });
    if (std::exchange(entry.second.watched, watched) == watched) continue;
    entry.second.pictures.clear();
    hooks_.on_watch(entry.first, watched);
  }
}

void Audience::update_status() {
  const Status status = hooks_.status();
  status_.clear();
  append_message(status_, "status", status_reply(status));
  append_message(status_, "troubles", troubles(status));
  ++status_count_;
}

std::string Audience::news_for(Viewer& viewer) const {
  std::string news;
  if (std::exchange(viewer.status_count, status_count_) != status_count_) news = status_;
  std::uint64_t skipped = 0;
  for (const auto& [name, channel] : channels_) {
    const std::size_t most = std::max<std::size_t>(kEventsPerTick / channels_.size(), 1);
    const auto [entry, is_new] = viewer.places.try_emplace(name);
    Viewer::Place& place = entry->second;
    const std::uint64_t left_out = channel.start.append_new(news, place.start, 1) +
                                   channel.notices.append_new(news, place.notice, most) +
                                   channel.detections.append_new(news, place.detection, most) +
                                   channel.objects.append_new(news, place.object, most);
    if (!is_new) skipped += left_out;
  }
  if (skipped > 0) append_message(news, "skipped", std::to_string(skipped));
  // After the events, since a row belongs to the latest `start`.
  if (const auto shown = channels_.find(viewer.stream); shown != channels_.end()) {
    if (!std::exchange(viewer.watching, true)) append_message(news, "watching", viewer.stream);
    shown->second.pictures.append_new(news, viewer.picture);
  }
  return news;
}

void Audience::add_event(std::string_view type, const std::string& stream, std::string_view json) {
  Channel& channel = channels_[stream];
  if (type == "detection") {
    channel.detections.add(json);
  } else if (type == "object") {
    channel.objects.add(json);
  } else if (type == "start") {
    channel.start.add(json);
    channel.pictures.clear();
  } else if (type != "health" && type != "spectrum") {
    channel.notices.add(json);
  }
}

void Audience::add_picture(const std::string& stream, const dsp::Picture& picture) {
  const auto found = channels_.find(stream);
  if (found != channels_.end() && found->second.watched) found->second.pictures.add(picture);
}

void Audience::forget(const std::string& stream) {
  channels_.erase(stream);
  for (const auto& weak : viewers_) {
    const auto viewer = weak.lock();
    if (!viewer) continue;
    viewer->places.erase(stream);
    if (viewer->stream != stream) continue;
    viewer->picture = 0;
    viewer->watching = false;
  }
}

}  // namespace chirpd::daemon::web
