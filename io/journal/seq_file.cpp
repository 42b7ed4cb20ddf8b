#include "io/journal/seq_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <cstring>
#include <filesystem>

namespace chirpd::io {
namespace {

constexpr std::size_t kSeqLines = 256;
constexpr std::size_t kSeqLineBytes = 128;
constexpr std::size_t kSeqFileBytes = kSeqLines * kSeqLineBytes;
constexpr std::uint64_t kHighestSeq = std::uint64_t{1} << 62;

}  // namespace

SeqFile::SeqFile(const std::string& journal_path) {
  open(journal_path);
  std::string text(kSeqFileBytes + 1, ' ');
  const ssize_t count = ::pread(file_->get(), text.data(), text.size(), 0);
  text.resize(static_cast<std::size_t>(std::max<ssize_t>(count, 0)));
  bool whole = count >= 0;
  for (std::size_t at = 0; at < text.size(); at += kSeqLineBytes) {
    whole = read_line(std::string_view(text).substr(at, kSeqLineBytes)) && whole;
  }
  reserved_ = whole && text.size() == kSeqFileBytes;
  if (!whole) {
    if (std::error_code ignored;
        text.size() != kSeqFileBytes && !std::filesystem::exists(journal_path, ignored)) {
      throw JournalRefused(fmt::format(
          "{0} needs the name {0}-seq, which another file has; it was left alone.", journal_path));
    }
    damaged_name_ = set_aside(journal_path + "-seq");
    open(journal_path);
  }
  if (!reserved_) raise({});
}

void SeqFile::open(const std::string& journal_path) {
  const std::string path = journal_path + "-seq";
  const int fd = ::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0644);
  if (fd < 0) {
    throw JournalRefused(fmt::format("{} needs {}, which cannot be opened: {}.", journal_path, path,
                                     std::strerror(errno)));
  }
  file_.emplace(fd, "open");
  if (::flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw JournalRefused(journal_path + " is in use by another chirpd. Each needs its own.");
  }
}

/// False if it is no line of ours.
bool SeqFile::read_line(std::string_view line) {
  if (line.size() != kSeqLineBytes || line.back() != '\n') return false;
  line = line.substr(0, line.find_last_not_of(" \n") + 1);
  if (line.empty()) return true;
  const std::string_view name = line.substr(0, line.find(' '));
  const std::string_view digits = line.substr(std::min(name.size() + 1, line.size()));
  std::uint64_t seq = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), seq);
  if (name.empty() || error != std::errc() || end != digits.end() || seq > kHighestSeq)
    return false;
  std::uint64_t& known = lines_[std::string(name)].seq;
  known = std::max(known, seq);
  return true;
}

bool SeqFile::lies_beside(const std::string& journal_path) {
  std::error_code ignored;
  return std::filesystem::file_size(journal_path + "-seq", ignored) == kSeqFileBytes;
}

SeqByStream SeqFile::seqs() const {
  SeqByStream seqs;
  for (const auto& [name, line] : lines_) seqs.emplace(name, line.seq);
  return seqs;
}

bool SeqFile::is_removed() const {
  struct stat file {};
  return ::fstat(file_->get(), &file) == 0 && file.st_nlink == 0;
}

void SeqFile::raise(const SeqByStream& seqs) {
  take(seqs);
  write();
  sync();
}

void SeqFile::note(const SeqByStream& seqs) {
  take(seqs);
  write();
  const auto lags = [](const auto& named) { return named.second.seq >= named.second.sync_at; };
  if (std::ranges::any_of(lines_, lags)) sync();
}

void SeqFile::take(const SeqByStream& seqs) {
  for (const auto& [name, seq] : seqs) {
    Line& line = lines_[name];
    if (seq > line.seq) line = {seq, line.sync_at, ++turn_};
  }
  while (lines_.size() > kSeqLines) {
    lines_.erase(
        std::ranges::min_element(lines_, {}, [](const auto& named) { return named.second.turn; }));
  }
}

void SeqFile::write() {
  std::string text;
  text.reserve(kSeqFileBytes);
  for (auto next = lines_.begin(); text.size() < kSeqFileBytes; text += '\n') {
    const std::size_t end = text.size() + kSeqLineBytes - 1;
    if (next != lines_.end()) {
      text += fmt::format("{} {}", next->first, next->second.seq);
      ++next;
    }
    text.resize(end, ' ');
  }
  const ssize_t written = ::pwrite(file_->get(), text.data(), text.size(), 0);
  // A write that a limit cuts short must not leave part of a line.
  if (!reserved_ && written > 0) {
    std::ignore =
        ::ftruncate(file_->get(), written - written % static_cast<ssize_t>(kSeqLineBytes));
  }
  reserved_ = reserved_ || written == static_cast<ssize_t>(text.size());
}

void SeqFile::sync() {
  if (::fdatasync(file_->get()) != 0) return;
  for (auto& [name, line] : lines_) line.sync_at = line.seq + kMostLag;
}

}  // namespace chirpd::io
