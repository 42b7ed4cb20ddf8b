#include "io/journal/journal_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "dsp/core/settings/codecs.hpp"
#include "io/stream/timestamp.hpp"

namespace chirpd::io {
namespace {

constexpr std::chrono::seconds kJournalRetry(1);

/// Above any `seq` given out so far, since no stream averages an event a microsecond. It stays
/// below 2^53, which every JSON reader holds exactly, until the year 2255.
std::uint64_t seq_from_clock() {
  const Timestamp now = wall_clock_now();
  return static_cast<std::uint64_t>(now.seconds * 1'000'000 + now.nanoseconds / 1000);
}

}  // namespace

void JournalWriter::Waiting::add(JournalEntry entry) {
  bytes += entry.json.size();
  entries.push_back(std::move(entry));
  for (; bytes > kMaxWaitingBytes; entries.pop_front()) bytes -= entries.front().json.size();
}

JournalWriter::JournalWriter(const std::string& path, std::uint64_t limit_bytes,
                             const std::vector<std::string>& streams,
                             std::function<void()> on_change, Warn warn)
    : path_(path),
      limit_bytes_(limit_bytes),
      on_change_(std::move(on_change)),
      warn_(std::move(warn)) {
  check_journal(path);
  open_seq_file();
  recall_seqs(streams);
  earlier_ = last_seqs_;
  try {
    journal_.emplace(path, limit_bytes);
  } catch (const JournalFailure& error) {
    failure_ = error.what();
  }
  wake();
}

/// The journal and its seq file each stand in for the other.
void JournalWriter::recall_seqs(const std::vector<std::string>& streams) {
  std::optional<SeqByStream> stored;
  std::optional<std::string> damage;
  try {
    stored = read_last_seqs(path_);
    check_journal_pages(path_);
  } catch (const JournalDamaged& error) {
    damage = error.what();
  }
  last_seqs_ = stored.value_or(SeqByStream{});
  const SeqByStream noted = seq_file_->seqs();
  for (const auto& [name, seq] : noted) {
    last_seqs_[name] = std::max(last_seqs_[name], stored ? seq : seq + SeqFile::kMostLag);
  }
  if (!stored || !seq_file_->damaged_name().empty()) {
    for (const std::string& name : streams) last_seqs_.emplace(name, 0);
    for (auto& [name, seq] : last_seqs_) {
      if (noted.contains(name)) continue;
      seq = std::max(seq, seq_from_clock());
      warn_(fmt::format("the last seq of stream {} is lost, so it goes on from {}", name, seq));
    }
  }
  seq_file_->raise(last_seqs_);
  if (damage) begin_anew(*damage);
}

JournalWriter::~JournalWriter() { std::ignore = finish(Worker::Clock::time_point::max()); }

void JournalWriter::append(std::vector<JournalEntry> entries) {
  if (entries.empty()) return;
  const std::lock_guard lock(mutex_);
  appended_ += entries.size();
  for (JournalEntry& entry : entries) {
    appended_seqs_[entry.stream] = entry.seq;
    inbox_.add(std::move(entry));
  }
  wake();
}

std::optional<std::string> JournalWriter::failure() const {
  const std::lock_guard lock(mutex_);
  return failure_;
}

Replay JournalWriter::replay(const std::string& stream, std::uint64_t after, std::uint64_t newest,
                             std::size_t limit) {
  const std::lock_guard names(names_mutex_);
  try {
    return replay_journal(path_, stream, after, newest, limit);
  } catch (const JournalDamaged& error) {
    const std::lock_guard lock(mutex_);
    damage_ = error.what();
    wake();
    throw;
  }
}

void JournalWriter::set_limit(std::uint64_t limit_bytes) {
  const std::lock_guard lock(mutex_);
  if (limit_bytes_.exchange(limit_bytes) == limit_bytes) return;
  limit_changed_ = true;
  wake();
}

bool JournalWriter::finish(std::chrono::steady_clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  if (!std::exchange(closing_, true)) wake();
  lock.unlock();
  return worker_.wait_until_idle(deadline);
}

void JournalWriter::wake() {
  worker_.add([this] { write_round(); });
}

void JournalWriter::write_round() {
  if (closed_) return;
  std::unique_lock lock(mutex_);
  closed_ = closing_;
  if (std::exchange(limit_changed_, false)) shrinking_ = true;
  Waiting fresh = std::exchange(inbox_, {});
  const SeqByStream seqs = std::exchange(appended_seqs_, {});
  const std::uint64_t appended = appended_;
  std::optional<std::string> failure = failure_;
  lock.unlock();

  for (JournalEntry& entry : fresh.entries) unstored_.add(std::move(entry));
  for (const auto& [name, seq] : seqs) last_seqs_[name] = seq;
  if (!failure || closed_ || Worker::Clock::now() >= retry_) {
    failure = store(appended);
    retry_ = Worker::Clock::now() + kJournalRetry;
  }
  if (failure && !seqs.empty()) seq_file_->raise(seqs);
  if (closed_) journal_.reset();

  lock.lock();
  failure_ = failure;
  settled_ = appended;
  lock.unlock();
  on_change_();
  if (failure) {
    worker_.set_alarm(retry_, [this] { write_round(); });
  } else if (shrinking_) {
    wake();
  }
}

std::optional<std::string> JournalWriter::store(std::uint64_t appended) {
  try {
    try {
      open();
      commit_waiting(appended);
    } catch (const JournalDamaged& error) {
      begin_anew(error.what());
      open();
      commit_waiting(appended);
    }
  } catch (const std::runtime_error& error) {
    has_last_seqs_ = false;
    return error.what();
  }
  return std::nullopt;
}

void JournalWriter::commit_waiting(std::uint64_t appended) {
  journal_->set_limit(limit_bytes_);
  for (auto& entries = unstored_.entries; !entries.empty();) {
    std::vector<JournalEntry> batch;
    std::size_t bytes = 0;
    while (batch.size() < entries.size() && bytes < journal_->commit_bytes()) {
      bytes += batch.emplace_back(entries[batch.size()]).json.size();
    }
    commit(batch);
    entries.erase(entries.begin(), entries.begin() + std::ssize(batch));
    unstored_.bytes -= bytes;
    if (entries.empty() || appended - entries.size() <= settled_) continue;
    settled_ = appended - entries.size();
    on_change_();
  }
  if (shrinking_) {
    if (journal_->is_over_limit()) commit({});
    shrinking_ = journal_->is_over_limit();
    if (!shrinking_) journal_->empty_log();
  }
}

void JournalWriter::commit(std::span<const JournalEntry> entries) {
  journal_->commit(entries, has_last_seqs_ ? SeqByStream{} : last_seqs_);
  has_last_seqs_ = true;
  SeqByStream seqs;
  for (const JournalEntry& entry : entries) seqs[entry.stream] = entry.seq;
  seq_file_->note(seqs);
  ++commits_;
}

void JournalWriter::open() {
  if (seq_file_->is_removed()) {
    open_seq_file();
    seq_file_->raise(last_seqs_);
  }
  std::unique_lock lock(mutex_);
  const std::optional<std::string> damage = std::exchange(damage_, {});
  lock.unlock();
  if (journal_ && journal_->has_moved()) {
    journal_->empty_log();
    journal_.reset();
    throw JournalFailure("its file was removed or replaced, and is being opened anew");
  }
  if (journal_ && damage) throw JournalDamaged(*damage);
  if (journal_) return;
  check_journal(path_);
  journal_.emplace(path_, limit_bytes_);
}

void JournalWriter::open_seq_file() {
  seq_file_ = std::make_unique<SeqFile>(path_);
  if (seq_file_->damaged_name().empty()) return;
  warn_(fmt::format("{}-seq is damaged, and is kept as {}", path_, seq_file_->damaged_name()));
}

void JournalWriter::begin_anew(std::string_view damage) {
  seq_file_->raise(last_seqs_);
  const std::lock_guard names(names_mutex_);
  journal_.reset();
  has_last_seqs_ = false;
  warn_(fmt::format(
      "{} is damaged ({}), and is kept as {}. Events go on in a new file; \"A damaged journal\" in "
      "operating.md says how to recover the old ones",
      path_, damage, set_aside(path_)));
  const std::lock_guard lock(mutex_);
  damage_.reset();
}

dsp::SettingList journal_settings() {
  using namespace dsp::codecs;
  return under(dsp::Topic::service, dsp::Scope::process,
               {
                   {.name = "journal",
                    .value_name = "FILE",
                    .help = "An SQLite file that takes each event before it is published.",
                    .value = stored_in(&JournalSettings::path, path_or_off()),
                    .reload = dsp::Reload::restart},
                   {"journal-limit", "SIZE",
                    "The disk that the journal may use. The oldest events make room.",
                    stored_in(&JournalSettings::limit_bytes,
                              number<std::uint64_t>({dsp::Unit::bytes, 0x1p20, 0x1p60}))},
               });
}

}  // namespace chirpd::io
