#include "tools/chirpctl/client/follower.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <system_error>
#include <thread>
#include <utility>

#include "tools/chirpctl/output/console.hpp"
#include "tools/chirpctl/process/interrupt.hpp"

namespace chirpd::chirpctl {
namespace {

using namespace std::chrono_literals;

/// A control socket that has answered before is waited for through a restart.
constexpr auto kFirstAnswerWithin = 5s;
constexpr auto kLaterAnswerWithin = 60s;
/// Waiting for one that is silent at every hole would make more holes.
constexpr auto kRestAfterSilence = 30s;

/// Reloads can bring ever new names.
constexpr std::size_t kStreamsFollowed = 65'536;

/// The last `seq` that was published before an event. `health` repeats it.
std::uint64_t seq_before(const EventView& event) {
  return event.type == "health" || event.seq == 0 ? event.seq : event.seq - 1;
}

/// Whether a stream's counters say that the daemon has a journal, working or not.
bool keeps_journal(const JsonObject& counters) {
  return counters.has("journal") && counters.text("journal") != "off";
}

}  // namespace

Follower::Follower(Control control, Since since, ShowEvent show)
    : control_(std::move(control)), since_(std::move(since)), show_(std::move(show)) {}

bool Follower::take(const EventView& event, const std::string& json) {
  if (event.run != std::exchange(run_, event.run) && !streams_.empty()) {
    note("the daemon has restarted");
    next_try_ = {};
  }
  Stream& stream = stream_of(event);
  if (event.run != stream.run) follow_restart(stream, event);
  if (event.type == "health") stream.journal = keeps_journal(event.json);
  if (stream.place.seq < seq_before(event) && !fill(stream, event)) return false;
  stream.place.from_oldest = false;
  if (event.type != "health") {
    if (stream.replayed > 0 && event.seq <= stream.replayed) return true;
    stream.replayed = 0;
    stream.place.seq = event.seq;
  } else if (stream.journal == false) {
    // Without a journal, a stream that was removed and added again may count anew.
    stream.place.seq = std::min(stream.place.seq, event.seq);
  }
  return show_(event, json);
}

Follower::Stream& Follower::stream_of(const EventView& event) {
  if (const auto known = streams_.find(event.stream); known != streams_.end()) return known->second;
  if (streams_.size() >= kStreamsFollowed) {
    streams_.clear();
    since_ = {};
  }
  const std::uint64_t now = seq_before(event);
  const std::optional<std::uint64_t> since = since_.of(event.stream);
  if (since > now) {
    warn(fmt::format("stream {} is only at seq {}, so {} is of another count; going on from here",
                     event.stream, now, *since));
  }
  const Place place{event.stream, std::min(since.value_or(now), now), since == 0U};
  return streams_.emplace(event.stream, Stream{place, event.run}).first->second;
}

void Follower::follow_restart(Stream& stream, const EventView& event) {
  const bool had_none = std::exchange(stream.journal, std::nullopt) == false;
  if (event.type == "health") stream.journal = keeps_journal(event.json);
  stream.run = event.run;
  stream.replayed = 0;
  bool counts_on = false;
  try {
    counts_on = !had_none && has_journal(stream, event);
  } catch (const std::runtime_error& problem) {
    if (!control_.endpoint.empty()) {
      warn(fmt::format("events of stream {} may have been missed: {}", event.stream,
                       problem.what()));
    }
  }
  if (!counts_on) {
    stream.place.seq = seq_before(event);
  } else if (seq_before(event) < stream.place.seq) {
    warn(fmt::format("stream {} counts anew, so its last events before that may have been missed",
                     event.stream));
    stream.place = {event.stream, 0, true};
  }
}

bool Follower::fill(Stream& stream, const EventView& event) {
  const std::uint64_t last = seq_before(event);
  std::string reason = "the daemon has no journal";
  try {
    if (has_journal(stream, event)) {
      check_same_daemon(event);
      const auto ask_events = [this](const std::string& which) { return request("events", which); };
      if (!stream.place.replay_through(last, ask_events, show_)) return false;
      stream.replayed = stream.place.seq;
      if (event.type == "health") return true;  // What is still missing is on its way.
      reason = "the journal does not have them";
    }
  } catch (const std::runtime_error& problem) {
    // Failing to write a result is no failure of the journal's.
    if (dynamic_cast<const std::system_error*>(&problem) != nullptr) throw;
    if (interrupted()) return false;
    reason = problem.what();
  }
  stream.place.lose_through(last, reason);
  return true;
}

bool Follower::has_journal(Stream& stream, const EventView& event) {
  if (stream.journal) return *stream.journal;
  check_same_daemon(event);
  const auto all = request("status").members("streams");
  stream.journal =
      std::ranges::any_of(all, [](const auto& any) { return keeps_journal(any.second); });
  return *stream.journal;
}

void Follower::check_same_daemon(const EventView& event) {
  if (same_daemon_) return;
  same_daemon_ = request("status").text("run") == event.run;
  if (same_daemon_) return;
  // It may have restarted since this event, which its journal would then have.
  const std::string arguments =
      fmt::format(R"("stream":{},"after":{},"limit":1)", JsonObject::quote(event.stream),
                  std::max<std::uint64_t>(event.seq, 1) - 1);
  try {
    const auto stored = request("events", arguments).items("events");
    same_daemon_ = !stored.empty() && stored.front().text("run") == event.run;
  } catch (const std::runtime_error&) {
    same_daemon_ = false;
  }
  if (!same_daemon_)
    throw std::runtime_error(control_.endpoint + " is another daemon's control socket");
}

JsonObject Follower::request(std::string_view command, const std::string& arguments) {
  if (control_.endpoint.empty())
    throw std::runtime_error("a journal can be read only with --control");
  const auto deadline = Clock::now() + (same_daemon_ ? kLaterAnswerWithin : kFirstAnswerWithin);
  while (Clock::now() >= next_try_) {
    try {
      const auto left = std::chrono::ceil<std::chrono::seconds>(deadline - Clock::now());
      control_.timeout_s = static_cast<double>(std::max(left, 1s).count());
      return control_.ask(command, arguments);
    } catch (const NoAnswer& problem) {
      if (Clock::now() < deadline && !interrupted()) {
        std::this_thread::sleep_for(100ms);
        continue;
      }
      silence_ = problem.what();
      next_try_ = Clock::now() + kRestAfterSilence;
      same_daemon_ = false;
    }
  }
  throw std::runtime_error(silence_);
}

}  // namespace chirpd::chirpctl
