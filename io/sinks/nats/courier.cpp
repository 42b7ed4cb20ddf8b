#include "io/sinks/nats/courier.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <utility>

namespace chirpd::io::nats {
namespace {

constexpr std::size_t kMaxWindow = 2048;
constexpr std::size_t kMaxRoundBytes = std::size_t{1} << 20;
constexpr std::size_t kHeaderBytes = 256;  ///< At most, with the longest names.
constexpr std::chrono::milliseconds kIdleCheck(1000);

}  // namespace

Courier::Courier(BrokerSettings settings, std::string node, std::string marks_path)
    : settings_(std::move(settings)), node_(std::move(node)), marks_path_(std::move(marks_path)) {
  std::ifstream file(marks_path_);
  marks_ = read_marks(file);
}

/// The server knows better while it has any of a stream's events, so a file that lags or cannot be
/// written does no harm until then.
void Courier::save_marks() {
  save_due_ = std::chrono::steady_clock::now() + kIdleCheck;
  if (!std::exchange(marks_changed_, false) || marks_path_.empty()) return;
  const std::string fresh = marks_path_ + ".new";
  std::ofstream file(fresh);
  file << marks_text(marks_);
  if (std::error_code ignored; file.flush()) std::filesystem::rename(fresh, marks_path_, ignored);
}

void Courier::serve(Outbox& outbox) {
  save_marks();
  Session session{outbox, Link(settings_, "chirpd " + node_, peers_)};
  session.link.learn_peers(peers_);
  session.max_message = find_stream(session.link).max_message;
  // A silent stream may have events that the server has lost.
  for (const auto& known : marks_) find_end(session, known.first);
  for (auto due = outbox.wait({}); due; due = outbox.wait(kIdleCheck)) {
    session.link.check();
    for (const std::string& stream : *due) {
      if (!session.floors.contains(stream)) find_end(session, stream);
    }
    send_round(session, *due);
    outbox.note_success();
    if (std::chrono::steady_clock::now() >= save_due_) save_marks();
  }
  save_marks();
}

StreamState Courier::find_stream(Link& link) {
  if (const auto state = link.state()) return *state;
  link.make_stream();
  if (const auto state = link.state()) return *state;
  throw Failure("the stream CHIRPD is not ready");
}

void Courier::find_end(Session& session, const std::string& stream) {
  const StreamState state = find_stream(session.link);
  Mark& mark = marks_[stream];
  if (!session.outbox.numbered(stream, mark.run, mark.seq)) mark = {};
  const std::optional<Mark> stored = end_on_server(session, stream, state);
  // A server that never dropped a message on purpose, and yet is behind, has lost its disk.
  if (stored && (state.whole || stored->seq >= mark.seq)) mark = *stored;
  marks_changed_ = true;
  session.outbox.resume_after(stream, mark.seq);
  session.floors[stream] = stored && stored->index > 0 ? stored->index : state.last_index;
}

/// Nothing if the last event under this stream's name is from some other daemon.
std::optional<Mark> Courier::end_on_server(Session& session, const std::string& stream,
                                           const StreamState& state) {
  const std::string subject = fmt::format("chirpd.{}.{}.*", node_, stream);
  std::optional<Stored> last = session.link.last(subject);
  if (!last) return Mark{};
  const Letter final(std::move(last->data));
  Mark& mark = marks_[stream];
  if (!session.outbox.numbered(stream, final.run, final.seq)) {
    if (mark.index > 0 && mark.index < last->index) {
      session.outbox.warn(
          fmt::format("another daemon also sends as node {}; each needs a name of its own", node_));
    }
    return std::nullopt;
  }
  const Batch& batch = last->batch;
  Mark end{final.run, final.seq, last->index};
  if (batch.first_seq == 0 || batch.first_seq == end.seq || mark.index == end.index) return end;

  // All before the last batch was confirmed. Within it, each event must follow the one before.
  const bool inside = mark.run == end.run && mark.seq >= batch.first_seq && mark.seq < end.seq &&
                      mark.index > batch.floor && mark.index < end.index;
  Mark good = inside ? mark : Mark{end.run, batch.first_seq - 1, batch.floor};
  bool expired = state.first_index > good.index + 1;  // Then a hole at the start proves nothing.
  for (std::uint64_t index = good.index; index < end.index;) {
    std::optional<Stored> next = session.link.first_above(index, subject);
    if (!next) break;
    index = next->index;
    const Letter letter(std::move(next->data));
    if (letter.run != end.run || letter.seq <= good.seq) continue;
    if (std::exchange(expired, false) || letter.seq == good.seq + 1) {
      good = {end.run, letter.seq, index};
      if (good.seq > mark.seq) mark = good;  // A link that keeps failing still gets further.
    } else {
      session.link.erase(index);
    }
  }
  if (good.seq < end.seq) {
    ++attempt_;
    session.outbox.warn(fmt::format(
        "the server dropped event {} of stream {} and kept later ones; they are stored anew",
        good.seq + 1, stream));
  }
  return good;
}

void Courier::send_round(Session& session, const std::vector<std::string>& streams) {
  struct Sent {
    const std::string* stream;
    std::string run;
    std::uint64_t seq = 0;
    std::uint64_t index = 0;  ///< From its receipt.
  };
  std::vector<Sent> sent;
  const std::uint64_t first_number = session.link.published();
  for (const std::string& stream : streams) {
    const std::vector<Letter> letters = session.outbox.front(
        stream, session.window / streams.size() + 1, kMaxRoundBytes / streams.size());
    for (const Letter& letter : letters) {
      if (letter.json.size() + kHeaderBytes > session.max_message) {
        if (&letter == letters.data()) {
          session.outbox.give_up(
              stream, letter.seq,
              fmt::format("it has {} bytes, and the server takes {} with headers",
                          letter.json.size(), session.max_message));
        }
        break;
      }
      session.link.publish(fmt::format("chirpd.{}.{}.{}", node_, stream, letter.type), letter.json,
                           fmt::format("{}.{}.{}.{}", letter.run, stream, letter.seq, attempt_),
                           {letters.front().seq, session.floors[stream]});
      sent.push_back({&stream, letter.run, letter.seq});
    }
  }
  for (auto next = sent.begin(); next != sent.end();) {
    const Link::Receipt receipt = session.link.receipt();
    if (const std::uint64_t place = receipt.number - first_number; place < sent.size())
      sent[place].index = receipt.index;
    for (; next != sent.end() && next->index > 0; ++next) {
      std::uint64_t& floor = session.floors[*next->stream];
      if (next->index <= floor) {
        ++attempt_;
        throw Failure("the server took an event for one that it no longer has");
      }
      floor = next->index;
      marks_[*next->stream] = {std::move(next->run), next->seq, next->index};
      marks_changed_ = true;
      session.outbox.confirm(*next->stream, next->seq);
    }
  }
  session.window = std::min(kMaxWindow, std::max(session.window, 2 * sent.size()));
}

}  // namespace chirpd::io::nats
