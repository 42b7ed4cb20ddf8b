#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "dsp/core/settings/setting.hpp"
#include "io/journal/journal.hpp"
#include "io/journal/seq_file.hpp"
#include "io/system/warn.hpp"
#include "io/system/worker.hpp"

namespace chirpd::io {

struct JournalSettings {
  std::string path{};  ///< Empty for none.
  std::uint64_t limit_bytes = std::uint64_t{1} << 30;
};

[[nodiscard]] dsp::SettingList journal_settings();

/// Commits events in batches, on a thread of its own. While the disk fails it keeps the latest in
/// memory, and tries again each second. A damaged journal is set aside, and a new one begun.
class JournalWriter {
 public:
  /// Of JSON that waits for a slow or failing disk.
  static constexpr std::size_t kMaxWaitingBytes = std::size_t{32} << 20;

  /// `on_change` is called on the writer's thread when settled() or failure() may have changed.
  /// `streams` get a safe start if damage has taken their numbers. Throws JournalRefused.
  JournalWriter(const std::string& path, std::uint64_t limit_bytes,
                const std::vector<std::string>& streams, std::function<void()> on_change,
                Warn warn);
  JournalWriter(const JournalWriter&) = delete;
  JournalWriter& operator=(const JournalWriter&) = delete;
  ~JournalWriter();

  /// Each stream's last `seq` of earlier runs.
  [[nodiscard]] const SeqByStream& earlier_seqs() const { return earlier_; }

  /// Never waits.
  void append(std::vector<JournalEntry> entries);

  /// How many of the entries so far may be published: they are on the disk, or it has failed and
  /// their numbers are safe.
  [[nodiscard]] std::uint64_t settled() const { return settled_; }

  /// Why the latest commit failed, if it did.
  [[nodiscard]] std::optional<std::string> failure() const;

  /// As replay_journal(), for any thread. Damage that it meets has the journal set aside.
  [[nodiscard]] Replay replay(const std::string& stream, std::uint64_t after, std::uint64_t newest,
                              std::size_t limit);

  /// Rises for as long as the disk answers.
  [[nodiscard]] std::uint64_t commits() const { return commits_; }

  void set_limit(std::uint64_t limit_bytes);

  /// Writes what is left and closes the file. False if that takes until `deadline`; the destructor
  /// then waits.
  [[nodiscard]] bool finish(std::chrono::steady_clock::time_point deadline);

 private:
  struct Waiting {
    std::deque<JournalEntry> entries;
    std::size_t bytes = 0;

    /// The oldest make room.
    void add(JournalEntry entry);
  };

  void recall_seqs(const std::vector<std::string>& streams);
  void wake();
  void write_round();
  [[nodiscard]] std::optional<std::string> store(std::uint64_t appended);
  void commit_waiting(std::uint64_t appended);
  void commit(std::span<const JournalEntry> entries);
  void open();
  void open_seq_file();
  void begin_anew(std::string_view damage);

  std::string path_;
  std::atomic<std::uint64_t> limit_bytes_;
  std::function<void()> on_change_;
  Warn warn_;
  SeqByStream earlier_;
  std::mutex names_mutex_;  ///< A replay must not meet one journal's file with another's log.

  // The thread's own.
  std::unique_ptr<SeqFile> seq_file_;
  std::optional<Journal> journal_;
  Waiting unstored_;
  SeqByStream last_seqs_;       ///< Of every stream, for a file that is made anew.
  bool has_last_seqs_ = false;  ///< Whether the journal has them all.
  bool shrinking_ = true;
  bool closed_ = false;
  Worker::Clock::time_point retry_;

  mutable std::mutex mutex_;
  Waiting inbox_;
  SeqByStream appended_seqs_;  ///< Since the thread last took the inbox.
  std::uint64_t appended_ = 0;
  std::optional<std::string> failure_;
  std::optional<std::string> damage_;  ///< That a replay has met.
  bool limit_changed_ = false;
  bool closing_ = false;
  std::atomic<std::uint64_t> settled_ = 0;
  std::atomic<std::uint64_t> commits_ = 0;

  Worker worker_{"journal", 1};  ///< Last, so that it ends before what it uses.
};

}  // namespace chirpd::io
