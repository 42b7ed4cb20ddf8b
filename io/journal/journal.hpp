#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

// The file of events. docs/operating.md gives its format.
namespace chirpd::io {

namespace sqlite {
class Database;
}

inline constexpr std::uint64_t kJournalVersion = 1;
inline constexpr std::size_t kMaxReplayEvents = 10'000;
inline constexpr std::size_t kMaxReplayBytes = std::size_t{8} << 20;

/// The file cannot serve as a journal. what() starts with its path.
class JournalRefused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// The disk is full or at fault, and may recover.
class JournalFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What the file holds is broken, and will stay so.
class JournalDamaged : public JournalFailure {
 public:
  using JournalFailure::JournalFailure;
};

struct JournalEntry {
  std::string stream;
  std::uint64_t seq = 0;
  std::string type;
  std::string json;
};

using SeqByStream = std::map<std::string, std::uint64_t, std::less<>>;

/// Throws JournalRefused unless the path is free, an empty file, or a journal of a format that
/// this version reads, however damaged. It changes nothing.
void check_journal(const std::string& path);

/// Each stream's highest `seq` ever stored. It needs no room on the disk. Throws JournalRefused
/// or JournalDamaged.
[[nodiscard]] SeqByStream read_last_seqs(const std::string& path);

/// Throws JournalDamaged for a broken page. It passes over a file too large to read in a moment.
void check_journal_pages(const std::string& path);

/// Renames a damaged file to `PATH.damaged-TIME`, along with SQLite's log if it has one, and gives
/// the new name. It replaces nothing. Throws JournalRefused.
[[nodiscard]] std::string set_aside(const std::string& path);

/// Adds events, and drops the oldest to stay within a size. For one thread.
class Journal {
 public:
  /// Opens or makes the file. Throws JournalRefused or JournalFailure.
  Journal(const std::string& path, std::uint64_t limit_bytes);
  ~Journal();

  /// All of them are on the disk when it returns, or none is and it throws JournalFailure. `used`
  /// are numbers that must never be given out again, though their events may be lost.
  void commit(std::span<const JournalEntry> entries, const SeqByStream& used = {});

  /// Holds from the next commit on.
  void set_limit(std::uint64_t limit_bytes) { limit_bytes_ = limit_bytes; }

  /// If so, each commit makes it smaller, even an empty one. Throws JournalFailure.
  [[nodiscard]] bool is_over_limit() const;

  /// Whether its file has been removed, renamed or replaced.
  [[nodiscard]] bool has_moved() const;

  /// Puts everything into the main file, if no reader is in the way.
  void empty_log() const;

  /// The JSON that one commit should have at most, for the limit to hold.
  [[nodiscard]] std::size_t commit_bytes() const;

 private:
  [[nodiscard]] std::uint64_t log_bytes() const;
  void bound_log();
  [[nodiscard]] std::uint64_t most_pages() const;
  void make_room(std::uint64_t pages_before);

  std::uint64_t limit_bytes_;
  std::unique_ptr<sqlite::Database> database_;
};

struct Replay {
  struct Range {
    std::uint64_t first = 0;
    std::uint64_t last = 0;
    friend bool operator==(const Range&, const Range&) = default;
  };
  std::vector<std::string> events;
  std::optional<std::uint64_t> oldest;
  std::vector<Range>
      missing;  ///< Up to the last of `events` if there are more, or else to the end.
  bool more = false;
};

/// A stream's events with a `seq` above `after` and up to `newest`, beside any writer. It gives no
/// more than `limit`, kMaxReplayEvents or kMaxReplayBytes. Throws JournalFailure.
[[nodiscard]] Replay replay_journal(const std::string& path, const std::string& stream,
                                    std::uint64_t after, std::uint64_t newest, std::size_t limit);

}  // namespace chirpd::io
