#include "daemon/outlet.hpp"

#include <algorithm>
#include <utility>

#include "daemon/event_queue.hpp"
#include "io/events/event_json.hpp"

namespace chirpd::daemon {
namespace {

/// About what a viewer's picture takes.
constexpr std::size_t kPictureBytes = 16 << 10;

}  // namespace

Outlet::Outlet(std::string node, std::string run, io::JournalWriter* journal, Send send)
    : node_(std::move(node)), run_(std::move(run)), journal_(journal), send_(std::move(send)) {}

void Outlet::take(std::vector<io::Event>& events, Clock::time_point now) {
  std::vector<io::JournalEntry> entries;
  for (io::Event& event : events) {
    const io::Timestamp wall_time = io::wall_clock_now();
    std::string json =
        is_for_viewers(event) ? "" : io::to_json(event, io::RunStamp{run_, wall_time, node_});
    if (journal_ == nullptr) {
      send_(event, wall_time, json);
      continue;
    }
    if (json.empty() && held_bytes_ > kMaxHeldBytes / 2) continue;
    if (!json.empty()) {
      entries.push_back({event.stream, event.seq, std::string(io::type_name(event)), json});
    }
    const std::size_t bytes = json.empty() ? kPictureBytes : json.size();
    held_bytes_ += bytes;
    held_.push_back(
        {std::move(event), wall_time, std::move(json), bytes, entries_ + entries.size(), now});
  }
  entries_ += entries.size();
  if (!entries.empty()) journal_->append(std::move(entries));
  release(now);
}

void Outlet::pass(const io::Event& event) {
  const io::Timestamp wall_time = io::wall_clock_now();
  send_(event, wall_time, io::to_json(event, io::RunStamp{run_, wall_time, node_}));
}

void Outlet::release(Clock::time_point now) {
  if (held_.empty()) return;
  const std::uint64_t settled = journal_->settled();
  while (!held_.empty() && held_.front().entries <= settled) send_first();
  if (const std::uint64_t commits = journal_->commits();
      std::exchange(commits_, commits) != commits)
    answered_ = now;
  if (!held_.empty() && now - std::max(held_.front().since, answered_) > kPatience)
    overdue_ = entries_;
  if (settled < overdue_) release_all();
}

void Outlet::release_all() {
  while (!held_.empty()) send_first();
}

void Outlet::send_first() {
  const Held& first = held_.front();
  send_(first.event, first.wall_time, first.json);
  held_bytes_ -= first.bytes;
  held_.pop_front();
}

std::optional<std::string> Outlet::failure() const {
  if (journal_ == nullptr) return std::nullopt;
  if (journal_->settled() < overdue_) return "its disk does not answer in time";
  return journal_->failure();
}

io::Counters::Journal Outlet::state() const {
  using Journal = io::Counters::Journal;
  if (journal_ == nullptr) return Journal::off;
  return failure() ? Journal::failing : Journal::ok;
}

const io::Event* Outlet::last_held(const std::string& stream) const {
  const auto last = std::find_if(held_.rbegin(), held_.rend(), [&](const Held& held) {
    return held.event.stream == stream && !is_for_viewers(held.event);
  });
  return last == held_.rend() ? nullptr : &last->event;
}

}  // namespace chirpd::daemon
