#include "io/sinks/broker/outbox.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <tuple>
#include <utility>

#include "io/journal/journal_writer.hpp"
#include "io/system/worker.hpp"

namespace chirpd::io {
namespace {

using namespace std::chrono_literals;

constexpr auto kFirstPause = 50ms;
constexpr auto kLongestPause = 2000ms;
constexpr auto kClosingTime = 900ms;

/// Within a JSON string every quote is escaped, so a key in its quotes is never part of a value.
std::string_view value_at(std::string_view json, std::size_t at, std::string_view key) {
  if (at == std::string_view::npos) return {};
  json.remove_prefix(at + key.size());
  return json.substr(0, json.find_first_of("\",}"));
}

}  // namespace

Letter::Letter(std::string text) : json(std::move(text)) {
  constexpr std::string_view kType = R"("type":")";
  constexpr std::string_view kSeq = R"("seq":)";
  constexpr std::string_view kRun = R"("run":")";
  type = value_at(json, json.find(kType), kType);
  run = value_at(json, json.rfind(kRun), kRun);
  const std::string_view digits = value_at(json, json.find(kSeq), kSeq);
  std::from_chars(digits.begin(), digits.end(), seq);
}

Outbox::Outbox(const SinkOptions& options)
    : run_(options.run),
      capacity_(options.backlog),
      has_journal_(options.journal != nullptr),
      meter_(options.meter),
      warn_(options.warn),
      journal_(options.journal) {
  if (!has_journal_) return;
  for (const auto& [name, seq] : journal_->earlier_seqs())
    streams_[name].newest = streams_[name].doubtful = seq;
}

void Outbox::add(const Published& published) {
  const Event& event = published.event;
  if (std::holds_alternative<Counters>(event.body)) return;
  std::unique_lock lock(mutex_);
  const auto [found, added] = streams_.try_emplace(event.stream);
  Stream& stream = found->second;
  if (added) stream.done = event.seq - 1;
  const bool fits = queued_ < capacity_;
  if (fits) {
    stream.queue.emplace_back(std::string(published.json));
    ++queued_;
  } else if (!has_journal_) {
    lock.unlock();
    meter_->lose(1);
    return warn(fmt::format("event {} of stream {} was lost: the queue is full, with no journal",
                            event.seq, event.stream));
  }
  if (stream.done >= std::exchange(stream.newest, event.seq)) changed_.notify_all();
  show_waiting(stream);
}

bool Outbox::close(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  closed_ = true;
  changed_.notify_all();
  const bool finished = changed_.wait_for(lock, patience, [this] { return finished_; });
  const std::size_t left = queued_;
  lock.unlock();
  if (left > 0 && !has_journal_)
    warn(fmt::format("{} events were still waiting, and are lost", left));
  const std::scoped_lock both(warn_mutex_, journal_mutex_);
  warn_ = nullptr;
  journal_ = nullptr;
  return finished;
}

void Outbox::work(const std::function<void(Outbox&)>& serve) {
  // Events that came during the last pause get one more try.
  for (bool again = true; again;) {
    try {
      serve(*this);
      break;
    } catch (const std::exception& error) {
      if (meter_->set_error(error.what()) != error.what())
        warn(fmt::format("{}; events wait, and it is tried again", error.what()));
    }
    pause_ = std::clamp(2 * pause_, kFirstPause, kLongestPause);
    std::unique_lock lock(mutex_);
    again = !closed_;
    changed_.wait_for(lock, pause_, [this] { return closed_; });
  }
  const std::lock_guard lock(mutex_);
  finished_ = true;
  changed_.notify_all();
}

std::vector<std::string> Outbox::due() const {
  std::vector<std::string> names;
  for (const auto& [name, stream] : streams_) {
    if (stream.done < stream.newest) names.push_back(name);
  }
  return names;
}

std::optional<std::vector<std::string>> Outbox::wait(std::chrono::milliseconds patience) {
  std::unique_lock lock(mutex_);
  std::vector<std::string> names;
  changed_.wait_for(lock, patience, [&] {
    names = due();
    return closed_ || !names.empty();
  });
  if (closed_ && names.empty()) return std::nullopt;
  return names;
}

