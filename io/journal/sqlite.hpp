#pragma once

#include <sqlite3.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>

// Owners of SQLite's handles, which turn its failures into exceptions.
namespace chirpd::io::sqlite {

class Error : public std::runtime_error {
 public:
  explicit Error(sqlite3* database) : Error(database, sqlite3_errcode(database)) {}
  Error(sqlite3* database, int code) : std::runtime_error(sqlite3_errmsg(database)), code_(code) {}

  /// Whether the disk is at fault, and not what the file holds.
  [[nodiscard]] bool is_disk() const { return code_ == SQLITE_FULL || code_ == SQLITE_IOERR; }

  [[nodiscard]] bool is_damage() const { return code_ == SQLITE_CORRUPT || code_ == SQLITE_NOTADB; }

 private:
  int code_;
};

class Statement {
 public:
  Statement(sqlite3* database, const std::string& sql) : database_(database) {
    sqlite3_stmt* made = nullptr;
    const int result = sqlite3_prepare_v2(database, sql.c_str(), -1, &made, nullptr);
    // The statements are fixed, so one that makes no sense has lost its table or a column.
    if (result != SQLITE_OK)
      throw Error(database, result == SQLITE_ERROR ? SQLITE_CORRUPT : result);
    statement_.reset(made);
  }

  /// Starts again with these values. Text is not copied.
  template <class... Values>
  Statement& with(const Values&... values) {
    sqlite3_reset(statement_.get());
    int index = 0;
    (bind(++index, values), ...);
    return *this;
  }

  /// True while there is a row.
  bool step() {
    const int result = sqlite3_step(statement_.get());
    if (result != SQLITE_ROW && result != SQLITE_DONE) throw Error(database_);
    return result == SQLITE_ROW;
  }

  [[nodiscard]] std::uint64_t number(int column) const {
    return static_cast<std::uint64_t>(sqlite3_column_int64(statement_.get(), column));
  }
  [[nodiscard]] std::string_view text(int column) const {
    const void* data = sqlite3_column_blob(statement_.get(), column);
    return {static_cast<const char*>(data),
            static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
  }

 private:
  void bind(int index, std::uint64_t value) {
    sqlite3_bind_int64(statement_.get(), index, static_cast<sqlite3_int64>(value));
  }
  void bind(int index, std::string_view value) {
    sqlite3_bind_text64(statement_.get(), index, value.data(), value.size(), nullptr, SQLITE_UTF8);
  }

  sqlite3* database_;
  std::unique_ptr<sqlite3_stmt, int (*)(sqlite3_stmt*)> statement_{nullptr, sqlite3_finalize};
};

class Database {
 public:
  Database(const std::string& path, int flags) {
    // SQLite gives names such as `:memory:` and `file:x` meanings of their own.
    const std::string plain = path.starts_with('/') ? path : "./" + path;
    sqlite3* made = nullptr;
    const int result = sqlite3_open_v2(plain.c_str(), &made, flags | SQLITE_OPEN_NOMUTEX, nullptr);
    database_.reset(made);
    if (result != SQLITE_OK) throw Error(made);
  }

  [[nodiscard]] sqlite3* get() const { return database_.get(); }
  [[nodiscard]] Statement prepare(const std::string& sql) const { return {get(), sql}; }

  void run(const std::string& sql) const {
    if (sqlite3_exec(get(), sql.c_str(), nullptr, nullptr, nullptr) != SQLITE_OK)
      throw Error(get());
  }

  /// The first value that a query gives; 0 if it gives none.
  [[nodiscard]] std::uint64_t number(const std::string& sql) const {
    Statement query = prepare(sql);
    return query.step() ? query.number(0) : 0;
  }

 private:
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_{nullptr, sqlite3_close_v2};
};

}  // namespace chirpd::io::sqlite
