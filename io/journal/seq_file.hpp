#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "io/journal/journal.hpp"
#include "io/system/descriptor.hpp"

namespace chirpd::io {

/// `JOURNAL-seq`: each stream's last `seq`, for when the journal fails or is damaged. Its room is
/// taken beforehand and written over in place, so it works on a full disk. Its lock keeps a second
/// daemon from the journal.
///
/// It has 256 lines of 128 bytes. Each is a stream's name, a space and a `seq`, or blank.
class SeqFile {
 public:
  /// After a power cut, a number from note() is less than this far behind.
  static constexpr std::uint64_t kMostLag = 100'000;

  /// A damaged one is set aside, and its whole lines are kept. Throws JournalRefused.
  explicit SeqFile(const std::string& journal_path);

  [[nodiscard]] static bool lies_beside(const std::string& journal_path);

  [[nodiscard]] SeqByStream seqs() const;

  /// The name that a damaged one was given; empty if it was whole.
  [[nodiscard]] const std::string& damaged_name() const { return damaged_name_; }

  [[nodiscard]] bool is_removed() const;

  /// For numbers that the journal lacks. It syncs, and does what the disk allows.
  void raise(const SeqByStream& seqs);

  /// For numbers that the journal has. It seldom syncs.
  void note(const SeqByStream& seqs);

 private:
  struct Line {
    std::uint64_t seq = 0;
    std::uint64_t sync_at = 0;
    std::uint64_t turn = 0;  ///< Of its last change. The stalest line makes room.
  };

  void open(const std::string& journal_path);
  [[nodiscard]] bool read_line(std::string_view line);
  void take(const SeqByStream& seqs);
  void write();
  void sync();

  std::optional<Descriptor> file_;
  std::map<std::string, Line> lines_;
  std::uint64_t turn_ = 0;
  std::string damaged_name_;
  bool reserved_ = false;
};

}  // namespace chirpd::io