std::vector<Letter> Outbox::front(const std::string& stream, std::size_t count, std::size_t bytes) {
  std::vector<Letter> letters;
  std::size_t taken = 0;
  const auto takes = [&](const Letter& letter) {
    const bool follows = letters.empty() ||
                         (letter.seq == letters.back().seq + 1 && letter.run == letters.back().run);
    taken += letter.json.size();
    return follows && (letters.empty() || (letters.size() < count && taken <= bytes));
  };
  std::unique_lock lock(mutex_);
  const Stream& own = streams_[stream];
  const std::uint64_t done = own.done;
  const std::uint64_t unqueued = own.queue.empty() ? own.newest : own.queue.front().seq - 1;
  if (unqueued <= done || !has_journal_) {
    for (auto next = own.queue.begin(); next != own.queue.end() && takes(*next); ++next)
      letters.push_back(*next);
    return letters;
  }
  lock.unlock();
  for (std::string& json : recall(stream, done, unqueued, count).events) {
    Letter letter(std::move(json));
    if (!takes(letter)) break;
    letters.push_back(std::move(letter));
  }
  skip_to(stream, letters.empty() ? unqueued : letters.front().seq - 1);
  return letters;
}

void Outbox::skip_to(const std::string& stream, std::uint64_t seq) {
  std::unique_lock lock(mutex_);
  Stream& own = streams_[stream];
  const std::uint64_t first = std::max(own.done, own.counted) + 1;
  move_on(own, seq);
  own.counted = std::max(own.counted, seq);
  lock.unlock();
  if (first > seq) return;
  meter_->lose(seq - first + 1);
  warn(fmt::format("events {} to {} of stream {} were lost: the journal does not have them", first,
                   seq, stream));
}

void Outbox::move_on(Stream& stream, std::uint64_t done) {
  stream.done = done;
  for (; !stream.queue.empty() && stream.queue.front().seq <= done; --queued_)
    stream.queue.pop_front();
  show_waiting(stream);
}

void Outbox::show_waiting(Stream& stream) {
  const std::uint64_t waiting =
      has_journal_ ? stream.newest - std::max(stream.done, stream.doubtful) : stream.queue.size();
  meter_->change_waiting(static_cast<std::int64_t>(waiting - std::exchange(stream.shown, waiting)));
}

void Outbox::resume_after(const std::string& stream, std::uint64_t seq) {
  const std::lock_guard lock(mutex_);
  Stream& own = streams_[stream];
  own.doubtful = 0;
  move_on(own, has_journal_ ? seq : std::max(own.done, seq));
}

void Outbox::confirm(const std::string& stream, std::uint64_t seq) {
  const std::lock_guard lock(mutex_);
  Stream& own = streams_[stream];
  own.counted = std::max(own.counted, seq);
  move_on(own, seq);
  meter_->deliver(1);
}

void Outbox::give_up(const std::string& stream, std::uint64_t seq, std::string_view why) {
  std::unique_lock lock(mutex_);
  Stream& own = streams_[stream];
  move_on(own, seq);
  if (std::exchange(own.counted, std::max(own.counted, seq)) >= seq) return;
  lock.unlock();
  meter_->lose(1);
  warn(fmt::format("event {} of stream {} was lost: {}", seq, stream, why));
}

bool Outbox::numbered(const std::string& stream, std::string_view run, std::uint64_t seq) {
  std::unique_lock lock(mutex_);
  if (seq == 0 || seq > streams_[stream].newest) return false;
  lock.unlock();
  if (run == run_ || !has_journal_) return run == run_;
  Replay kept = recall(stream, seq - 1, seq, 1);
  return kept.events.empty() || Letter(std::move(kept.events.front())).run == run;
}

Replay Outbox::recall(const std::string& stream, std::uint64_t after, std::uint64_t newest,
                      std::size_t limit) {
  const std::lock_guard lock(journal_mutex_);
  if (journal_ == nullptr) throw JournalFailure("the daemon has stopped");
  try {
    return journal_->replay(stream, after, newest, limit);
  } catch (const JournalFailure& error) {
    throw JournalFailure(fmt::format("the journal cannot be read: {}", error.what()));
  }
}

void Outbox::note_success() {
  pause_ = {};
  if (meter_->set_error(std::nullopt)) warn("it works again");
}

void Outbox::warn(std::string_view line) {
  const std::lock_guard lock(warn_mutex_);
  if (warn_) warn_(line);
}

Sink with_courier(const SinkOptions& options, std::function<void(Outbox&)> serve) {
  struct Courier {
    std::shared_ptr<Outbox> outbox;
    Worker worker{"sink", 1};

    explicit Courier(const SinkOptions& given) : outbox(std::make_shared<Outbox>(given)) {}

    /// Neither looking up a name nor waiting for a silent server can be interrupted.
    ~Courier() {
      if (outbox->close(kClosingTime)) return;
      std::ignore = worker.finish({});
      worker.detach();
    }
  };
  const auto courier = std::make_shared<Courier>(options);
  courier->worker.add(
      [outbox = courier->outbox, serve = std::move(serve)] { outbox->work(serve); });
  return [courier](const Published& published) { courier->outbox->add(published); };
}

}  // namespace chirpd::io
