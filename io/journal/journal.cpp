#include "io/journal/journal.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "io/journal/seq_file.hpp"
#include "io/journal/sqlite.hpp"
#include "io/stream/timestamp.hpp"

namespace chirpd::io {
namespace {

namespace fs = std::filesystem;

constexpr std::uint64_t kApplicationId = 0x43485250;  // "CHRP"
constexpr std::uint64_t kPageBytes = 4096;
constexpr std::uint64_t kMostPagesChecked = (std::uint64_t{64} << 20) / kPageBytes;
constexpr int kBusyMs = 500;

constexpr std::string_view kSchema = R"(
CREATE TABLE events (
  id INTEGER PRIMARY KEY,
  stream TEXT NOT NULL,
  seq INTEGER NOT NULL,
  type TEXT NOT NULL,
  json TEXT NOT NULL,
  UNIQUE (stream, seq));
CREATE TABLE streams (name TEXT PRIMARY KEY, last_seq INTEGER NOT NULL) WITHOUT ROWID;)";

[[noreturn]] void refuse_journal(const std::string& path, std::string_view problem) {
  throw JournalRefused(fmt::format("{} {}", path, problem));
}

[[noreturn]] void fail_journal(const sqlite::Error& error) {
  if (error.is_damage()) throw JournalDamaged(error.what());
  throw JournalFailure(error.what());
}

void check_version(const std::string& path, std::uint64_t application, std::uint64_t version) {
  if (application != kApplicationId || version == 0) {
    refuse_journal(path,
                   "is a database of another program; it was left alone. Choose another path.");
  }
  if (version > kJournalVersion) {
    refuse_journal(path, fmt::format("has format {}, and this chirpd reads up to {}; it was left "
                                     "alone. Use a newer chirpd, or another path.",
                                     version, kJournalVersion));
  }
}

/// Reads the header as plain bytes, since SQLite would make files beside what it opens. False if
/// there is no journal yet.
bool check_header(const std::string& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (status.type() == fs::file_type::not_found) return false;
  if (error) refuse_journal(path, fmt::format("cannot be read: {}.", error.message()));
  if (!fs::is_regular_file(status)) refuse_journal(path, "is not a plain file.");
  const std::uintmax_t bytes = fs::file_size(path, error);
  if (bytes == 0) return false;
  std::ifstream file(path, std::ios::binary);
  if (!file) refuse_journal(path, fmt::format("cannot be read: {}.", std::strerror(errno)));
  std::array<char, 100> header{};
  const bool whole = file.read(header.data(), header.size()).good();
  const bool sqlite = std::string_view(header.data(), 15) == "SQLite format 3";
  if (!whole || !sqlite) {
    // What is left of a journal has its start or is whole pages, and has the other file beside it.
    if ((sqlite || bytes % kPageBytes == 0) && SeqFile::lies_beside(path)) return true;
    refuse_journal(path, "is no journal; it was left alone. Choose another path.");
  }
  const auto word = [&](std::size_t at) {
    std::uint64_t value = 0;
    for (std::size_t i = 0; i < 4; ++i)
      value = value << 8 | static_cast<unsigned char>(header[at + i]);
    return value;
  };
  check_version(path, word(68), word(60));
  return true;
}

sqlite::Database open_unchanged(const std::string& path) {
  sqlite::Database database(path, SQLITE_OPEN_READWRITE);
  sqlite3_busy_timeout(database.get(), 10 * kBusyMs);
  // A newer version may stand only in the log, which must then stay as it is.
  sqlite3_db_config(database.get(), SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
  return database;
}

SeqByStream last_seqs_in(const std::string& path, bool exclusive) {
  const sqlite::Database database = open_unchanged(path);
  if (exclusive) database.run("PRAGMA locking_mode = EXCLUSIVE");
  SeqByStream seqs;
  if (database.number("PRAGMA page_count") == 0) return seqs;  // Its making was rolled back.
  check_version(path, database.number("PRAGMA application_id"),
                database.number("PRAGMA user_version"));
  for (sqlite::Statement rows = database.prepare("SELECT name, last_seq FROM streams");
       rows.step();) {
    seqs.emplace(rows.text(0), rows.number(1));
  }
  return seqs;
}

}  // namespace

void check_journal(const std::string& path) {
  if (check_header(path)) return;
  const fs::path folder = fs::path(path).parent_path();
  if (std::error_code ignored; !folder.empty() && !fs::is_directory(folder, ignored)) {
    refuse_journal(path, "is in a folder that does not exist.");
  }
}

SeqByStream read_last_seqs(const std::string& path) {
  if (!check_header(path)) return {};
  try {
    try {
      return last_seqs_in(path, false);
    } catch (const sqlite::Error& error) {
      if (!error.is_disk()) throw;
      return last_seqs_in(path, true);  // This keeps the log's index in memory, not in a file.
    }
  } catch (const sqlite::Error& error) {
    if (error.is_damage()) fail_journal(error);
    refuse_journal(path, fmt::format("cannot be read: {}. It was left alone.", error.what()));
  }
}

void check_journal_pages(const std::string& path) {
  try {
    const sqlite::Database database = open_unchanged(path);
    if (database.number("PRAGMA page_count") > kMostPagesChecked) return;
    sqlite::Statement check = database.prepare("PRAGMA quick_check(1)");
    if (check.step() && check.text(0) != "ok") throw JournalDamaged("a page is malformed");
  } catch (const sqlite::Error& error) {
    if (error.is_damage()) fail_journal(error);
  }
}

Journal::Journal(const std::string& path, std::uint64_t limit_bytes) : limit_bytes_(limit_bytes) {
  try {
    database_ =
        std::make_unique<sqlite::Database>(path, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
    sqlite3_busy_timeout(database_->get(), kBusyMs);
    if (database_->number("PRAGMA page_count") == 0) {
      // Made before WAL mode is set, so that the main file's header names it from the first.
      // Setting auto_vacuum outside the transaction would write a header with no name.
      database_->run(
          fmt::format("PRAGMA page_size = {}; BEGIN; PRAGMA auto_vacuum = INCREMENTAL; {} "
                      "PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
                      kPageBytes, kSchema, kApplicationId, kJournalVersion));
    }
    check_version(path, database_->number("PRAGMA application_id"),
                  database_->number("PRAGMA user_version"));
    // A reader who may not write in the folder needs the log and its index to be there. With a
    // size limit, the log that stays is emptied.
    int persist = 1;
    sqlite3_file_control(database_->get(), "main", SQLITE_FCNTL_PERSIST_WAL, &persist);
    database_->run(
        "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = OFF; "
        "PRAGMA journal_size_limit = 0");
    if (sqlite3_db_readonly(database_->get(), "main") == 1) refuse_journal(path, "is read-only.");
  } catch (const sqlite::Error& error) {
    if (error.is_disk() || error.is_damage()) fail_journal(error);
    refuse_journal(path, fmt::format("cannot be opened: {}.", error.what()));
  }
}

Journal::~Journal() = default;

std::uint64_t Journal::log_bytes() const {
  return std::min<std::uint64_t>(limit_bytes_ / 8, std::uint64_t{32} << 20);
}

std::size_t Journal::commit_bytes() const { return log_bytes() / 8; }

void Journal::commit(std::span<const JournalEntry> entries, const SeqByStream& used) {
  try {
    bound_log();
    database_->run("BEGIN IMMEDIATE");
    const std::uint64_t pages = database_->number("PRAGMA page_count");
    SeqByStream last = used;
    // A commit that seemed to fail may have reached the disk, and is then repeated.
    sqlite::Statement insert = database_->prepare(
        "INSERT OR IGNORE INTO events (stream, seq, type, json) VALUES (?, ?, ?, ?)");
    for (const JournalEntry& entry : entries) {
      insert.with(entry.stream, entry.seq, entry.type, entry.json).step();
      std::uint64_t& seq = last[entry.stream];
      seq = std::max(seq, entry.seq);
    }
    sqlite::Statement raise = database_->prepare(
        "INSERT INTO streams VALUES (?, ?) "
        "ON CONFLICT (name) DO UPDATE SET last_seq = max(last_seq, excluded.last_seq)");
    for (const auto& [name, seq] : last) raise.with(name, seq).step();
    make_room(pages);
    database_->run("COMMIT");
  } catch (const sqlite::Error& error) {
    sqlite3_exec(database_->get(), "ROLLBACK", nullptr, nullptr, nullptr);
    // A log that has been copied is written over from its start, which takes no new room.
    sqlite3_exec(database_->get(), "PRAGMA wal_checkpoint", nullptr, nullptr, nullptr);
    fail_journal(error);
  }
}

/// SQLite cannot reuse its log while another program holds a read open.
void Journal::bound_log() {
  database_->run(fmt::format("PRAGMA wal_autocheckpoint = {}; PRAGMA journal_size_limit = {}",
                             log_bytes() / 2 / kPageBytes, log_bytes()));
  std::error_code error;
  const std::uintmax_t bytes =
      fs::file_size(sqlite3_filename_wal(sqlite3_db_filename(database_->get(), "main")), error);
  if (error || bytes <= limit_bytes_ / 5) return;
  if (database_->number("PRAGMA wal_checkpoint(TRUNCATE)") != 0) {
    throw JournalFailure("another program has been reading it for so long that its log is full");
  }
}

/// The main file gets three quarters of the limit.
std::uint64_t Journal::most_pages() const { return limit_bytes_ / 4 * 3 / kPageBytes; }

bool Journal::is_over_limit() const {
  try {
    return database_->number("PRAGMA page_count") > most_pages();
  } catch (const sqlite::Error& error) {
    fail_journal(error);
  }
}

bool Journal::has_moved() const {
  int moved = 0;
  sqlite3_file_control(database_->get(), "main", SQLITE_FCNTL_HAS_MOVED, &moved);
  return moved != 0;
}

void Journal::empty_log() const {
  sqlite3_exec(database_->get(), "PRAGMA wal_checkpoint(TRUNCATE)", nullptr, nullptr, nullptr);
}

/// Far over the limit, it shrinks a step at each commit.
void Journal::make_room(std::uint64_t pages_before) {
  const std::uint64_t step = log_bytes() / 4 / kPageBytes;
  const std::uint64_t goal = std::max(most_pages(), pages_before - std::min(pages_before, step));
  const auto used = [this] {
    return database_->number("PRAGMA page_count") - database_->number("PRAGMA freelist_count");
  };
  sqlite::Statement oldest = database_->prepare("SELECT id, length(json) FROM events ORDER BY id");
  sqlite::Statement erase = database_->prepare("DELETE FROM events WHERE id <= ?");
  for (std::uint64_t pages = used(); pages > goal; pages = used()) {
    std::optional<std::uint64_t> last;
    for (std::uint64_t bytes = 0; bytes < (pages - goal) * kPageBytes / 2 && oldest.step();
         bytes += oldest.number(1)) {
      last = oldest.number(0);
    }
    oldest.with();
    if (!last) break;
    erase.with(*last).step();
  }
  if (const std::uint64_t size = database_->number("PRAGMA page_count"); size > goal) {
    database_->run(fmt::format("PRAGMA incremental_vacuum({})", size - goal));
  }
}

Replay replay_journal(const std::string& path, const std::string& stream, std::uint64_t after,
                      std::uint64_t newest, std::size_t limit) {
  Replay replay;
  std::uint64_t reached = std::min(after, newest);
  const auto reach = [&](std::uint64_t seq) {
    if (seq > reached + 1) replay.missing.push_back({reached + 1, seq - 1});
    reached = seq;
  };
  try {
    const sqlite::Database database(path, SQLITE_OPEN_READONLY);
    sqlite3_busy_timeout(database.get(), 4 * kBusyMs);
    database.run("BEGIN");
    sqlite::Statement oldest = database.prepare("SELECT min(seq) FROM events WHERE stream = ?");
    if (oldest.with(stream).step() && oldest.number(0) > 0) replay.oldest = oldest.number(0);
    sqlite::Statement rows = database.prepare(
        "SELECT seq, json FROM events WHERE stream = ? AND seq > ? AND seq <= ? ORDER BY seq");
    rows.with(stream, reached, newest);
    for (std::size_t bytes = 0; rows.step(); bytes += replay.events.back().size()) {
      replay.more =
          replay.events.size() >= std::min(limit, kMaxReplayEvents) || bytes >= kMaxReplayBytes;
      if (replay.more) return replay;
      reach(rows.number(0));
      replay.events.emplace_back(rows.text(1));
    }
  } catch (const sqlite::Error& error) {
    fail_journal(error);
  }
  reach(newest + 1);
  return replay;
}

std::string set_aside(const std::string& path) {
  try {
    const std::string from = fs::canonical(path);  // The log lies where a link leads.
    const std::string stem = from + ".damaged-" + to_name(wall_clock_now());
    std::string to = stem;
    for (int count = 2; fs::exists(to); ++count) to = fmt::format("{}-{}", stem, count);
    // The log goes first, since SQLite deletes one that it finds beside a new file.
    if (fs::exists(from + "-wal")) fs::rename(from + "-wal", to + "-wal");
    if (fs::exists(from + "-shm")) fs::rename(from + "-shm", to + "-shm");
    fs::rename(from, to);
    return to;
  } catch (const fs::filesystem_error& error) {
    throw JournalRefused(
        fmt::format("{} is damaged, and cannot be renamed: {}.", path, error.code().message()));
  }
}

}  // namespace chirpd::io
